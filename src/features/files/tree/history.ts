/** Reads what has happened to a session's files, from the rows of their versions. */

import { create } from "@bufbuild/protobuf";
import { timestampFromMs } from "@bufbuild/protobuf/wkt";
import { sql } from "kysely";
import { decode } from "../../../base/codec/decode.js";
import {
  type ArtifactVersion,
  ArtifactVersionSchema,
  type Checkpoint,
  EventSchema,
} from "../../../base/contract.js";
import type { Queries } from "../../../engine/db/database.js";
import { type Page, type PageQuery, readPage } from "../../../engine/db/page.js";
import { idBytes } from "../../../engine/log/queries/event-rows.js";
import { fileFromRow, versionId } from "./queries.js";

/** A checkpoint's event directly follows those of its changes. These are the distances to its last three. */
const lastChanges = [3n, 2n, 1n];

const readableCheckpoint = sql<string | null>`(select id from checkpoints
  where session_id = files.session_id and through_sequence > files.from_sequence and expired = 0
    and through_sequence < coalesce(files.to_sequence, ${sql.lit(Number.MAX_SAFE_INTEGER)})
  order by through_sequence limit 1)`;

/** The sequence of the path's next version. It is the one that ended this version, unless the file was removed. */
const nextSequence = sql<number | null>`(select min(from_sequence) from files as later
  where later.session_id = files.session_id and later.path = files.path and later.from_sequence > files.from_sequence)`;

const eventAt = (sessionId: string, column: "from_sequence" | "to_sequence") =>
  sql<Uint8Array | null>`(select body from events where session_id = ${idBytes(sessionId)} and sequence = ${sql.ref(`files.${column}`)})`;

function authorIn(event: Uint8Array | null): string {
  const change = event && decode(EventSchema, event).payload.value;
  return change && "author" in change ? change.author : "";
}

export function listVersions(
  queries: Queries,
  sessionId: string,
  path: string,
  page: PageQuery<number>,
): Promise<Page<ArtifactVersion, number>> {
  let query = queries
    .selectFrom("files")
    .selectAll()
    .select([readableCheckpoint.as("readable_id"), nextSequence.as("next_sequence")])
    .select([
      eventAt(sessionId, "from_sequence").as("written"),
      eventAt(sessionId, "to_sequence").as("ended"),
    ])
    .where("session_id", "=", sessionId)
    .where("path", "=", path)
    .orderBy("from_sequence", "desc");
  if (page.after !== undefined) query = query.where("from_sequence", "<", page.after);
  return readPage(query, page.size, {
    bytes: sql<number>`octet_length(path) + octet_length(content_type) + coalesce(octet_length(skill), 0) + 640`,
    key: (row) => row.from_sequence,
    item: (row) =>
      create(ArtifactVersionSchema, {
        artifact: fileFromRow(row),
        checkpointId: row.readable_id ?? "",
        author: authorIn(row.written),
        ...(row.end_time !== null && row.next_sequence !== row.to_sequence
          ? {
              deleteTime: timestampFromMs(row.end_time),
              deleteTurnId: row.end_turn_id ?? "",
              deleteAuthor: authorIn(row.ended),
            }
          : {}),
      }),
  });
}

/** Sets each checkpoint's `written_paths`. It reads by primary key, so the cost does not grow with the tree. */
export async function addWrittenPaths(queries: Queries, checkpoints: readonly Checkpoint[]): Promise<void> {
  const ids = checkpoints.flatMap(({ sessionId, throughSequence }) =>
    lastChanges.map((distance) => versionId({ sessionId, sequence: throughSequence - distance })),
  );
  if (ids.length === 0) return;
  const query = queries.selectFrom("files").select(["checkpoint_id", "path", "from_sequence"]);
  const rows = await query.where("id", "in", ids).execute();
  const byId = new Map(checkpoints.map((checkpoint) => [checkpoint.id, checkpoint]));
  for (const { checkpoint_id, path } of rows.sort((a, b) => a.from_sequence - b.from_sequence))
    byId.get(checkpoint_id)?.writtenPaths.push(path);
}
