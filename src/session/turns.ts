import {
  BusyPolicy,
  ErrorReason,
  type Failure,
  FailureReason,
  type Part,
  Role,
  ToolOutcome,
} from "../contract.js";
import { cancelApprovals } from "./approvals.js";
import { isCancelling } from "./head.js";
import { Refusal } from "./refusal.js";
import { closeUnrun } from "./results.js";
import { noTokens, toUsage } from "./tokens.js";
import type { Transition } from "./transition.js";

export interface SubmitTurn {
  type: "submitTurn";
  turnId: string;
  /** Empty for the session's agent. */
  agentId: string;
  /** The revision of each agent that this node has. */
  revisions: ReadonlyMap<string, string>;
  input: Part[];
  labels: Record<string, string>;
  priority: number;
  ifBusy: BusyPolicy;
}

export interface CancelTurn {
  type: "cancelTurn";
  turnId: string;
  reason: string;
}

export interface FinishCancel {
  type: "finishCancel";
  /** What the draft's deltas showed. */
  shown: Part[];
}

export interface FailTurn {
  type: "failTurn";
  failure: FailureInit;
}

export type FailureInit = Pick<Failure, "reason" | "message" | "retryable">;

export function submitTurn(transition: Transition, command: SubmitTurn): void {
  const { turn: active, agentId: sessionAgentId, sequence } = transition.head;
  const agentId = command.agentId || sessionAgentId;
  const agentRevision = command.revisions.get(agentId);
  if (agentRevision === undefined) throw agentNotFound(agentId);
  if (sequence === 0 && !command.revisions.has(sessionAgentId)) throw agentNotFound(sessionAgentId);
  if (active && command.ifBusy === BusyPolicy.REJECT) {
    throw new Refusal(
      ErrorReason.SESSION_BUSY,
      `The session is busy with turn ${active.id}. Wait for it, cancel it, or submit with BUSY_POLICY_ENQUEUE.`,
      { active_turn_id: active.id },
    );
  }
  const { input, labels, priority, turnId } = command;
  transition.emit({ case: "turnQueued", value: { agentId, agentRevision, input, labels, priority } }, turnId);
}

export function agentNotFound(agentId: string): Refusal {
  const message = `There is no agent "${agentId}". ListAgents names the agents that this server has.`;
  return new Refusal(ErrorReason.AGENT_NOT_FOUND, message, { agent_id: agentId });
}

export function cancelTurn(transition: Transition, { turnId, reason }: CancelTurn): void {
  const { turn } = transition.head;
  if (turn?.id !== turnId) {
    if (!transition.context.isQueued) return;
    transition.emit({ case: "turnCancelled", value: { reason, usage: toUsage(noTokens) } }, turnId);
  } else if (!turn.lease) {
    endCancelled(transition, reason);
  } else if (!isCancelling(turn)) {
    // The runner ends the turn, so that the next one cannot start while this one's work is in flight.
    transition.emit({ case: "turnCancelling", value: { reason } });
    cancelApprovals(transition);
  }
}

export function finishCancel(transition: Transition, { shown }: FinishCancel): void {
  const { draft, cancelReason = "" } = transition.turn;
  if (draft) transition.addMessage(Role.ASSISTANT, shown, { id: draft.messageId, incomplete: true });
  endCancelled(transition, cancelReason);
}

export function completeTurn(transition: Transition, outputText: string, outputIncomplete: boolean): void {
  const { cancelReason, tokens } = transition.turn;
  if (cancelReason !== undefined) endCancelled(transition, cancelReason);
  else
    transition.emit({
      case: "turnCompleted",
      value: { outputText, outputIncomplete, usage: toUsage(tokens) },
    });
}

export function failTurn(transition: Transition, failure: FailureInit): void {
  const { id, cancelReason, tokens, steps } = transition.turn;
  if (cancelReason !== undefined) {
    endCancelled(transition, cancelReason);
  } else {
    closeEverything(transition, "the turn failed");
    if (failure.reason === FailureReason.MODEL_ERROR && !failure.retryable && steps === 0) {
      transition.emit({ case: "turnExcluded", value: { turnId: id } });
    }
    transition.emit({ case: "turnFailed", value: { failure, usage: toUsage(tokens) } });
  }
}

export function withdrawDraft(transition: Transition): void {
  const { draft } = transition.turn;
  if (draft) transition.emit({ case: "messageWithdrawn", value: { messageId: draft.messageId } });
}

function endCancelled(transition: Transition, reason: string): void {
  closeEverything(transition, "the turn was cancelled");
  transition.emit({ case: "turnCancelled", value: { reason, usage: toUsage(transition.turn.tokens) } });
}

/** Leaves no draft, approval or call open, so that the next turn's model request is valid. */
function closeEverything(transition: Transition, why: string): void {
  withdrawDraft(transition);
  cancelApprovals(transition);
  for (const call of transition.turn.calls) closeUnrun(transition, call, ToolOutcome.CANCELLED, `${why}.`);
}
