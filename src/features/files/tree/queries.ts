/**
 * A session's file tree is stored as rows that say which blob a path held between two sequences. A checkpoint is only
 * a sequence, so it costs only what changed, and it is always complete because its rows commit with it.
 */

import { create } from "@bufbuild/protobuf";
import { timestampFromMs } from "@bufbuild/protobuf/wkt";
import { type Expression, type SqlBool, sql } from "kysely";
import type { Tree } from "../../../agent/session-files.js";
import { type Artifact, ArtifactSchema, RetentionClass } from "../../../base/contract.js";
import type { Queries } from "../../../engine/db/database.js";
import { isUnder } from "../../../engine/db/filters.js";
import { type Page, type PageQuery, readPage } from "../../../engine/db/page.js";
import { type FileChange, foldersOf } from "../../../engine/session/commands/files.js";
import { timeOf } from "../../../engine/session/state/apply.js";
import type { FileRow } from "./tables.js";

/** Past this many changes, reading the whole tree is quicker than a lookup for each path. */
const fewChanges = 16;
const isCurrent = sql<boolean>`to_sequence is null`;

export function versionId({ sessionId, sequence }: Pick<Artifact, "sessionId" | "sequence">): string {
  return `${sessionId}/${sequence}`;
}

export function fileToRow(tenant: string, artifact: Artifact): FileRow {
  const { skill } = artifact;
  return {
    id: versionId(artifact),
    tenant,
    session_id: artifact.sessionId,
    path: artifact.path,
    from_sequence: Number(artifact.sequence),
    artifact_id: artifact.id,
    sha256: artifact.sha256,
    size: Number(artifact.sizeBytes),
    content_type: artifact.contentType,
    executable: artifact.executable ? 1 : 0,
    skill: skill ? JSON.stringify({ name: skill.name, description: skill.description }) : null,
    turn_id: artifact.turnId,
    checkpoint_id: artifact.checkpointId,
    create_time: timeOf(artifact),
    to_sequence: null,
    end_turn_id: null,
    end_time: null,
  };
}

export async function findFile(
  queries: Queries,
  tree: Tree,
  column: "path" | "artifact_id",
  value: string,
): Promise<Artifact | undefined> {
  const row = await versions(queries, tree)
    .where(asOf(tree.through))
    .where(column, "=", value)
    .executeTakeFirst();
  return row && fileFromRow(row);
}

export async function findVersion(queries: Queries, id: string): Promise<[string, Artifact] | undefined> {
  const row = await queries.selectFrom("files").selectAll().where("id", "=", id).executeTakeFirst();
  return row && [row.tenant, fileFromRow(row)];
}

/** Returns every file of a tree, or of one of its folders, sorted by path. */
export async function allFiles(queries: Queries, tree: Tree, folder = ""): Promise<Artifact[]> {
  const query = versions(queries, tree).where(asOf(tree.through)).orderBy("path");
  return (await (folder ? query.where(isUnder("path", folder)) : query).execute()).map(fileFromRow);
}

/** Returns the SKILL.md of each skill that a session has. */
export async function skillFiles(queries: Queries, tree: Tree): Promise<Artifact[]> {
  const query = versions(queries, tree).where(isCurrent).where(sql<boolean>`skill is not null`);
  return (await query.orderBy("path").execute()).map(fileFromRow);
}

export function listFiles(
  queries: Queries,
  tree: Tree & { through: number },
  filter: { turnId: string; folder: string; withReplaced: boolean },
  page: PageQuery<[string, number]>,
): Promise<Page<Artifact, [string, number]>> {
  const { turnId, folder, withReplaced } = filter;
  let query = versions(queries, tree).orderBy("path").orderBy("from_sequence");
  if (withReplaced) {
    query = query
      .where("from_sequence", "<=", tree.through)
      .where(sql<boolean>`(to_sequence is null or to_sequence > ${tree.through} or end_turn_id <> turn_id)`);
  } else {
    query = query.where(asOf(tree.through));
  }
  if (turnId) query = query.where("turn_id", "=", turnId);
  if (folder) query = query.where(isUnder("path", folder));
  if (page.after) query = query.where(sql<boolean>`(path, from_sequence) > (${sql.join(page.after)})`);
  return readPage(query, page.size, {
    bytes: sql<number>`octet_length(path) + octet_length(content_type) + coalesce(octet_length(skill), 0) + 256`,
    key: (row): [string, number] => [row.path, row.from_sequence],
    item: fileFromRow,
  });
}

/** Returns at least the files that these changes would replace or collide with, keyed by path. */
export async function affectedFiles(
  queries: Queries,
  tree: Tree,
  changes: readonly FileChange[],
): Promise<Map<string, Artifact>> {
  const current = versions(queries, tree).where(isCurrent);
  const paths = changes.map(({ path }) => path);
  const lookups =
    changes.length > fewChanges
      ? [current]
      : [
          current.where("path", "in", [...paths, ...paths.flatMap(foldersOf)]),
          // The limit is more files than the other changes could delete, so a collision still shows.
          ...paths.map((path) => current.where(isUnder("path", path)).limit(changes.length)),
        ];
  const found = new Map<string, Artifact>();
  for (const lookup of lookups)
    for (const row of await lookup.execute()) found.set(row.path, fileFromRow(row));
  return found;
}

function versions(queries: Queries, { tenant, sessionId }: Tree) {
  return queries
    .selectFrom("files")
    .selectAll()
    .where("session_id", "=", sessionId)
    .where("tenant", "=", tenant);
}

function asOf(through: number | undefined): Expression<SqlBool> {
  if (through === undefined) return isCurrent;
  return sql`from_sequence <= ${through} and (to_sequence is null or to_sequence > ${through})`;
}

export function fileFromRow(row: FileRow): Artifact {
  return create(ArtifactSchema, {
    id: row.artifact_id,
    sessionId: row.session_id,
    path: row.path,
    sizeBytes: BigInt(row.size),
    sha256: row.sha256,
    contentType: row.content_type,
    turnId: row.turn_id,
    checkpointId: row.checkpoint_id,
    sequence: BigInt(row.from_sequence),
    createTime: timestampFromMs(row.create_time),
    executable: row.executable === 1,
    skill: row.skill === null ? undefined : JSON.parse(row.skill),
    retentionClass: row.to_sequence === null ? RetentionClass.CURRENT_FILE : RetentionClass.SUPERSEDED,
  });
}
