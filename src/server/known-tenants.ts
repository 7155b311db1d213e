/** A tenant has no row of its own, so the known ones are gathered from the indexes of what they own. */
import { sql } from "kysely";
import type { Database } from "../engine/db/database.js";
import type { KnownTenants } from "../features/usage/tenant-handlers.js";

/** Each table has an index that begins with the tenant, for the rows that pass the condition. */
const owned = [
  sql`sessions where true`,
  sql`credentials where expire_time is null`,
  sql`schedules where true`,
  sql`agent_versions where true`,
];

/** `configured` gives the tenants that the configuration now names. */
export function knownTenants({ queries, ddl }: Database, configured: () => string[]): KnownTenants {
  const named = () => ["default", ...configured()];
  // In PostgreSQL the caps are keyed in byte order, and the other tables sort in the database's collation.
  const capped = ddl.shared ? sql`tenant collate "default"` : sql`tenant`;
  const elementsOf = (json: string) =>
    ddl.shared
      ? sql`json_array_elements_text(cast(cast(${json} as text) as json)) as listed (value)`
      : sql`json_each(${json})`;

  return {
    async has(name) {
      if (named().includes(name)) return true;
      const lookUps = [...owned, sql`spending_caps where true`].map(
        (rows) => sql`exists (select 1 from ${rows} and tenant = ${name})`,
      );
      const { rows } = await sql`select 1 where ${sql.join(lookUps, sql` or `)}`.execute(queries);
      return rows.length > 0;
    },

    async list(after, most) {
      // Each walk steps from one tenant to the next in an index, so that it reads one row for each.
      const walks = owned.map(
        (rows) => sql`select name from (
          with recursive walk (name, place) as (
            select (select min(tenant) from ${rows} and tenant > ${after}), 1
            union all
            select (select min(tenant) from ${rows} and tenant > walk.name), place + 1
            from walk where walk.name is not null and place < ${most}
          ) select name from walk
        ) as walked`,
      );
      const { rows } = await sql<{ name: string }>`select name from (
          ${sql.join(walks, sql` union `)}
          union select ${capped} from spending_caps
          union select value from ${elementsOf(JSON.stringify(named()))}
        ) as names where name > ${after} order by name limit ${most}`.execute(queries);
      return rows.map(({ name }) => name);
    },
  };
}
