import { ApprovalKind, ApprovalState, type Part, ToolOutcome, textOf } from "rota/client";
import { editOf } from "../approvals/wording.js";
import type { Tone } from "../ui/badge.js";
import type { CallRecord } from "./rows.js";

const outcomes: Record<ToolOutcome, [Tone, string]> = {
  [ToolOutcome.UNSPECIFIED]: ["plain", "Ended"],
  [ToolOutcome.SUCCEEDED]: ["good", "Done"],
  [ToolOutcome.FAILED]: ["bad", "Failed"],
  [ToolOutcome.INVALID]: ["bad", "Invalid"],
  [ToolOutcome.DENIED]: ["bad", "Denied"],
  [ToolOutcome.REJECTED]: ["bad", "Rejected"],
  [ToolOutcome.CANCELLED]: ["plain", "Cancelled"],
  [ToolOutcome.UNKNOWN]: ["warn", "Outcome unknown"],
  [ToolOutcome.EXPIRED]: ["plain", "Expired"],
  [ToolOutcome.PENDING]: ["busy", "In the background"],
};

export function statusOf(record: CallRecord): [Tone, string] {
  const { result, report, approval, startMs, child, isSuspended, openCheck, wait, attempt = 1 } = record;
  const ending = report ?? result;
  if (ending) {
    const [tone, text] = outcomes[ending.outcome];
    const decided = decidedStatus(record, ending.outcome, ending.noEffect);
    if (decided || attempt < 2) return decided ?? [tone, text];
    const mayHaveRepeated = tone === "good" && approval?.decision.case === "retry";
    return [mayHaveRepeated ? "warn" : tone, `${text}, run ${attempt === 2 ? "twice" : `${attempt} times`}`];
  }
  if (wait) return ["plain", wait.signal ? "Waiting" : "Sleeping"];
  if (approval?.state === ApprovalState.PENDING) {
    return ["warn", approval.kind === ApprovalKind.UNKNOWN_OUTCOME ? "Outcome unknown" : "Waiting"];
  }
  if (openCheck) return ["busy", "Checking"];
  if (isSuspended) return ["warn", "Waiting"];
  return startMs || child ? ["busy", "Running"] : ["plain", "Not started"];
}

/** Names an outcome that a person gave the call, and no tool. */
function decidedStatus(
  record: CallRecord,
  outcome: ToolOutcome,
  noEffect: boolean,
): [Tone, string] | undefined {
  const { approval } = record;
  const wasUnknown = approval?.kind === ApprovalKind.UNKNOWN_OUTCOME;
  if (outcome === ToolOutcome.REJECTED) {
    // A fork has no approvals, but only a call that is said not to have happened is rejected after it was started.
    if (wasUnknown || (!approval && !noEffect && !record.report)) return ["plain", "Did not happen"];
    return promptOf(record)?.is === "question" || approval?.server ? ["plain", "Declined"] : undefined;
  }
  if (outcome !== ToolOutcome.SUCCEEDED) return undefined;
  if (wasUnknown) return approval.decision.case === "answer" ? ["good", "Marked as done"] : undefined;
  const prompt = promptOf(record);
  return prompt && ["good", prompt.is === "plan" ? "Approved" : "Answered"];
}

/** Returns the question or the plan, if the call is one. Without its approval, as in a fork, the arguments have it. */
export function promptOf({
  call,
  approval,
}: CallRecord): { is: "question" | "plan"; text: string } | undefined {
  if (approval?.kind === ApprovalKind.PLAN) return { is: "plan", text: approval.prompt };
  if (approval?.kind === ApprovalKind.QUESTION && !approval.server)
    return { is: "question", text: approval.prompt };
  const is = call.name === "ask_user" ? "question" : call.name === "propose_plan" ? "plan" : undefined;
  try {
    const text = is && JSON.parse(call.argumentsJson)[is];
    return is && typeof text === "string" ? { is, text } : undefined;
  } catch {
    return undefined;
  }
}

const editNotice = "A person edited the arguments to ";

/** Returns the arguments that a person put in place of the agent's, or "". A result begins with a notice of them. */
export function editedArguments({ approval, result }: CallRecord): string {
  const edit = approval && editOf(approval);
  if (edit || !result || result.content.length < 2) return edit ?? "";
  const notice = textOf(result.content.slice(0, 1));
  return notice.startsWith(editNotice) ? notice.slice(editNotice.length).trim() : "";
}

/** A result's own text is its last part. */
export const resultText = (content: Part[] = []) => textOf(content.slice(-1));
