import { randomBytes } from "node:crypto";
import type { Queries } from "./database.js";
import type { SecretRow } from "./tables.js";

export function secretsOf(queries: Queries, sessionId: string): Promise<SecretRow[]> {
  return queries.selectFrom("secrets").selectAll().where("session_id", "=", sessionId).execute();
}

/** The key under which every node signs links and makes files' ids. The first to ask chooses it. */
export async function signingKey(queries: Queries): Promise<string> {
  const id = "signing key";
  const row = await queries
    .insertInto("settings")
    .values({ id, value: randomBytes(32).toString("base64") })
    .onConflict((conflict) => conflict.column("id").doUpdateSet({ id }))
    .returning("value")
    .executeTakeFirstOrThrow();
  return row.value;
}
