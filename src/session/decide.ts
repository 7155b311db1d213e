import { type Event, type SessionUpdated, type Turn, TurnState, WaitReason } from "../contract.js";
import { type ResolveApproval, resolveApproval } from "./approvals.js";
import { type DispatchCalls, dispatchCalls, type FinishCall, finishCall } from "./calls.js";
import { type Head, isBlocked } from "./head.js";
import { type Claim, claim, type RenewLease, releaseLease, renewLease } from "./leases.js";
import { type AppendDeltas, appendDeltas, type CompleteStep, completeStep } from "./steps.js";
import { type Context, Transition } from "./transition.js";
import {
  agentNotFound,
  type CancelTurn,
  cancelTurn,
  type FailTurn,
  type FinishCancel,
  failTurn,
  finishCancel,
  type SubmitTurn,
  submitTurn,
} from "./turns.js";
import { changesTurn, turnStatus } from "./views.js";

export type CallerCommand =
  | SubmitTurn
  | CancelTurn
  | ResolveApproval
  | { type: "createSession"; revisions: SubmitTurn["revisions"] }
  | { type: "updateSession"; update: SessionUpdated };

/** Sent under a lease; the store drops one whose epoch is not the session's. */
export type RunnerCommand =
  | AppendDeltas
  | CompleteStep
  | DispatchCalls
  | FinishCall
  | FinishCancel
  | FailTurn
  | RenewLease
  | { type: "releaseLease" };

export type Command = CallerCommand | RunnerCommand | Claim;

export interface Decision {
  readonly head: Head;
  readonly events: readonly Event[];
  /** The changing fields of the turn that the events belong to, if they changed any. */
  readonly status?: Turn;
}

/** The events that a command causes and the head after them; or it throws a `Refusal`. */
export function decide(head: Head, command: Command, context: Context): Decision {
  const transition = new Transition(head, context);
  perform(transition, command);
  settle(transition);
  const { events, lastActive } = transition;
  const last = events.findLast(changesTurn);
  const status = last && turnStatus(lastActive?.id === last.turnId ? lastActive : undefined, last);
  return { head: transition.head, events, status };
}

function perform(transition: Transition, command: Command): void {
  switch (command.type) {
    case "submitTurn":
      return submitTurn(transition, command);
    case "cancelTurn":
      return cancelTurn(transition, command);
    case "resolveApproval":
      return resolveApproval(transition, command);
    case "createSession":
      if (command.revisions.has(transition.head.agentId)) return;
      throw agentNotFound(transition.head.agentId);
    case "updateSession":
      return transition.emit({ case: "sessionUpdated", value: command.update }, "");
    case "claim":
      return claim(transition, command);
    case "renewLease":
      return renewLease(transition, command);
    case "releaseLease":
      return releaseLease(transition);
    case "appendDeltas":
      return appendDeltas(transition, command);
    case "completeStep":
      return completeStep(transition, command);
    case "dispatchCalls":
      return dispatchCalls(transition, command.verdicts);
    case "finishCall":
      return finishCall(transition, command);
    case "finishCancel":
      return finishCancel(transition, command);
    case "failTurn":
      return failTurn(transition, command.failure);
    default:
      return command satisfies never;
  }
}

/** Parks or wakes the turn. It runs after every command, so no command can forget a wake-up. */
function settle(transition: Transition): void {
  const { turn } = transition.head;
  if (!turn) return;
  const waiting = turn.state === TurnState.WAITING;
  if (isBlocked(turn) && !waiting) {
    transition.emit({ case: "turnWaiting", value: { reason: WaitReason.APPROVAL } });
  } else if (waiting && !isBlocked(turn)) {
    transition.emit({ case: "turnRequeued", value: {} });
  }
}
