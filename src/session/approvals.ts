import { type Approval, ApprovalKind, ApprovalState, ErrorReason, ToolOutcome } from "../contract.js";
import type { OpenCall } from "./head.js";
import { Refusal } from "./refusal.js";
import { closeCall, closeUnrun } from "./results.js";
import type { Transition } from "./transition.js";
import { pendingApproval, pendingApprovals } from "./views.js";

type Choice = Exclude<Approval["decision"], { case: undefined }>;

export interface ResolveApproval {
  type: "resolveApproval";
  approvalId: string;
  actor: string;
  decision: Choice;
}

const choices: Record<ApprovalKind, readonly Choice["case"][]> = {
  [ApprovalKind.UNSPECIFIED]: [],
  [ApprovalKind.TOOL_CALL]: ["approve", "reject"],
  [ApprovalKind.UNKNOWN_OUTCOME]: ["retry", "answer", "reject"],
};

const stateAfter: Record<Choice["case"], ApprovalState> = {
  approve: ApprovalState.APPROVED,
  retry: ApprovalState.APPROVED,
  reject: ApprovalState.REJECTED,
  answer: ApprovalState.ANSWERED,
};

export function requestApproval(
  transition: Transition,
  call: OpenCall,
  kind: ApprovalKind,
  reason: string,
  toolRevision: string,
): void {
  const { newId, nowMs } = transition.context;
  const question = { id: newId(), kind, reason, toolRevision, createMs: nowMs };
  const approval = pendingApproval(transition.head.sessionId, transition.turn.id, call, question);
  transition.emit({ case: "approvalRequested", value: { approval } });
}

export function resolveApproval(
  transition: Transition,
  { approvalId, actor, decision }: ResolveApproval,
): void {
  const call = transition.head.turn?.calls.find(({ question }) => question?.id === approvalId);
  if (!call?.question) throw new Refusal(ErrorReason.APPROVAL_CLOSED, "The approval is no longer pending.");
  const { kind } = call.question;
  if (!choices[kind].includes(decision.case)) {
    const name = `APPROVAL_KIND_${ApprovalKind[kind]}`;
    const message = `An approval of ${name} does not take ${decision.case}. Use ${choices[kind].join(" or ")}.`;
    throw new Refusal(ErrorReason.DECISION_NOT_ALLOWED, message, { kind: name });
  }

  const pending = pendingApproval(transition.head.sessionId, transition.turn.id, call, call.question);
  close(transition, { ...pending, actor, decision, state: stateAfter[decision.case] });
  if (decision.case === "answer") {
    closeCall(transition, call, ToolOutcome.SUCCEEDED, decision.value.text);
  } else if (decision.case === "reject") {
    const feedback = decision.value.feedback && ` Their feedback: ${decision.value.feedback}`;
    if (kind === ApprovalKind.UNKNOWN_OUTCOME) {
      const text = `The call got no answer, and a person says that it did not happen.${feedback}`;
      closeCall(transition, call, ToolOutcome.REJECTED, text);
    } else {
      closeUnrun(transition, call, ToolOutcome.REJECTED, `a person rejected it.${feedback}`);
    }
  }
}

export function cancelApprovals(transition: Transition): void {
  for (const approval of pendingApprovals(transition.head.sessionId, transition.turn)) {
    close(transition, { ...approval, state: ApprovalState.CANCELLED });
  }
}

function close(transition: Transition, approval: Approval): void {
  transition.emit({
    case: "approvalResolved",
    value: { approval: { ...approval, resolveTime: transition.now } },
  });
}
