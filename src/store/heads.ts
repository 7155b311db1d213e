import { ErrorReason, TurnState } from "../contract.js";
import { emptyHead, type Head } from "../session/head.js";
import { Refusal } from "../session/refusal.js";
import { replay } from "../session/replay.js";
import type { Queries } from "./database.js";
import { readLog } from "./events.js";
import type { RunnableRow, SessionRow } from "./tables.js";

/** Raise this when older code would misread a head. Such code then leaves the session to newer nodes. */
export const headFormat = 1;

export const headColumns = [
  "sessions.id",
  "sessions.tenant",
  "sessions.agent_id",
  "sessions.user_id",
  "sessions.last_sequence",
  "sessions.epoch",
  "sessions.head",
] as const;

export type HeadRow = Pick<
  SessionRow,
  "id" | "tenant" | "agent_id" | "user_id" | "last_sequence" | "epoch" | "head"
>;

type StoredHead = Pick<Head, "turn" | "queued" | "grants"> & { format: number };

export function headToRow({ sessionId, sequence, epoch, turn, queued, grants }: Head) {
  const stored: StoredHead = { format: headFormat, turn, queued, grants };
  return {
    id: sessionId,
    last_sequence: sequence,
    resume_sequence: turn?.draft?.afterSequence ?? sequence,
    active_turn_id: turn?.id ?? "",
    epoch,
    head: JSON.stringify(stored),
  } satisfies Partial<SessionRow>;
}

/** The session's place in the schedule: a function of its head alone. A waiting or idle one has none. */
export function runnableRow({ sessionId, tenant, turn }: Head): RunnableRow | undefined {
  if (!turn || turn.state === TurnState.WAITING) return undefined;
  return {
    id: sessionId,
    tenant,
    priority: turn.priority,
    turn_id: turn.id,
    owner: turn.lease?.node ?? null,
    wake_time: turn.lease?.expireMs ?? null,
    format: headFormat,
  };
}

/** The head in a row. One that is damaged is rebuilt from the session's log. */
export async function headFromRow(queries: Queries, row: HeadRow): Promise<Head> {
  const empty = emptyHead(row.tenant, row.id, row.agent_id, row.user_id);
  const stored = parse(row.head);
  if (!stored) return rebuild(queries, { ...empty, epoch: row.epoch + 1 });
  if (stored.format > headFormat) {
    const message = "The session was written by a newer version of Rota. Retry, to reach a node that has it.";
    throw new Refusal(ErrorReason.NEWER_VERSION, message);
  }
  const { turn, queued, grants } = stored;
  return { ...empty, sequence: row.last_sequence, epoch: row.epoch, turn, queued, grants };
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
