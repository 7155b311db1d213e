import { sql } from "kysely";
import { decode } from "../../../base/codec/decode.js";
import { type Turn, TurnSchema, TurnState, TurnStateSchema } from "../../../base/contract.js";
import { limits } from "../../../base/limits.js";
import { notFound } from "../../../base/not-found.js";
import type { Queries } from "../../db/database.js";
import { anyOf, type Filter, inStates, readListing } from "../../db/filters.js";
import type { Page, PageQuery } from "../../db/page.js";
import { prepared } from "../../db/prepared.js";
import type { TurnRow } from "../../db/tables.js";
import { interruptLead } from "../../session/state/apply.js";
import { labelFilters } from "./labels.js";
import { inScope, type Scope } from "./scope.js";

const columns = ["id", "session_id", "spec", "status", "acknowledged"] as const;

type Row = Pick<TurnRow, (typeof columns)[number]>;

const everyState = TurnStateSchema.values.slice(1).map(({ number }) => number);

const selectTurn = prepared<{ tenant: string; id: string }, Row>((queries, parameter) =>
  queries
    .selectFrom("turns")
    .select(columns)
    .where("id", "=", parameter("id"))
    .where("tenant", "=", parameter("tenant")),
);

export async function getTurn(queries: Queries, tenant: string, id: string): Promise<Turn> {
  const [row] = await selectTurn(queries, { tenant, id });
  if (!row) throw notFound("turn", id);
  return turnFromRow(row);
}

export async function acknowledgeTurn(queries: Queries, tenant: string, id: string): Promise<void> {
  await queries
    .updateTable("turns")
    .set({ acknowledged: 1 })
    .where("id", "=", id)
    .where("tenant", "=", tenant)
    .execute();
}

const selectNextQueued = prepared<{ sessionId: string }, Row>((queries, parameter) =>
  queries
    .selectFrom("turns")
    .select(columns)
    .where("session_id", "=", parameter("sessionId"))
    .where("state", "=", sql.lit(TurnState.QUEUED))
    .orderBy("queue_order")
    .limit(sql.lit(1)),
);

export async function nextQueuedTurn(queries: Queries, sessionId: string): Promise<Turn | undefined> {
  const [row] = await selectNextQueued(queries, { sessionId });
  return row && turnFromRow(row);
}

/** True if every turn that joined the session's queue after this one was cancelled before it started. */
export async function isLastKept(queries: Queries, sessionId: string, turnId: string): Promise<boolean> {
  const joined = sql<number>`case when queue_order < 0 then queue_order + ${sql.lit(interruptLead)} else queue_order end`;
  const rows = await queries
    .selectFrom("turns")
    .select(columns)
    .where("session_id", "=", sessionId)
    .where("state", "<>", TurnState.SCHEDULED)
    .orderBy(joined, "desc")
    .limit(limits.defaultPageSize)
    .execute();
  const kept = rows
    .map(turnFromRow)
    .find(({ state, startTime }) => startTime || state !== TurnState.CANCELLED);
  return kept?.id === turnId;
}

export async function firstTurn(queries: Queries, sessionId: string): Promise<Turn | undefined> {
  const query = queries.selectFrom("turns").select(columns).where("session_id", "=", sessionId);
  const row = await query.orderBy("id").limit(1).executeTakeFirst();
  return row && turnFromRow(row);
}

/** Counts a tenant's queued turns. It may stop counting at `most`. */
export async function countQueued(
  queries: Queries,
  tenant: string,
  most: number,
  scope?: Scope,
): Promise<number> {
  const queued = queries
    .selectFrom("turns")
    .select(sql.lit(1).as("one"))
    .where("state", "=", sql.lit(TurnState.QUEUED))
    .limit(most);
  const count = (some: typeof queued) =>
    queries.selectFrom(some.as("queued")).select(sql<number>`count(*)`.as("total"));
  // Count session by session in queue order, or SQLite would scan every queued turn to find the scope's.
  const ofSession = count(queued.where(sql<boolean>`session_id = sessions.id`).orderBy("queue_order"));
  const query = scope
    ? queries
        .selectFrom("sessions")
        .select(sql<number>`cast(coalesce(sum(${ofSession}), 0) as bigint)`.as("total"))
        .where(inScope(tenant, scope, "id"))
    : count(queued.where("tenant", "=", tenant));
  return (await query.executeTakeFirstOrThrow()).total;
}

export function listTurns(
  queries: Queries,
  tenant: string,
  filter: {
    sessionId: string;
    agentId: string;
    states: TurnState[];
    labels: Record<string, string>;
    scope?: Scope;
    /** A feature's filter, which few turns pass. */
    other?: Filter;
  },
  page: PageQuery<string>,
): Promise<Page<Turn, string>> {
  const { sessionId, agentId, states, labels, scope, other } = filter;
  const filters = [
    sessionId && anyOf("turns", sql`session_id = ${sessionId}`),
    scope && anyOf("turns", inScope(tenant, scope, "session_id")),
    other,
    ...labelFilters("turns", tenant, labels),
    // Most turns are completed, so a filter on the other states is narrower than one on the agent.
    agentId && (states.length === 0 || states.includes(TurnState.COMPLETED)) && ofAgent(tenant, agentId),
    inStates("turns", tenant, states.length > 0 ? states : everyState),
    agentId && ofAgent(tenant, agentId),
  ];
  const query = queries.selectFrom("turns").select(columns);
  const bytes = sql<number>`length(spec) + length(status)`;
  return readListing(queries, { table: "turns", order: "desc", filters }, page, {
    query,
    bytes,
    item: (row) => turnFromRow(row),
  });
}

function ofAgent(tenant: string, agentId: string) {
  return anyOf("turns", sql`tenant = ${tenant} and agent_id = ${agentId}`);
}

function turnFromRow({ id, session_id: sessionId, spec, status, acknowledged }: Row): Turn {
  // Protobuf reads two messages in a row as one, with the later fields on top.
  const turn = decode(TurnSchema, Buffer.concat([spec, status]));
  // An empty field is not written, so a handoff to an agent that has no version would not replace the first one's.
  const later = turn.agentVersionId ? decode(TurnSchema, status) : undefined;
  if (later?.agentId) turn.agentVersionId = later.agentVersionId;
  return Object.assign(turn, { id, sessionId, acknowledged: acknowledged === 1 });
}
