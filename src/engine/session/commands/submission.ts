import { timestampAt } from "../../../base/codec/make.js";
import {
  BusyPolicy,
  type EffectList,
  ErrorReason,
  type Message,
  type Overrides,
  type Part,
  type Routing,
  RoutingReason,
  type Steer,
  type TurnCause,
  type TurnOrigin,
  type TurnSettings,
} from "../../../base/contract.js";
import { Refusal } from "../../../base/refusal.js";
import { type Budget, toBudget, toLimits } from "../state/budget.js";
import type { Head, Plain } from "../state/head.js";
import { checkRoomToBook } from "./bookings.js";
import { cancelTurn } from "./endings.js";
import { changeFiles, type FileChange } from "./files.js";
import { refuseToReplaceRestored } from "./restores.js";
import { mayJoin, steer } from "./steering.js";
import type { Transition } from "./transition.js";

/** The facts about an agent that are needed to accept a turn. */
export interface AgentSettings {
  readonly revision: string;
  readonly versionId?: string;
  readonly budget: Budget;
  readonly allowOverrides: readonly string[];
  /** True if every model that its turns can use has prices, including through delegation and handoff. */
  readonly priced: boolean;
}

/** A turn of another session that the user has gone back on. */
export interface LeftTurn {
  readonly turnId: string;
  readonly effects: EffectList;
}

export interface SubmitTurn {
  type: "submitTurn";
  turnId: string;
  /** The agents that this node has. */
  agents: ReadonlyMap<string, AgentSettings>;
  /** The router's choice. Unless the client named an agent, one that the session has gained since wins. */
  routing: Plain<Routing>;
  input: Part[];
  labels: Record<string, string>;
  priority: number;
  ifBusy: BusyPolicy;
  settings?: TurnSettings;
  /** Set if the model that `settings` asks for has no prices. */
  unpricedModel?: boolean;
  /** Set if the client named a version. Its input then steers only a turn of that version. */
  triesVersionId?: string;
  replaceTurnId: string;
  /** The steers of the turn that this one replaces. */
  steers?: Steer[];
  /** Set if the turn leaves other sessions behind. */
  left?: readonly LeftTurn[];
  restart?: boolean;
  /** Set to book the turn for this time, if that is still ahead. */
  startMs?: number;
  cause?: Plain<TurnCause>;
  traceparent?: string;
  origin?: TurnOrigin;
  /** The first files of a session that is created with the turn. */
  changes?: readonly FileChange[];
  /** The imported messages of a session that is created with the turn. */
  history?: readonly Message[];
}

export interface CreateSession {
  type: "createSession";
  agents: SubmitTurn["agents"];
  changes: readonly FileChange[];
  history?: readonly Message[];
  turns: readonly SubmitTurn[];
}

export function createSession(
  transition: Transition,
  { agents, changes, history, turns }: CreateSession,
): void {
  const { agentId } = transition.head;
  if (agentId && !agents.has(agentId)) throw agentNotFound(agentId);
  changeFiles(transition, changes);
  addHistory(transition, history);
  for (const turn of turns) submitTurn(transition, turn);
}

