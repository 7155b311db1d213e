import { encode } from "../../base/codec/encode.js";
import { OriginKind, type Session, SessionSchema } from "../../base/contract.js";
import type { Write } from "../db/database.js";
import type { OfferedCallRow, RunnableRow, SessionRow } from "../db/tables.js";
import { isClaimable } from "../session/commands/caller-calls.js";
import { emptyHead, type Head } from "../session/state/head.js";
import { restoredHold } from "../session/state/holds.js";
import { type Profile, updates } from "./changes.js";
import type { SizedEvent } from "./queries/event-rows.js";
import { hasOnlyStreamed, headToRow, runnableRow, updatePeriodAt } from "./queries/heads.js";

/**
 * The period that each head was stored in. SQLite rewrites a column's index even if it is set to the value that it has,
 * so a single node, which keeps its running sessions' heads, leaves the period out until it changes.
 */
const storedPeriods = new WeakMap<Head, number>();

/** A session within a batch. */
export interface OpenSession {
  head: Head;
  /** The head that the database holds. */
  readonly stored?: Head;
  /** True if `stored` is in an older format. Any change then raises the format of its `runnable` row too. */
  readonly isOlder?: boolean;
  readonly created?: Session;
  /** The time of its changes in this batch, if that is not the transaction's. */
  readonly nowMs?: number;
  events: SizedEvent[];
  claimed: boolean;
  /** The key of the hold that it was claimed from. */
  admittedFrom?: string;
  deleted?: boolean;
}

export function newSession(
  tenant: string,
  sessionId: string,
  created: Session,
  maxRunMs?: number,
): OpenSession {
  const { agentId, entryAgentId, userId, tools, stateJson, config } = created;
  const empty = emptyHead({
    tenant,
    sessionId,
    agentId: entryAgentId || agentId,
    userId,
    isChild: parentOf(created) !== null,
  });
  const head = {
    ...empty,
    agentId,
    maxRunMs,
    formerAgents: created.formerAgentIds.length > 0 ? created.formerAgentIds : undefined,
    isReplay: created.isReplay || undefined,
    hasSetup: tools.length > 0 || stateJson !== "" || config !== undefined,
  };
  return { head, created, events: [], claimed: false };
}

export function parentOf(created: Session | undefined): string | null {
  return created?.origin?.kind === OriginKind.DELEGATION ? created.origin.sessionId : null;
}

/** Returns the writes to the sessions' own rows, and to the rows that are derived from their heads. */
export function sessionWrites(
  sessions: Iterable<OpenSession>,
  profiles: ReadonlyMap<string, Profile>,
  transactionMs: number,
): Write[] {
  const inserts: SessionRow[] = [];
  const changed: object[] = [];
  const scheduled: RunnableRow[] = [];
  const unscheduled: object[] = [];
  const offered: OfferedCallRow[] = [];
  const withdrawn: object[] = [];
  for (const { head, stored, isOlder, created, events, nowMs = transactionMs } of sessions) {
    if (head === stored) continue;
    const period = updatePeriodAt(nowMs);
    const inNewPeriod = { update_time: nowMs, update_period: period };
    const inSamePeriod = { update_time: nowMs };
    const profile = profiles.get(head.sessionId);
    const touched = stored && storedPeriods.get(stored) === period ? inSamePeriod : inNewPeriod;
    if (events.length > 0) storedPeriods.set(head, period);
    if (hasOnlyStreamed(head, stored)) {
      changed.push({ id: head.sessionId, last_sequence: head.sequence, ...touched, ...profile });
      continue;
    }
    const row = Object.assign(headToRow(head), created || events.length > 0 ? touched : undefined);
    // The agent's column is indexed, so it is written only if it has changed.
    const agent = stored?.agentId === head.agentId ? undefined : { agent_id: head.agentId };
    if (created) inserts.push(Object.assign(row, newRow(head, created, nowMs), inNewPeriod, profile));
    else changed.push(Object.assign(row, agent, profile));

    const runnable = runnableRow(head);
    const before = stored && runnableRow(stored);
    if (runnable && (isOlder || !before || !isSameSchedule(runnable, before))) scheduled.push(runnable);
    if (!runnable && !created && (before || !stored)) unscheduled.push({ id: head.sessionId });

    const offers = offersOf(head);
    const earlier = offersOf(stored);
    offered.push(...offers.filter(({ id }) => !earlier.some((other) => other.id === id)));
    withdrawn.push(...earlier.flatMap(({ id }) => (offers.some((other) => other.id === id) ? [] : { id })));
  }
  return [
    { action: "insert", table: "sessions", rows: inserts },
    ...updates("sessions", changed),
    { action: "upsert", table: "runnable", rows: scheduled },
    { action: "delete", table: "runnable", rows: unscheduled },
    { action: "upsert", table: "offered_calls", rows: offered },
    { action: "delete", table: "offered_calls", rows: withdrawn },
  ];
}

function newRow({ tenant, agentId, userId }: Head, created: Session, nowMs: number) {
  const { tools, origin, config } = created;
  return {
    tenant,
    agent_id: agentId,
    user_id: userId,
    project_id: created.projectId,
    external_id: created.externalId || null,
    parent_id: parentOf(created),
    spec: encode(SessionSchema, { tools, origin, config }),
    state_json: created.stateJson,
    title: created.title,
    labels: JSON.stringify(created.labels),
    create_time: nowMs,
  };
}

function offersOf(head: Head | undefined): OfferedCallRow[] {
  if (!head?.turn || head.turn.stop || head.turn.hold?.key === restoredHold) return [];
  const { tenant, sessionId, turn } = head;
  return turn.calls.filter(isClaimable).map(({ id, name }) => ({ id, tenant, session_id: sessionId, name }));
}

function isSameSchedule(a: RunnableRow, b: RunnableRow): boolean {
  const columns = ["turn_id", "lane", "ready", "timer_time", "owner", "wake_time"] as const;
  return columns.every((column) => a[column] === b[column]);
}
