import { timestampMs } from "@bufbuild/protobuf/wkt";
import {
  type ContextCompacted,
  type Event,
  type Message,
  Role,
  type TurnQueued,
  type TurnSettings,
  TurnState,
} from "../../../base/contract.js";
import { limits } from "../../../base/limits.js";
import { spokenTextOf } from "../../../base/parts.js";
import {
  addBackground,
  afterQueueing,
  isBooked,
  keepSignal,
  reassignBackground,
  spendInBackground,
  takeSignal,
  unbook,
} from "./apply-later.js";
import { approverOf } from "./apply-to-calls.js";
import { applyToTurn, toInput } from "./apply-to-turn.js";
import { toBudget } from "./budget.js";
import type { ActiveTurn, Head } from "./head.js";
import { noTokens } from "./tokens.js";

/** Folds one event into the head. */
export function apply(before: Head, event: Event): Head {
  const head = { ...before, sequence: Number(event.sequence) };
  const { payload, turnId } = event;
  if (before.turn?.id === turnId) head.turn = applyToTurn(before.turn, event, timeOf(event));
  switch (payload.case) {
    case "turnQueued":
      return enqueue(afterQueueing(head, event, payload.value, timeOf(event)), event, payload.value);
    case "turnDue":
      return { ...unbook(head, turnId), queued: head.queued + 1, lastTurnId: turnId };
    case "turnSteered":
      return head.wakes ? { ...head, wakes: undefined } : head;
    case "signalReceived":
      return keepSignal(head, payload.value, timeOf(event));
    case "childStarted":
      return payload.value.background ? addBackground(head, payload.value) : head;
    case "childSpent":
      return spendInBackground(head, payload.value);
    case "turnCompleted":
    case "turnFailed":
    case "turnCancelled":
      if (head.turn?.id === turnId) return { ...head, turn: undefined };
      return isBooked(head, turnId) ? unbook(head, turnId) : { ...head, queued: head.queued - 1 };
    case "messageCompleted":
      return payload.value.message
        ? { ...head, overview: updateOverview(head, payload.value.message) }
        : head;
    case "toolFinished": {
      const { loadedTools: found, signalSequence } = payload.value;
      if (signalSequence) return takeSignal(head, Number(signalSequence));
      if (found.length === 0) return head;
      return {
        ...head,
        loadedTools: [...new Set([...found, ...(head.loadedTools ?? [])])].slice(0, limits.loadedTools),
      };
    }
    case "contextCompacted":
      return compact(head, payload.value);
    case "agentChanged":
      return {
        ...reassignBackground(head, payload.value, before.turn?.agentId),
        agentId: payload.value.agentId,
        formerAgents: formerAgentsAfterHandoff(before),
      };
    case "remoteTaskChanged":
      return {
        ...head,
        remoteContext: { agentId: head.turn?.agentId ?? "", id: payload.value.task?.contextId ?? "" },
      };
    case "turnStarted":
      return head.turn?.restart ? { ...head, remoteContext: undefined, formerAgents: undefined } : head;
    case "checkpointCreated": {
      const { fileCount: count = 0, totalBytes = 0 } = payload.value.checkpoint ?? {};
      return { ...head, files: { count, bytes: Number(totalBytes) } };
    }
    case "grantRevoked":
      return { ...head, grants: head.grants.filter(({ tool }) => tool !== payload.value.toolName) };
    case "approvalResolved": {
      const { approval } = payload.value;
      if (approval?.decision.case !== "approve" || !approval.decision.value.forSession) return head;
      const grant = {
        tool: approval.toolCall?.name ?? "",
        revision: approval.toolRevision,
        approvalId: approval.id,
        approver: approverOf(approval),
      };
      return { ...head, grants: [...head.grants.filter(({ tool }) => tool !== grant.tool), grant] };
    }
    default:
      return head;
  }
}

/** Makes the next queued turn active. The store calls this as soon as the previous turn has ended. */
export function promote(head: Head, id: string, createMs: number, turn: QueuedTurn): Head {
  return { ...head, queued: head.queued - 1, turn: activate(id, createMs, turn) };
}

/** What is taken off an interrupting turn's sort key. No session has this many events. */
export const interruptLead = 2 ** 50;

/** Returns a turn's sort key, from the event that put it in the queue. Interrupting turns run first. */
export function queueOrder({ sequence, payload }: Event): number {
  return Number(sequence) - (payload.case === "turnQueued" && payload.value.interrupts ? interruptLead : 0);
}

