import { sql } from "kysely";
import type { Queries } from "./database.js";
import type { Tables } from "./tables.js";

/** The latest migration that has been applied, read with no lock. None in a database that Rota has never used. */
export async function schemaVersion(queries: Queries): Promise<Tables["migrations"] | undefined> {
  try {
    return await queries.selectFrom("migrations").selectAll().orderBy("version", "desc").executeTakeFirst();
  } catch (error) {
    const { code, message } = error as { code?: string; message: string };
    if (code === "42P01" || message.startsWith("no such table")) return undefined;
    throw error;
  }
}

/** Why a server could not write to this PostgreSQL, found without writing to it. */
export async function postgresHindrance(queries: Queries, isNew: boolean): Promise<string | undefined> {
  const { readOnly, mayCreate } = await queries
    .selectNoFrom([
      sql<boolean>`current_setting('transaction_read_only') = 'on'`.as("readOnly"),
      sql<boolean | null>`has_schema_privilege(current_schema(), 'create')`.as("mayCreate"),
    ])
    .executeTakeFirstOrThrow();
  if (readOnly) return "The database is read-only. Point --database-url at the primary.";
  return isNew && !mayCreate ? "Its user may not create tables. Grant it CREATE on its schema." : undefined;
}
