import { sql } from "kysely";
import { RetentionClass } from "../contract.js";
import { dropHolds, releaseBlobs } from "./blobs.js";
import type { Queries, Transaction } from "./database.js";
import { idBytes } from "./event-rows.js";
import { deleteSessionMemories } from "./memories.js";
import { removeRecords } from "./records.js";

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
export async function deleteRows(transaction: Transaction, tenant: string, sessionId: string): Promise<void> {
  const { queries } = transaction;
  await releaseBlobs(
    transaction,
    queries.selectFrom("files").select(["sha256", "tenant"]).where("session_id", "=", sessionId),
  );
  await deleteSessionMemories(queries, tenant, sessionId);
  await dropHolds(transaction, sessionId);
  const isDiagnostic = sql<boolean>`session_id = ${sessionId} and retention_class = ${RetentionClass.LOG}`;
  while ((await removeRecords(transaction, isDiagnostic)) > 0);
  for (const table of ["turns", "approvals"] as const) {
    const owners = queries.selectFrom(table).select("id").where("session_id", "=", sessionId);
    await queries.deleteFrom("labels").where("id", "in", owners).execute();
  }
  for (const table of ["turns", "approvals", "files", "checkpoints", "secrets"] as const) {
    await queries.deleteFrom(table).where("session_id", "=", sessionId).execute();
  }
  await queries.deleteFrom("events").where("session_id", "=", idBytes(sessionId)).execute();
  for (const table of ["labels", "sessions"] as const) {
    await queries.deleteFrom(table).where("id", "=", sessionId).execute();
  }
}
