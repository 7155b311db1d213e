import { sql } from "kysely";
import { ConfigError } from "../config/config-error.js";
import type { Ddl, Queries } from "./database.js";
import { migrations as shipped } from "./schema.js";

/** Brings the schema up to date in one transaction, so that nodes starting together migrate once. */
export async function migrate(database: { queries: Queries; ddl: Ddl }, migrations = shipped): Promise<void> {
  await database.queries.transaction().execute(async (queries) => {
    await database.ddl.lock(queries);
    await sql`create table if not exists migrations (
      version integer not null primary key, oldest_reader integer not null
    )`.execute(queries);
    const latest = await queries
      .selectFrom("migrations")
      .selectAll()
      .orderBy("version", "desc")
      .executeTakeFirst();
    if (latest && latest.oldest_reader > migrations.length) {
      throw new ConfigError(
        `The database was written by a newer Rota: its schema version ${latest.version} needs code that knows ` +
          `version ${latest.oldest_reader}, and this knows ${migrations.length}. Upgrade Rota.`,
      );
    }
    for (const [index, migration] of migrations.entries()) {
      if (index < (latest?.version ?? 0)) continue;
      for (const statement of migration.statements(database.ddl)) await statement.execute(queries);
      const row = { version: index + 1, oldest_reader: migration.oldestReader };
      await queries.insertInto("migrations").values(row).execute();
    }
  });
}
