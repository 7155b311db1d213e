import { sql } from "kysely";
import { decode } from "../codec/decode.js";
import { type Turn, TurnSchema, TurnState } from "../contract.js";
import type { Queries } from "./database.js";
import { hasLabels } from "./labels.js";
import { notFound } from "./not-found.js";
import { type Page, type PageQuery, readPage } from "./page.js";
import { prepared } from "./prepared.js";
import { inScope, type Scope } from "./scope.js";
import type { TurnRow } from "./tables.js";

type Row = Pick<TurnRow, "spec" | "status">;

const selectTurn = prepared<{ tenant: string; id: string }, Row>((queries, parameter) =>
  queries
    .selectFrom("turns")
    .select(["spec", "status"])
    .where("id", "=", parameter("id"))
    .where("tenant", "=", parameter("tenant")),
);

export async function getTurn(queries: Queries, tenant: string, id: string): Promise<Turn> {
  const [row] = await selectTurn(queries, { tenant, id });
  if (!row) throw notFound("turn", id);
  return turnFromRow(row);
}

const selectNextQueued = prepared<{ sessionId: string }, Row>((queries, parameter) =>
  queries
    .selectFrom("turns")
    .select(["spec", "status"])
    .where("session_id", "=", parameter("sessionId"))
    .where("state", "=", sql.lit(TurnState.QUEUED))
    .orderBy("queue_order")
    .limit(sql.lit(1)),
);

export async function nextQueuedTurn(queries: Queries, sessionId: string): Promise<Turn | undefined> {
  const [row] = await selectNextQueued(queries, { sessionId });
  return row && turnFromRow(row);
}

/** How many of a tenant's turns are queued, counting no further than `most`. */
export async function countQueued(
  queries: Queries,
  tenant: string,
  most: number,
  scope?: Scope,
): Promise<number> {
  const queued = queries
    .selectFrom("turns")
    .select(sql.lit(1).as("one"))
    .where(inScope(tenant, scope, "session_id"))
    .where("state", "=", sql.lit(TurnState.QUEUED))
    .limit(most);
  const query = queries.selectFrom(queued.as("queued")).select(sql<number>`count(*)`.as("total"));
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
  },
  page: PageQuery<string>,
): Promise<Page<Turn, string>> {
  let query = queries
    .selectFrom("turns")
    .select(["id", "spec", "status"])
    .where(hasLabels(tenant, filter.labels, "id"))
    .where(inScope(tenant, filter.scope, "session_id"))
    .orderBy("id", "desc");
  if (filter.sessionId) query = query.where("session_id", "=", filter.sessionId);
  if (filter.agentId) query = query.where("agent_id", "=", filter.agentId);
  if (filter.states.length > 0) query = query.where("state", "in", [...new Set(filter.states)]);
  if (page.after) query = query.where("id", "<", page.after);
  const bytes = sql<number>`length(spec) + length(status)`;
  return readPage(query, page.size, { bytes, key: (row) => row.id, item: (row) => turnFromRow(row) });
}

function turnFromRow({ spec, status }: Row): Turn {
  // Protobuf reads two messages in a row as one, with the later fields on top.
  return decode(TurnSchema, Buffer.concat([spec, status]));
}
