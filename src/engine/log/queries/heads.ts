import { type BackgroundCall, ErrorReason, TurnState } from "../../../base/contract.js";
import { notFound } from "../../../base/not-found.js";
import { Refusal } from "../../../base/refusal.js";
import type { Queries } from "../../db/database.js";
import { prepared } from "../../db/prepared.js";
import type { RunnableRow, SessionRow } from "../../db/tables.js";
import { emptyHead, type Head, type Plain, questionOf } from "../../session/state/head.js";
import { replay } from "../../session/state/replay.js";
import { needsSlot, timerOf } from "../../session/state/waits.js";
import { readLog } from "./events.js";
import { laneKey } from "./lane.js";

/** Raise this when older code would misread a head. Such code then leaves the session to newer nodes. */
export const headFormat = 2;

/** Far longer than a transaction, so one that began in a period has committed by the end of the next. */
export const updatePeriodMs = 10_000;

export function updatePeriodAt(timeMs: number): number {
  return Math.floor(timeMs / updatePeriodMs);
}

export const headColumns = [
  "sessions.id",
  "sessions.tenant",
  "sessions.agent_id",
  "sessions.entry_agent_id",
  "sessions.user_id",
  "sessions.parent_id",
  "sessions.overview",
  "sessions.last_sequence",
  "sessions.epoch",
  "sessions.head",
  "sessions.update_time",
] as const;

export type HeadRow = Pick<
  SessionRow,
  | "id"
  | "tenant"
  | "agent_id"
  | "entry_agent_id"
  | "overview"
  | "user_id"
  | "parent_id"
  | "last_sequence"
  | "epoch"
  | "head"
  | "update_time"
>;

type StoredFields = Pick<
  Head,
  | "turn"
  | "queued"
  | "lastTurnId"
  | "booked"
  | "signals"
  | "background"
  | "wakes"
  | "followUpTimes"
  | "grants"
  | "contextFrom"
  | "clearedThrough"
  | "loadedTools"
  | "restoredMs"
  | "restoredTurnId"
  | "hasSetup"
  | "files"
  | "maxRunMs"
  | "remoteContext"
>;

type StoredHead = StoredFields & { format: number };

/** Returns the part of a head that is stored as JSON. The rest has columns of its own. */
function storedFields(head: StoredFields): StoredFields {
  const { turn, queued, lastTurnId, grants, contextFrom, clearedThrough, hasSetup, files } = head;
  const { maxRunMs, remoteContext, restoredMs } = head;
  return {
    turn,
    queued,
    lastTurnId,
    booked: head.booked,
    signals: head.signals,
    background: head.background,
    wakes: head.wakes,
    followUpTimes: head.followUpTimes,
    grants,
    contextFrom,
    clearedThrough,
    loadedTools: head.loadedTools,
    hasSetup,
    files,
    maxRunMs,
    remoteContext,
    restoredMs,
    restoredTurnId: head.restoredTurnId,
  };
}

/** What lists show of a head. A fork's log lacks `formerAgents` and `isReplay`, so a rebuild reads them from here. */
export type Overview = Head["overview"] & { pending: number; background?: Plain<BackgroundCall>[] } & Pick<
    Head,
    "formerAgents" | "isReplay"
  >;

export function headToRow(head: Head) {
  const { sessionId, sequence, epoch, turn } = head;
  const stored: StoredHead = { format: headFormat, ...storedFields(head) };
  const { turns, messages, preview } = head.overview;
  const overview: Overview = {
    turns,
    messages,
    preview,
    pending: turn?.calls.filter(questionOf).length ?? 0,
    background: head.background?.map(({ callId, name, child }) => ({ toolCallId: callId, name, ...child })),
    formerAgents: head.formerAgents,
    isReplay: head.isReplay,
  };
  return {
    id: sessionId,
    entry_agent_id: head.entryAgentId,
    overview: JSON.stringify(overview),
    last_sequence: sequence,
    resume_sequence: turn?.draft?.afterSequence ?? sequence,
    active_turn_id: turn?.id ?? "",
    epoch,
    head: JSON.stringify(stored),
  } satisfies Partial<SessionRow>;
}

