import { sql } from "kysely";
import { decode } from "../codec/decode.js";
import { make, timestampAt } from "../codec/make.js";
import { type Session, SessionSchema } from "../contract.js";
import type { Queries } from "./database.js";
import type { Overview } from "./heads.js";
import { hasLabels } from "./labels.js";
import { notFound } from "./not-found.js";
import { type Page, type PageQuery, readPage } from "./page.js";
import { inScope, type Scope } from "./scope.js";
import type { SessionRow } from "./tables.js";

const columns = [
  "id",
  "agent_id",
  "user_id",
  "project_id",
  "external_id",
  "entry_agent_id",
  "spec",
  "state_json",
  "overview",
  "title",
  "labels",
  "create_time",
  "update_time",
  "last_sequence",
  "resume_sequence",
  "active_turn_id",
] as const;

type Row = Pick<SessionRow, (typeof columns)[number]>;

export async function getSession(
  queries: Queries,
  tenant: string,
  value: string,
  by: "id" | "external_id" = "id",
): Promise<{ session: Session; resumeSequence: number }> {
  const row = await queries
    .selectFrom("sessions")
    .select(columns)
    .where("tenant", "=", tenant)
    .where(by, "=", value)
    .executeTakeFirst();
  if (!row) throw notFound("session", value);
  return { session: sessionFromRow(row), resumeSequence: row.resume_sequence };
}

export function listSessions(
  queries: Queries,
  tenant: string,
  filter: {
    agentId: string;
    userId: string;
    parentSessionId: string;
    labels: Record<string, string>;
    scope?: Scope;
  },
  page: PageQuery<string>,
): Promise<Page<Session, string>> {
  let query = queries
    .selectFrom("sessions")
    .select(columns)
    .where(hasLabels(tenant, filter.labels, "id"))
    .where(inScope(tenant, filter.scope, "id"))
    .orderBy("id", "desc");
  if (filter.agentId) query = query.where("agent_id", "=", filter.agentId);
  // The second condition is what lets a planner use the partial index.
  if (filter.userId) query = query.where("user_id", "=", filter.userId).where(sql<boolean>`user_id <> ''`);
  if (filter.parentSessionId) query = query.where("parent_id", "=", filter.parentSessionId);
  if (page.after) query = query.where("id", "<", page.after);
  const bytes = sql<number>`octet_length(title) + octet_length(labels) + octet_length(user_id)
    + length(spec) + octet_length(state_json) + octet_length(overview) + octet_length(project_id) + coalesce(octet_length(external_id), 0)`;
  return readPage(query, page.size, { bytes, key: (row) => row.id, item: sessionFromRow });
}

/** The newest sequence of each of these sessions. */
export function lastSequences(
  queries: Queries,
  ids: string[],
): Promise<{ id: string; last_sequence: number }[]> {
  return queries.selectFrom("sessions").select(["id", "last_sequence"]).where("id", "in", ids).execute();
}

/** The sessions that changed in the period `since` or later; with none, in the latest two. */
export function activeSessions(queries: Queries, tenant: string, since: number | undefined) {
  const own = queries.selectFrom("sessions").where("tenant", "=", tenant);
  const latest = own.select(sql<number>`max(update_period) - 1`.as("period"));
  return own
    .select(["id", "last_sequence", "update_period"])
    .where("update_period", ">=", since ?? latest)
    .execute();
}

function sessionFromRow(row: Row): Session {
  const { tools, origin, config } = decode(SessionSchema, row.spec);
  const overview: Overview = JSON.parse(row.overview);
  return make(SessionSchema, {
    tools,
    origin,
    config,
    entryAgentId: row.entry_agent_id,
    stateJson: row.state_json,
    lastMessagePreview: overview.preview,
    turnCount: overview.turns,
    messageCount: overview.messages,
    pendingApprovalCount: overview.pending,
    id: row.id,
    agentId: row.agent_id,
    title: row.title,
    labels: JSON.parse(row.labels),
    userId: row.user_id,
    projectId: row.project_id,
    externalId: row.external_id ?? "",
    activeTurnId: row.active_turn_id,
    lastSequence: BigInt(row.last_sequence),
    createTime: timestampAt(row.create_time),
    updateTime: timestampAt(row.update_time),
  });
}
