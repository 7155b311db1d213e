import { sql } from "kysely";
import { decode } from "../codec/decode.js";
import { encode } from "../codec/encode.js";
import { timestampAt } from "../codec/make.js";
import { type Event, EventSchema, type Message } from "../contract.js";
import { limits } from "../limits.js";
import { timeOf } from "../session/apply.js";
import type { Queries } from "./database.js";
import { itemOverheadBytes, type Page, type PageQuery, readPage } from "./page.js";
import { prepared } from "./prepared.js";
import type { EventRow } from "./tables.js";

/** An event and about how many bytes it takes on the wire. */
export interface SizedEvent {
  readonly event: Event;
  readonly size: number;
}

export function sized(event: Event, row: Pick<EventRow, "body">): SizedEvent {
  return { event, size: row.body.length + itemOverheadBytes };
}

const contextOf: Record<string, number> = {
  messageCompleted: 1,
  turnExcluded: 2,
  inputExcluded: 2,
  contextCompacted: 2,
};

export function eventToRow(tenant: string, event: Event): EventRow {
  return {
    session_id: event.sessionId,
    sequence: Number(event.sequence),
    tenant,
    turn_id: event.turnId,
    create_time: timeOf(event),
    context: contextOf[event.payload.case ?? ""] ?? 0,
    body: encode(EventSchema, { payload: event.payload }),
  };
}

const bytes = sql<number>`length(body)`;
const shapesContext = sql<boolean>`context > 0`;

/** The events of a session, or of one of its turns, after a sequence and through another. */
export function listEvents(
  queries: Queries,
  filter: { sessionId: string; turnId?: string; through?: number },
  page: PageQuery<number>,
): Promise<Page<Event, number>> {
  const { sessionId, turnId, through } = filter;
  let query = queries
    .selectFrom("events")
    .select(["sequence", "turn_id", "create_time", "body"])
    .where("session_id", "=", sessionId)
    .where("sequence", ">", page.after ?? 0)
    .orderBy("sequence");
  if (turnId) query = query.where("turn_id", "=", turnId);
  if (through !== undefined) query = query.where("sequence", "<=", through);
  return readPage(query, page.size, {
    bytes,
    key: (row) => row.sequence,
    item: (row) =>
      Object.assign(decode(EventSchema, row.body), {
        sessionId,
        sequence: BigInt(row.sequence),
        turnId: row.turn_id,
        createTime: timestampAt(row.create_time),
      }),
  });
}

/** Every event after a sequence. */
export async function* readLog(
  queries: Queries,
  sessionId: string,
  afterSequence: number,
): AsyncGenerator<Event> {
  let after: number | undefined = afterSequence;
  while (after !== undefined) {
    const page: Page<Event, number> = await listEvents(
      queries,
      { sessionId },
      { size: limits.pageSize, after },
    );
    yield* page.items;
    after = page.next;
  }
}

export function listMessages(
  queries: Queries,
  filter: { sessionId: string; through: number; newestFirst: boolean },
  page: PageQuery<number>,
): Promise<Page<Message, number>> {
  let query = queries
    .selectFrom("events")
    .select(["sequence", "body"])
    .where("session_id", "=", filter.sessionId)
    .where(shapesContext)
    .where("context", "=", 1)
    .where("sequence", "<=", filter.through)
    .orderBy("sequence", filter.newestFirst ? "desc" : "asc");
  if (page.after !== undefined) query = query.where("sequence", filter.newestFirst ? "<" : ">", page.after);
  return readPage(query, page.size, {
    bytes,
    key: (row) => row.sequence,
    item: (row) => messageFromRow(row),
  });
}

export interface SequenceRange {
  readonly sessionId: string;
  readonly after: number;
  readonly through: number;
}

export interface ContextEvent {
  readonly sequence: number;
  readonly turnId: string;
  readonly payload: Event["payload"];
  readonly size: number;
}

const selectContext = prepared<SequenceRange, Pick<EventRow, "sequence" | "turn_id" | "body">>(
  (queries, parameter) =>
    queries
      .selectFrom("events")
      .select(["sequence", "turn_id", "body"])
      .where("session_id", "=", parameter("sessionId"))
      .where(shapesContext)
      .where("sequence", ">", parameter("after"))
      .where("sequence", "<=", parameter("through"))
      .orderBy("sequence"),
);

/** The events in a range that a model request is built from. */
export async function readContext(queries: Queries, range: SequenceRange): Promise<ContextEvent[]> {
  return (await selectContext(queries, range)).map(({ sequence, turn_id: turnId, body }) => {
    const { payload } = decode(EventSchema, body);
    if (!payload.case) throw new Error("A stored event is damaged");
    return { sequence, turnId, payload, size: body.length + itemOverheadBytes };
  });
}

export async function contextBytes(
  queries: Queries,
  { sessionId, after, through }: SequenceRange,
): Promise<number> {
  const row = await queries
    .selectFrom("events")
    .select(sql<number>`coalesce(sum(${bytes}), 0)`.as("total"))
    .where("session_id", "=", sessionId)
    .where(shapesContext)
    .where("sequence", ">", after)
    .where("sequence", "<=", through)
    .executeTakeFirstOrThrow();
  return row.total;
}

function messageFromRow(row: Pick<EventRow, "body">): Message {
  const { payload } = decode(EventSchema, row.body);
  if (payload.case === "messageCompleted" && payload.value.message) return payload.value.message;
  throw new Error("A stored message is damaged");
}
