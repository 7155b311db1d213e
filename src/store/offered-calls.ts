import type { Queries } from "./database.js";

/** The oldest unclaimed calls to any of these tools, after the call `after`. */
export function offeredCalls(
  queries: Queries,
  tenant: string,
  filter: { toolNames: string[]; sessionId: string; after: string },
  count: number,
): Promise<{ id: string; session_id: string }[]> {
  return queries
    .selectFrom("offered_calls")
    .select(["id", "session_id"])
    .where("tenant", "=", tenant)
    .where("name", "in", filter.toolNames)
    .where("id", ">", filter.after)
    .$if(filter.sessionId !== "", (query) => query.where("session_id", "=", filter.sessionId))
    .orderBy("id")
    .limit(count)
    .execute();
}
