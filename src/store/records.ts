import { create } from "@bufbuild/protobuf";
import { timestampFromMs } from "@bufbuild/protobuf/wkt";
import { type Expression, type SqlBool, sql } from "kysely";
import { type InternalRecord, InternalRecordSchema, type RecordKind } from "../contract.js";
import type { Queries, Transaction } from "./database.js";
import { discard } from "./garbage.js";
import { notFound } from "./not-found.js";
import { type Page, type PageQuery, readPage } from "./page.js";
import type { RecordRow } from "./tables.js";

const recordsPerStatement = 500;

export async function getRecord(queries: Queries, tenant: string, id: string): Promise<RecordRow> {
  const query = queries.selectFrom("records").selectAll().where("id", "=", id).where("tenant", "=", tenant);
  const row = await query.executeTakeFirst();
  if (!row) throw notFound("record", id);
  return row;
}

export function listRecords(
  queries: Queries,
  tenant: string,
  filter: { sessionId: string; kind: RecordKind },
  page: PageQuery<string>,
): Promise<Page<InternalRecord, string>> {
  let query = queries.selectFrom("records").selectAll().where("tenant", "=", tenant).orderBy("id", "desc");
  if (filter.sessionId) query = query.where("session_id", "=", filter.sessionId);
  if (filter.kind) query = query.where("kind", "=", filter.kind);
  if (page.after) query = query.where("id", "<", page.after);
  return readPage(query, page.size, { bytes: sql.lit(256), key: (row) => row.id, item: recordFromRow });
}

/** Removes some of the records that match, leaves their objects to the sweeper, and says how many. */
export async function removeRecords(
  { queries, nowMs }: Transaction,
  match: Expression<SqlBool>,
): Promise<number> {
  const some = queries.selectFrom("records").select("id").where(match).limit(recordsPerStatement);
  const removed = await queries
    .deleteFrom("records")
    .where("id", "in", some)
    .returning("object_key")
    .execute();
  await discard(
    queries,
    removed.map(({ object_key }) => object_key),
    nowMs,
  );
  return removed.length;
}

export function recordFromRow(row: RecordRow): InternalRecord {
  return create(InternalRecordSchema, {
    id: row.id,
    kind: row.kind,
    tenant: row.tenant,
    sessionId: row.session_id,
    sizeBytes: BigInt(row.size),
    contentType: row.content_type,
    retentionClass: row.retention_class,
    createTime: timestampFromMs(row.create_time),
  });
}