export function submitTurn(transition: Transition, command: SubmitTurn): void {
  const { turn: active, lastTurnId } = transition.head;
  const { turnId, input, labels, priority, settings, ifBusy, replaceTurnId, restart } = command;
  const isOtherVersion = command.triesVersionId && command.triesVersionId !== active?.agentVersionId;
  if (
    active &&
    !active.stop &&
    ifBusy === BusyPolicy.STEER &&
    !isOtherVersion &&
    mayJoin(transition, settings)
  )
    return steer(transition, input);
  if (transition.head.isChild) {
    const message =
      "A child takes no turn but the one that its parent gave it. Steer that turn, or fork the session.";
    throw new Refusal(ErrorReason.WRONG_TURN_STATE, message);
  }

  if (transition.head.isReplay && !settings?.replay) {
    const message =
      "The session replays a recording, and an ordinary turn would run real tools in it. Use ReplayEvaluation with its session_id, and live_tools if that is meant.";
    throw new Refusal(ErrorReason.WRONG_TURN_STATE, message);
  }

  refuseToReplaceRestored(transition.head, replaceTurnId);

  const routing = route(transition.head, command);
  const { agentId } = routing;
  const agent = command.agents.get(agentId);
  if (!agent) throw agentNotFound(agentId);
  const { sequence, agentId: sessionAgentId, maxRunMs = Infinity } = transition.head;
  if (sequence === 0 && sessionAgentId && !command.agents.has(sessionAgentId))
    throw agentNotFound(sessionAgentId);
  const budget = budgetFor(agent, command);
  const limits = toLimits(budget.runMs > maxRunMs ? { ...budget, runMs: maxRunMs } : budget);
  // After a restore only the latest turn is marked as held, so no earlier one may stand in for it.
  const isLastKept = transition.context.isLastKept && !transition.head.restoredTurnId;
  if (replaceTurnId && replaceTurnId !== lastTurnId && !isLastKept) {
    const message = `Only a session's latest turn can be replaced, and that is ${lastTurnId}. Fork to go further back.`;
    throw new Refusal(ErrorReason.WRONG_TURN_STATE, message, { latest_turn_id: lastTurnId });
  }
  if (command.left && lastTurnId) {
    const message = "Only a session's first turn can leave other sessions behind. Fork, and submit it there.";
    throw new Refusal(ErrorReason.WRONG_TURN_STATE, message, { field: "leave_session_ids" });
  }
  if (active && ifBusy === BusyPolicy.REJECT) {
    const message = `The session is busy with turn ${active.id}. Wait for it, cancel it, or enqueue this one.`;
    throw new Refusal(ErrorReason.SESSION_BUSY, message, { active_turn_id: active.id });
  }

  const { startMs = 0 } = command;
  const dueTime = startMs > transition.context.nowMs ? timestampAt(startMs) : undefined;
  if (dueTime) checkRoomToBook(transition.head);
  const interrupts = active !== undefined && ifBusy === BusyPolicy.INTERRUPT;
  const agentRevision = agent.revision;
  const value = {
    agentId,
    agentRevision,
    agentVersionId: agent.versionId,
    input,
    labels,
    priority,
    routing,
    limits,
    settings,
    replaceTurnId,
    steers: command.steers,
    restart,
    interrupts,
    traceparent: command.traceparent,
    origin: command.origin,
    dueTime,
    cause: command.cause,
  };
  addHistory(transition, command.history);
  transition.emit({ case: "turnQueued", value }, turnId);
  changeFiles(transition, command.changes);
  for (const left of command.left ?? []) transition.emit({ case: "turnExcluded", value: left }, turnId);
  if (replaceTurnId) {
    transition.emit({ case: "turnExcluded", value: { turnId: replaceTurnId } }, turnId);
    cancelTurn(transition, { turnId: replaceTurnId, reason: `Replaced by turn ${turnId}.` });
  }
  for (const { id, isOwn } of (restart && transition.head.booked) || []) {
    if (isOwn) cancelTurn(transition, { turnId: id, reason: "The conversation was restarted." });
  }
  if (interrupts && active.id !== replaceTurnId) {
    cancelTurn(transition, { turnId: active.id, reason: `Interrupted by turn ${turnId}.` });
  }
}

/** A message that came with no date is given that of the import. */
function addHistory(transition: Transition, history: readonly Message[] = []): void {
  for (const given of history) {
    const message = { ...given, createTime: given.createTime ?? transition.now };
    transition.emit({ case: "messageCompleted", value: { message } }, "");
  }
}

export function agentNotFound(agentId: string): Refusal {
  const what = agentId ? `no agent "${agentId}"` : "no agent for this tenant";
  const message = `There is ${what}. ListAgents names the agents that this server has.`;
  return new Refusal(ErrorReason.AGENT_NOT_FOUND, message, { agent_id: agentId });
}

function route(head: Head, { routing, restart }: SubmitTurn): Plain<Routing> {
  const agentId = restart ? head.entryAgentId : head.agentId;
  if (routing.requestedAgentId || !agentId) return routing;
  return { requestedAgentId: "", agentId, reason: RoutingReason.SESSION, rule: "" };
}

function budgetFor(agent: AgentSettings, { settings, unpricedModel }: SubmitTurn): Budget {
  const overrides = settings?.overrides;
  if (!overrides) return agent.budget;
  const fields = ["model", "instructions", "temperature", "limits"] satisfies (keyof Overrides)[];
  for (const field of fields) {
    if (overrides[field] === undefined || overrides[field] === "" || agent.allowOverrides.includes(field))
      continue;
    const message = `The agent does not let a turn override its ${field}. Its operator can add that to allowOverrides.`;
    throw new Refusal(ErrorReason.OVERRIDE_NOT_ALLOWED, message, { field: `overrides.${field}` });
  }
  const budget = toBudget(overrides.limits, agent.budget);
  if (budget.cost > 0 && (unpricedModel || !agent.priced)) {
    const message = "A limit on cost could not be kept, because one of the turn's models has no prices.";
    throw new Refusal(ErrorReason.INVALID_REQUEST, message, { field: "overrides" });
  }
  return budget;
}
