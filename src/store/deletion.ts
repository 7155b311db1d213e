import type { Queries } from "./database.js";

export async function childIds(queries: Queries, sessionId: string): Promise<string[]> {
  const rows = await queries
    .selectFrom("sessions")
    .select("id")
    .where("parent_id", "=", sessionId)
    .orderBy("id")
    .execute();
  return rows.map(({ id }) => id);
}

/** Removes what is stored under a session. Its request ids stay, so that a late repeat cannot make it again. */
export async function deleteRows(queries: Queries, sessionId: string): Promise<void> {
  for (const table of ["turns", "approvals"] as const) {
    const owners = queries.selectFrom(table).select("id").where("session_id", "=", sessionId);
    await queries.deleteFrom("labels").where("id", "in", owners).execute();
  }
  for (const table of ["turns", "approvals", "events"] as const) {
    await queries.deleteFrom(table).where("session_id", "=", sessionId).execute();
  }
  for (const table of ["labels", "sessions"] as const) {
    await queries.deleteFrom(table).where("id", "=", sessionId).execute();
  }
}
