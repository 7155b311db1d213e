import { toJson } from "@bufbuild/protobuf";
import { timestampMs } from "@bufbuild/protobuf/wkt";
import {
  type Approval,
  type Event,
  type Message,
  PartSchema,
  type TurnQueued,
  TurnState,
} from "../contract.js";
import { callsOf } from "../parts.js";
import { type ActiveTurn, type Head, isCancelling, type OpenCall } from "./head.js";
import { addUsage, noTokens } from "./tokens.js";

/** Folds one event into the head. */
export function apply(before: Head, event: Event): Head {
  const head = { ...before, sequence: Number(event.sequence) };
  const { payload, turnId } = event;
  if (payload.case === "turnQueued") {
    if (head.turn) return { ...head, queued: head.queued + 1 };
    return { ...head, turn: activate(turnId, timeOf(event), payload.value) };
  }
  if (isTerminal(event)) {
    return head.turn?.id === turnId ? { ...head, turn: undefined } : { ...head, queued: head.queued - 1 };
  }
  if (head.turn?.id !== turnId) return head;
  const grants = payload.case === "approvalResolved" ? grant(head, payload.value.approval) : head.grants;
  return { ...head, grants, turn: applyToTurn(head.turn, event) };
}

/** Makes the oldest queued turn the active one. The store calls this as soon as the last has ended. */
export function promote(head: Head, id: string, createMs: number, turn: QueuedTurn): Head {
  return { ...head, queued: head.queued - 1, turn: activate(id, createMs, turn) };
}

export function isTerminal({ payload }: Event): boolean {
  return (
    payload.case === "turnCompleted" || payload.case === "turnFailed" || payload.case === "turnCancelled"
  );
}

export function timeOf({ createTime }: Pick<Event, "createTime">): number {
  return createTime ? timestampMs(createTime) : 0;
}

type QueuedTurn = Pick<TurnQueued, "agentId" | "agentRevision" | "priority" | "input">;

function activate(id: string, createMs: number, queued: QueuedTurn): ActiveTurn {
  return {
    id,
    agentId: queued.agentId,
    agentRevision: queued.agentRevision,
    priority: queued.priority,
    state: TurnState.QUEUED,
    createMs,
    input: queued.input.map((part) => toJson(PartSchema, part)),
    steps: 0,
    tokens: noTokens,
    calls: [],
    losses: 0,
  };
}

function applyToTurn(turn: ActiveTurn, event: Event): ActiveTurn {
  const { payload } = event;
  switch (payload.case) {
    case "turnStarted":
      return { ...turn, state: TurnState.RUNNING, startMs: timeOf(event), input: undefined };
    case "turnResumed": {
      const state = isCancelling(turn) ? TurnState.CANCELLING : TurnState.RUNNING;
      return { ...turn, state, losses: turn.losses + (payload.value.recovered ? 1 : 0) };
    }
    case "turnWaiting":
      return { ...turn, state: TurnState.WAITING, lease: undefined };
    case "turnRequeued":
      return { ...turn, state: TurnState.QUEUED, lease: undefined };
    case "turnCancelling":
      return { ...turn, state: TurnState.CANCELLING, cancelReason: payload.value.reason };
    case "textDelta":
    case "reasoningDelta": {
      const afterSequence = Number(event.sequence) - 1;
      return turn.draft ? turn : { ...turn, draft: { messageId: payload.value.messageId, afterSequence } };
    }
    case "messageWithdrawn":
      return { ...turn, draft: undefined };
    case "messageCompleted":
      return payload.value.message ? addMessage(turn, payload.value.message) : turn;
    case "toolStarted":
      return changeCall(turn, payload.value.toolCall?.id, {
        stage: "started",
        attempts: payload.value.attempt,
      });
    case "toolFinished":
      return { ...turn, calls: turn.calls.filter((call) => call.id !== payload.value.toolCallId) };
    case "approvalRequested":
      return payload.value.approval ? ask(turn, payload.value.approval) : turn;
    case "approvalResolved":
      return payload.value.approval ? answer(turn, payload.value.approval) : turn;
    case "turnQueued":
    case "turnCompleted":
    case "turnFailed":
    case "turnCancelled":
    case "turnExcluded":
    case "sessionUpdated":
    case undefined:
      return turn;
  }
}

function addMessage(turn: ActiveTurn, { parts, usage }: Message): ActiveTurn {
  const opened = callsOf(parts).map(
    ({ id, name, argumentsJson }): OpenCall => ({ id, name, argumentsJson, stage: "ready", attempts: 0 }),
  );
  return {
    ...turn,
    draft: undefined,
    losses: 0,
    calls: [...turn.calls, ...opened],
    steps: turn.steps + (usage ? 1 : 0),
    tokens: usage ? addUsage(turn.tokens, usage) : turn.tokens,
  };
}

function ask(turn: ActiveTurn, approval: Approval): ActiveTurn {
  const { id, kind, reason, toolRevision } = approval;
  const question = { id, kind, reason, toolRevision, createMs: timeOf(approval) };
  return changeCall(turn, approval.toolCall?.id, { stage: "asked", question });
}

function answer(turn: ActiveTurn, { toolCall, decision, toolRevision }: Approval): ActiveTurn {
  const consents = decision.case === "approve" || decision.case === "retry";
  const edit = decision.case === "approve" && decision.value.argumentsJson;
  return changeCall(turn, toolCall?.id, {
    stage: "ready",
    question: undefined,
    approvedRevision: consents ? toolRevision : undefined,
    ...(edit && { argumentsJson: edit, edited: true }),
  });
}

function grant({ grants }: Head, approval: Approval | undefined): Head["grants"] {
  if (approval?.decision.case !== "approve" || !approval.decision.value.forSession) return grants;
  const tool = approval.toolCall?.name ?? "";
  return [...grants.filter((other) => other.tool !== tool), { tool, revision: approval.toolRevision }];
}

function changeCall(turn: ActiveTurn, id: string | undefined, change: Partial<OpenCall>): ActiveTurn {
  return { ...turn, calls: turn.calls.map((call) => (call.id === id ? { ...call, ...change } : call)) };
}
