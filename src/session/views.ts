import { create } from "@bufbuild/protobuf";
import { timestampFromMs } from "@bufbuild/protobuf/wkt";
import {
  type Approval,
  ApprovalSchema,
  ApprovalState,
  type Event,
  type Turn,
  TurnSchema,
  TurnState,
  WaitReason,
} from "../contract.js";
import type { ActiveTurn, OpenCall, Question } from "./head.js";
import { noTokens, toUsage } from "./tokens.js";

export function pendingApproval(
  sessionId: string,
  turnId: string,
  call: OpenCall,
  question: Question,
): Approval {
  return create(ApprovalSchema, {
    id: question.id,
    sessionId,
    turnId,
    kind: question.kind,
    state: ApprovalState.PENDING,
    toolCall: { id: call.id, name: call.name, argumentsJson: call.argumentsJson },
    reason: question.reason,
    toolRevision: question.toolRevision,
    createTime: timestampFromMs(question.createMs),
  });
}

export function pendingApprovals(sessionId: string, turn: ActiveTurn): Approval[] {
  return turn.calls.flatMap((call) =>
    call.question ? [pendingApproval(sessionId, turn.id, call, call.question)] : [],
  );
}

/** The fields of a turn that never change, from its `turn_queued` event. */
export function turnSpec({ turnId, sessionId, sequence, createTime, payload }: Event): Turn {
  if (payload.case !== "turnQueued") throw new Error(`Event ${sequence} does not begin a turn`);
  const { agentId, agentRevision, input, labels, priority } = payload.value;
  const spec = { agentId, agentRevision, input, labels, priority };
  return create(TurnSchema, { ...spec, id: turnId, sessionId, firstSequence: sequence, createTime });
}

/**
 * The other fields, as of the turn's event `last`. `active` is the turn after that event, or just before it
 * if it is terminal; a turn that has never been active has none.
 */
export function turnStatus(active: ActiveTurn | undefined, last: Event): Turn {
  const status = create(TurnSchema, {
    lastSequence: last.sequence,
    stepCount: active?.steps,
    usage: toUsage(active?.tokens ?? noTokens),
    startTime: active?.startMs === undefined ? undefined : timestampFromMs(active.startMs),
  });
  const { payload, createTime: endTime } = last;
  switch (payload.case) {
    case "turnCompleted":
      return { ...status, endTime, state: TurnState.COMPLETED, outputText: payload.value.outputText };
    case "turnFailed":
      return { ...status, endTime, state: TurnState.FAILED, failure: payload.value.failure };
    case "turnCancelled":
      return { ...status, endTime, state: TurnState.CANCELLED, cancelReason: payload.value.reason };
    default:
      if (!active) return { ...status, state: TurnState.QUEUED };
      return {
        ...status,
        state: active.state,
        waitReason: active.state === TurnState.WAITING ? WaitReason.APPROVAL : WaitReason.UNSPECIFIED,
        cancelReason: active.cancelReason ?? "",
        pendingApprovals: pendingApprovals(last.sessionId, active),
      };
  }
}

/** Whether an event changes what `turnStatus` gives. */
export function changesTurn({ payload }: Event): boolean {
  switch (payload.case) {
    case "textDelta":
    case "reasoningDelta":
    case "messageWithdrawn":
    case "toolStarted":
    case "toolFinished":
    case "sessionUpdated":
      return false;
    case "messageCompleted":
      return payload.value.message?.usage !== undefined;
    default:
      return true;
  }
}

export function hasEnded({ state }: Turn): boolean {
  return state === TurnState.COMPLETED || state === TurnState.FAILED || state === TurnState.CANCELLED;
}
