import { create } from "@bufbuild/protobuf";
import { timestampFromMs } from "@bufbuild/protobuf/wkt";
import { sql } from "kysely";
import type { StoredVersion } from "../../agent/catalog/agent.js";
import { type AgentVersion, AgentVersionSchema } from "../../base/contract.js";
import { notFound } from "../../base/not-found.js";
import type { Queries } from "../../engine/db/database.js";
import { type Page, type PageQuery, readPage } from "../../engine/db/page.js";

declare module "../../engine/db/tables.js" {
  interface Tables {
    agent_versions: VersionRow;
  }
}

/** Only `published` and `publish_time` ever change. */
export interface VersionRow {
  id: string;
  tenant: string;
  agent_id: string;
  note: string;
  credential_id: string;
  author: string;
  /** Empty if it was edited from no published version, and null if its request did not say. */
  base_version_id: string | null;
  create_time: number;
  publish_time: number | null;
  /** 1 for at most one version of a tenant's agent. */
  published: number;
  definition: string;
}

const stored = ["id", "agent_id as agentId", "definition as definitionJson"] as const;
const listed = [
  "id",
  "agent_id",
  "note",
  "credential_id",
  "author",
  "base_version_id",
  "create_time",
  "publish_time",
  "published",
] as const;

/** A literal, so that the partial index can be used. */
export const isPublished = sql<boolean>`published = 1`;

export function versionsOf(queries: Queries, tenant: string) {
  return queries.selectFrom("agent_versions").where("tenant", "=", tenant);
}

export function publishedVersions(queries: Queries, tenant: string): Promise<StoredVersion[]> {
  return versionsOf(queries, tenant).select(stored).where(isPublished).execute();
}

export async function versionedAgentIds(queries: Queries, tenant: string): Promise<string[]> {
  const rows = await versionsOf(queries, tenant).select("agent_id").distinct().execute();
  return rows.map((row) => row.agent_id);
}

export function findVersion(
  queries: Queries,
  tenant: string,
  id: string,
): Promise<StoredVersion | undefined> {
  return versionsOf(queries, tenant).select(stored).where("id", "=", id).executeTakeFirst();
}

/** With an `agentId`, another agent's version is not found either. */
export async function getVersion(
  queries: Queries,
  tenant: string,
  id: string,
  agentId = "",
): Promise<AgentVersion> {
  const row = await versionsOf(queries, tenant).selectAll().where("id", "=", id).executeTakeFirst();
  if (!row || (agentId && row.agent_id !== agentId)) throw notFound("agent_version", id, "agent version");
  return versionFromRow(row);
}

export function listVersions(
  queries: Queries,
  tenant: string,
  { agentId, published }: { agentId: string; published: boolean },
  { size, after }: PageQuery<string>,
): Promise<Page<AgentVersion, string>> {
  const query = versionsOf(queries, tenant)
    .select(listed)
    .$if(agentId !== "", (each) => each.where("agent_id", "=", agentId))
    .$if(published, (each) => each.where(isPublished))
    .$if(after !== undefined, (each) => each.where("id", "<", after ?? ""))
    .orderBy("id", "desc");
  return readPage(query, size, { bytes: sql`4 * length(note)`, key: ({ id }) => id, item: versionFromRow });
}

function versionFromRow(
  row: Omit<VersionRow, "tenant" | "definition"> & { definition?: string },
): AgentVersion {
  return create(AgentVersionSchema, {
    id: row.id,
    agentId: row.agent_id,
    definitionJson: row.definition,
    note: row.note,
    credentialId: row.credential_id,
    author: row.author,
    baseVersionId: row.base_version_id ?? undefined,
    createTime: timestampFromMs(row.create_time),
    published: row.published === 1,
    publishTime: row.publish_time === null ? undefined : timestampFromMs(row.publish_time),
  });
}