export function isTerminal({ payload }: Event): boolean {
  return (
    payload.case === "turnCompleted" || payload.case === "turnFailed" || payload.case === "turnCancelled"
  );
}

export function timeOf({ createTime }: Pick<Event, "createTime">): number {
  return createTime ? timestampMs(createTime) : 0;
}

function formerAgentsAfterHandoff({ formerAgents = [], turn }: Head): readonly string[] {
  return turn ? [...new Set([...formerAgents, turn.agentId])] : formerAgents;
}

function compact(head: Head, compaction: ContextCompacted): Head {
  const { throughSequence, resultsClearedThroughSequence, filesClearedThroughSequence } = compaction;
  const cleared = Math.min(Number(resultsClearedThroughSequence), Number(filesClearedThroughSequence));
  return {
    ...head,
    contextFrom: Math.max(head.contextFrom, Number(throughSequence)),
    clearedThrough: Math.max(head.clearedThrough ?? 0, cleared) || undefined,
  };
}

function enqueue(before: Head, event: Event, queued: TurnQueued): Head {
  const head = {
    ...before,
    agentId: queued.restart ? queued.agentId : before.agentId || queued.agentId,
    entryAgentId: before.entryAgentId || queued.agentId,
    lastTurnId: queued.dueTime ? before.lastTurnId : event.turnId,
    isReplay:
      before.isReplay ?? (before.overview.turns === 0 && isRecorded(queued.settings) ? true : undefined),
    hasSetup: before.hasSetup || Boolean(queued.settings?.stateJson),
    overview: { ...before.overview, turns: before.overview.turns + 1 },
  };
  if (queued.dueTime) return head;
  if (head.turn) return { ...head, queued: head.queued + 1 };
  return { ...head, turn: activate(event.turnId, timeOf(event), queued) };
}

export function isRecorded(settings: TurnSettings | undefined): boolean {
  return settings?.replay !== undefined && !settings.replay.liveTools;
}

type QueuedTurn = Pick<
  TurnQueued,
  | "agentId"
  | "agentRevision"
  | "agentVersionId"
  | "priority"
  | "input"
  | "limits"
  | "settings"
  | "restart"
  | "traceparent"
  | "ancestors"
  | "replaceTurnId"
  | "steers"
  | "dueTime"
  | "cause"
  | "routing"
>;

/** A caller that books a turn and names no agent means whichever has the session by then. */
function latestOf({ dueTime, cause, routing }: QueuedTurn): ActiveTurn["takesLatest"] {
  if (cause) return "own";
  return dueTime && (routing?.requestedAgentId ? "own" : "session");
}

function activate(id: string, createMs: number, queued: QueuedTurn): ActiveTurn {
  const ancestors = queued.ancestors.map(({ $typeName, $unknown, ...ancestor }) => ancestor);
  return {
    id,
    agentId: queued.agentId,
    agentRevision: queued.agentRevision,
    agentVersionId: queued.agentVersionId || undefined,
    priority: queued.priority,
    state: TurnState.QUEUED,
    createMs,
    startMs: undefined,
    input: toInput(queued.input),
    stateJson: queued.settings?.stateJson || undefined,
    restart: queued.restart || undefined,
    takesLatest: latestOf(queued),
    replaces: queued.replaceTurnId || undefined,
    steering: queued.steers.length > 0 ? queued.steers.map(({ input }) => toInput(input)) : undefined,
    traceparent: queued.traceparent || undefined,
    hasSettings: queued.settings && true,
    ancestors: ancestors.length > 0 ? ancestors : undefined,
    budget: toBudget(queued.limits),
    steps: 0,
    modelCalls: 0,
    tokens: noTokens,
    runMs: 0,
    clockMs: createMs,
    calls: [],
    lease: undefined,
    losses: 0,
  };
}

const surrogate = /[\uD800-\uDFFF]/;

function updateOverview({ overview }: Head, { role, parts }: Message): Head["overview"] {
  const text = role === Role.TOOL ? "" : spokenTextOf(parts).slice(0, 2 * limits.previewCharacters);
  const preview = surrogate.test(text)
    ? [...text].slice(0, limits.previewCharacters).join("")
    : text.slice(0, limits.previewCharacters);
  return { turns: overview.turns, messages: overview.messages + 1, preview: preview || overview.preview };
}
