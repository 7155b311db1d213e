import { ApprovalKind, ToolOutcome } from "../contract.js";
import { requestApproval } from "./approvals.js";
import { isCancelling, type OpenCall } from "./head.js";
import { closeCall, closeUnrun } from "./results.js";
import type { Transition } from "./transition.js";

/** What the agent's rules and the tool's schema make of a call. */
export type Verdict = { callId: string } & (
  | { action: "run"; toolRevision: string; needsApproval: boolean }
  | { action: "refuse"; outcome: ToolOutcome; why: string }
  | { action: "askOutcome" | "tellOutcome"; toolRevision: string; why: string }
);

export interface DispatchCalls {
  type: "dispatchCalls";
  verdicts: readonly Verdict[];
}

export interface FinishCall {
  type: "finishCall";
  callId: string;
  text: string;
  isError: boolean;
}

export function dispatchCalls(transition: Transition, verdicts: readonly Verdict[]): void {
  if (isCancelling(transition.turn)) return;
  for (const verdict of verdicts) {
    const call = transition.turn.calls.find(({ id }) => id === verdict.callId);
    if (call && call.stage !== "asked") dispatch(transition, call, verdict);
  }
}

export function finishCall(transition: Transition, { callId, text, isError }: FinishCall): void {
  const call = transition.turn.calls.find(({ id }) => id === callId);
  if (call?.stage !== "started") return;
  const doubt =
    isError && call.attempts > 1 ? "\nAn earlier attempt got no answer, and may have had its effect." : "";
  closeCall(transition, call, isError ? ToolOutcome.FAILED : ToolOutcome.SUCCEEDED, text + doubt);
}

function dispatch(transition: Transition, call: OpenCall, verdict: Verdict): void {
  switch (verdict.action) {
    case "run":
      return startOrAsk(transition, call, verdict.toolRevision, verdict.needsApproval);
    case "refuse":
      return closeUnrun(transition, call, verdict.outcome, verdict.why);
    case "tellOutcome":
      return closeUnrun(transition, call, ToolOutcome.UNKNOWN, verdict.why);
    case "askOutcome": {
      const reason = `${call.name} was started and may or may not have had its effect: ${verdict.why}`;
      return requestApproval(transition, call, ApprovalKind.UNKNOWN_OUTCOME, reason, verdict.toolRevision);
    }
  }
}

function startOrAsk(transition: Transition, call: OpenCall, revision: string, needsApproval: boolean): void {
  const approved = call.approvedRevision === revision;
  const granted = transition.head.grants.some((grant) => grant.revision === revision);
  if (approved || granted || !needsApproval) {
    const toolCall = { id: call.id, name: call.name, argumentsJson: call.argumentsJson };
    transition.emit({ case: "toolStarted", value: { toolCall, attempt: call.attempts + 1 } });
  } else {
    const reason =
      call.approvedRevision === undefined
        ? `The agent's rules require approval for ${call.name}.`
        : `${call.name} has changed since this call was approved.`;
    requestApproval(transition, call, ApprovalKind.TOOL_CALL, reason, revision);
  }
}
