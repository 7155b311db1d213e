import { sql } from "kysely";
import type { Database, Queries } from "./database.js";
import { inSpace, isCurrent, memoryColumns, type Space, type StoredMemory } from "./memories.js";

/** For each lookup, up to `limit` of the memories that have a term from each of its lists. One round trip. */
export async function lookUp(
  { queries, search }: Database,
  lookups: readonly (readonly (readonly string[])[])[],
  limit: number,
): Promise<number[][]> {
  const found: number[][] = lookups.map(() => []);
  if (lookups.length === 0) return found;
  const selects = lookups.map(
    (allOf, index) => sql`select ${sql.lit(index)} as lookup, string_agg(cast(serial as text), ',') as serials
      from (${search.matching(allOf, limit)}) as found`,
  );
  const { rows } = await sql<{
    lookup: number;
    serials: string | null;
  }>`${sql.join(selects, sql` union all `)}`.execute(queries);
  for (const { lookup, serials } of rows) found[lookup] = JSON.parse(`[${serials ?? ""}]`);
  return found;
}

export type Found = StoredMemory & { serial: number; terms: string; hash: string };

/** Those of these memories that are current and in one of the spaces. */
export async function loadFound(
  queries: Queries,
  spaces: readonly Space[],
  serials: readonly number[],
): Promise<Found[]> {
  if (serials.length === 0) return [];
  const rows = await queries
    .selectFrom("memories")
    .select([...memoryColumns, "serial", "terms", "hash"])
    .where("serial", "in", serials)
    .execute();
  const nowMs = Date.now();
  const isWanted = (row: Found) =>
    spaces.some(
      ({ tenant, scope, scopeId }) =>
        row.tenant === tenant && row.scope === scope && row.scope_id === scopeId,
    );
  return rows.filter((row) => row.terms !== "" && (row.expire_time ?? Infinity) > nowMs && isWanted(row));
}

/** The nearest of a space's `among` newest embeddings, by an exact scan. */
export async function nearest(
  { queries, search }: Database,
  space: Space,
  { model, values }: { model: string; values: readonly number[] },
  { among, limit }: { among: number; limit: number },
): Promise<{ serial: number; distance: number | null }[]> {
  const newest = queries
    .selectFrom("memories")
    .select(["serial", search.distanceTo(values).as("distance")])
    .where(inSpace(space))
    .where(isCurrent(Date.now()))
    .where("embedded_by", "=", model)
    .orderBy("id", "desc")
    .limit(among);
  return queries.selectFrom(newest.as("newest")).selectAll().orderBy("distance").limit(limit).execute();
}
