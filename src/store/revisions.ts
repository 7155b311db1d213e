import type { Queries } from "./database.js";

/** Keeps agents' definitions and steps' toolsets by their digest, for turns that outlive a change of configuration. */
export async function storeRevisions(
  queries: Queries,
  rows: { id: string; definition: string }[],
): Promise<void> {
  const sorted = rows.toSorted((a, b) => (a.id < b.id ? -1 : 1));
  await queries
    .insertInto("revisions")
    .values(sorted)
    .onConflict((conflict) => conflict.column("id").doNothing())
    .execute();
}

export async function readRevision(queries: Queries, id: string): Promise<string> {
  const query = queries.selectFrom("revisions").select("definition").where("id", "=", id);
  return (await query.executeTakeFirstOrThrow()).definition;
}