/** True if the only events since `stored` are more deltas of its draft, which change only the sequence. */
export function hasOnlyStreamed(head: Head, stored: Head | undefined): boolean {
  if (!head.turn?.draft || head.turn !== stored?.turn) return false;
  return (Object.keys(head) as (keyof Head)[]).every(
    (key) => key === "sequence" || head[key] === stored[key],
  );
}

/** Derives the session's row in the schedule from its head. A session that only waits for an answer has none. */
export function runnableRow(head: Head): RunnableRow | undefined {
  const { sessionId, tenant, turn } = head;
  const ready = turn && needsSlot(turn);
  const timer = timerOf(head);
  if (!ready && !turn?.lease && !turn?.hold && timer === undefined) return undefined;
  return {
    id: sessionId,
    lane: laneKey({ tenant, agentId: turn?.agentId ?? "", hold: turn?.hold?.key }),
    hold: turn?.hold?.key ?? null,
    priority: turn?.priority ?? 0,
    turn_id: turn?.id ?? head.booked?.[0]?.id ?? "",
    ready: ready ? 1 : 0,
    timer_time: timer ?? null,
    owner: turn?.lease?.node ?? null,
    wake_time: turn?.lease?.expireMs ?? null,
    format: headFormat,
  };
}

const lockOne = prepared<{ id: string }, HeadRow>((queries, parameter) =>
  queries.selectFrom("sessions").select(headColumns).where("id", "=", parameter("id")).forUpdate(),
);

/** Locks and reads the sessions' heads, in order of id. */
export function lockHeads(queries: Queries, ids: readonly string[]): Promise<HeadRow[]> {
  const [id] = ids;
  if (id && ids.length === 1) return lockOne(queries, { id });
  return queries
    .selectFrom("sessions")
    .select(headColumns)
    .where("id", "in", ids)
    .orderBy("id")
    .forUpdate()
    .execute();
}

export async function readHead(queries: Queries, tenant: string, sessionId: string): Promise<Head> {
  const query = queries.selectFrom("sessions").select(headColumns).where("tenant", "=", tenant);
  const row = await query.where("id", "=", sessionId).executeTakeFirst();
  if (!row) throw notFound("session", sessionId);
  return headFromRow(queries, row);
}

/** True if the head was written by older code, in which case its `runnable` row has the older format too. */
export function hasOlderFormat({ head }: HeadRow): boolean {
  return !head.startsWith(`{"format":${headFormat},`);
}

/** Parses the head in a row. A damaged head is rebuilt from the session's log. */
export async function headFromRow(queries: Queries, row: HeadRow): Promise<Head> {
  const { formerAgents, isReplay, background, ...overview }: Overview = JSON.parse(row.overview);
  const blank = emptyHead({
    tenant: row.tenant,
    sessionId: row.id,
    agentId: row.entry_agent_id,
    userId: row.user_id,
    isChild: row.parent_id !== null,
  });
  const empty = { ...blank, formerAgents, isReplay };
  const stored = parse(row.head);
  if (!stored)
    return rebuild(queries, { ...empty, agentId: row.agent_id, epoch: row.epoch + 1, hasSetup: true });
  if (stored.format > headFormat) {
    const message = "The session was written by a newer version of Rota. Retry, to reach a node that has it.";
    throw new Refusal(ErrorReason.NEWER_VERSION, message);
  }
  const { agent_id: agentId, last_sequence: sequence, epoch } = row;
  return { ...empty, ...storedFields(stored), agentId, sequence, epoch, overview };
}

function parse(text: string): StoredHead | undefined {
  try {
    const stored: StoredHead = JSON.parse(text);
    if (stored.format > headFormat) return stored;
    const { turn, grants, queued } = stored;
    const turnIsWhole =
      !turn || (turn.state in TurnState && Array.isArray(turn.input ?? []) && Array.isArray(turn.calls));
    return turnIsWhole && Array.isArray(grants) && queued >= 0 ? stored : undefined;
  } catch {
    return undefined;
  }
}

async function rebuild(queries: Queries, empty: Head): Promise<Head> {
  const head = await replay(empty, readLog(queries, empty.sessionId, 0));
  const { turn } = head;
  if (turn?.state !== TurnState.RUNNING && turn?.state !== TurnState.CANCELLING) return head;
  return { ...head, turn: { ...turn, lease: { node: "", expireMs: 0 } } };
}
