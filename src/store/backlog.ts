import { sql } from "kysely";
import { ApprovalState, TurnState } from "../contract.js";
import type { Queries } from "./database.js";

/** What waits across the cluster, for all tenants. */
export interface Backlog {
  readonly queuedTurns: number;
  /** The queued turns that lack only a slot, and not the end of their session's active turn. */
  readonly readyTurns: number;
  /** Since when the session that has waited longest for a slot has had no event. */
  readonly oldestReadyMs: number | null;
  readonly pendingApprovals: number;
}

/** Each part reads an index by state, so the cost follows the backlog and not the history. */
export function readBacklog(queries: Queries): Promise<Backlog> {
  const count = sql<number>`count(*)`;
  const queued = queries.selectFrom("turns").where("state", "=", sql.lit(TurnState.QUEUED));
  const pending = queries.selectFrom("approvals").where("state", "=", sql.lit(ApprovalState.PENDING));
  return queries
    .selectFrom("runnable")
    .where("ready", "=", sql.lit(1))
    .select([
      count.as("readyTurns"),
      sql<number | null>`min((select update_time from sessions where sessions.id = runnable.id))`.as(
        "oldestReadyMs",
      ),
      sql<number>`${queued.select(count.as("total"))}`.as("queuedTurns"),
      sql<number>`${pending.select(count.as("total"))}`.as("pendingApprovals"),
    ])
    .executeTakeFirstOrThrow();
}
