import { sql } from "kysely";
import { decode } from "../codec/decode.js";
import { type Approval, ApprovalSchema, type ApprovalState } from "../contract.js";
import type { Queries } from "./database.js";
import { ancestorLabel, hasLabels } from "./labels.js";
import { notFound } from "./not-found.js";
import { type Page, type PageQuery, readPage } from "./page.js";
import { inScope, type Scope } from "./scope.js";

export async function getApproval(queries: Queries, tenant: string, id: string): Promise<Approval> {
  const row = await queries
    .selectFrom("approvals")
    .select("body")
    .where("id", "=", id)
    .where("tenant", "=", tenant)
    .executeTakeFirst();
  if (!row) throw notFound("approval", id);
  return decode(ApprovalSchema, row.body);
}

export function listApprovals(
  queries: Queries,
  tenant: string,
  filter: {
    sessionId: string;
    turnId: string;
    states: ApprovalState[];
    labels: Record<string, string>;
    scope?: Scope;
  },
  page: PageQuery<string>,
): Promise<Page<Approval, string>> {
  let query = queries
    .selectFrom("approvals")
    .select(["id", "body"])
    .where(hasLabels(tenant, filter.labels, "turn_id", "session_id"))
    .where(inScope(tenant, filter.scope, "session_id"))
    .orderBy("id");
  if (filter.sessionId) query = query.where("id", "in", under(tenant, "session_id", filter.sessionId));
  if (filter.turnId) query = query.where("id", "in", under(tenant, "turn_id", filter.turnId));
  if (filter.states.length > 0) {
    // Literals, so that a planner can see that the partial index of pending approvals applies.
    const states = [...new Set(filter.states)].map((state) => sql`state = ${sql.lit(state)}`);
    query = query.where(sql<boolean>`(${sql.join(states, sql` or `)})`);
  }
  if (page.after) query = query.where("id", ">", page.after);
  return readPage(query, page.size, {
    bytes: sql<number>`length(body)`,
    key: (row) => row.id,
    item: (row) => decode(ApprovalSchema, row.body),
  });
}

/** The ids of a session's or turn's own approvals, and of its descendants'. */
function under(tenant: string, column: "session_id" | "turn_id", id: string) {
  const own = column === "session_id" ? sql`${id}` : sql`(select session_id from turns where id = ${id})`;
  return sql<string>`(select id from approvals where session_id = ${own} and ${sql.ref(column)} = ${id}
    union all select id from labels where tenant = ${tenant} and label = ${ancestorLabel(id)})`;
}
