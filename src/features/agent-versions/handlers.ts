import { z } from "zod";
import type { Catalog } from "../../agent/catalog/catalog.js";
import { type Catalogs, markChanged } from "../../agent/catalog/catalogs.js";
import { parseObject } from "../../agent/tools/arguments.js";
import { ConfigError } from "../../base/config-error.js";
import { AgentService, CreateAgentVersionRequestSchema, ErrorReason } from "../../base/contract.js";
import { withinCpu } from "../../base/cpu-limit.js";
import { newId } from "../../base/ids.js";
import { limits, tenantLimits } from "../../base/limits.js";
import { Refusal } from "../../base/refusal.js";
import { clip } from "../../base/text.js";
import { checkBytes, checkId, checkName, invalid } from "../../base/validate.js";
import { mistake, readVersion, source, type VersionConfig } from "../../config/agent-version.js";
import { variablesOf } from "../../config/values/cel.js";
import { entryName } from "../../config/values/formats.js";
import { cachesExpired } from "../../engine/db/brief-cache.js";
import type { Database, Queries } from "../../engine/db/database.js";
import { findRepeat, once } from "../../engine/log/idempotency.js";
import { requestRecord } from "../../engine/log/request-id.js";
import { agentNotFound } from "../../engine/session/commands/submission.js";
import { type Handler, serve } from "../../rpc/handler.js";
import { paging } from "../../rpc/paging.js";
import { describeAgent } from "../../rpc/services/agent-view.js";
import { authorOf } from "../access/authors.js";
import { checkReferences, checkTightens } from "./bounds.js";
import { getVersion, isPublished, listVersions, versionsOf } from "./queries.js";

const access = {
  createAgentVersion: { needs: "administer" },
  getAgentVersion: { needs: "read" },
  listAgentVersions: { needs: "read" },
  publishAgentVersion: { needs: "administer" },
  archiveAgent: { needs: "administer" },
} as const;

/** Resolves to something if the tenant has a skill of that name. */
type SkillFinder = (tenant: string, name: string) => Promise<unknown>;

export function versionHandlers(database: Database, catalogs: Catalogs, findSkill: SkillFinder): Handler[] {
  const { queries } = database;

  /** Refuses a definition that cannot run for the tenant, or that fails `alsoCheck`. */
  async function checkDefinition(
    tenant: string,
    agentId: string,
    json: string,
    alsoCheck?: (catalog: Catalog, agentId: string, version: VersionConfig) => void,
  ): Promise<void> {
    const parsed = parseObject(json, source);
    if ("problem" in parsed)
      throw new Refusal(ErrorReason.INVALID_REQUEST, parsed.problem, { field: source });
    const catalog = await catalogs.of(tenant);
    try {
      // CEL is loaded by its first use, which must not be stopped halfway.
      variablesOf("true");
      const version = withinCpu(tenantLimits.readingMs, () => readVersion(parsed.value));
      if (!version)
        throw new ConfigError(`${source}: takes too long to read; simplify its conditions and schemas`);
      checkReferences(catalog, agentId, version);
      alsoCheck?.(catalog, agentId, version);
      for (const [index, name] of [...new Set(version.skills)].entries())
        if (!(await findSkill(tenant, name)))
          throw mistake(["skills", index], `expected a name that ListSkills gives, got "${name}"`);
    } catch (error) {
      if (!(error instanceof ConfigError)) throw error;
      throw new Refusal(ErrorReason.INVALID_REQUEST, clip(error.message, limits.noteBytes), {
        field: source,
      });
    }
  }

  /** Sets or clears an agent's published version, unless `expected` is given and another is published. */
  async function setPublished(
    tenant: string,
    agentId: string,
    versionId: string,
    expected?: string,
  ): Promise<void> {
    await database.transaction(async ({ queries, nowMs }) => {
      await markChanged(queries, tenant);
      const published = await versionsOf(queries, tenant)
        .select(["id", "agent_id"])
        .where(isPublished)
        .execute();
      const currentId = published.find((row) => row.agent_id === agentId)?.id ?? "";
      if (currentId === versionId) return;
      if (expected !== undefined && expected !== currentId) throw conflict(agentId, currentId);
      if (!currentId && published.length >= tenantLimits.publishedAgents)
        throw tooMany("published agents; archive one first", tenantLimits.publishedAgents);
      const update = (id: string) => queries.updateTable("agent_versions").where("id", "=", id);
      await update(currentId).set({ published: 0 }).execute();
      await update(versionId).set({ published: 1, publish_time: nowMs }).execute();
    });
    await cachesExpired();
  }

  return serve(AgentService, access, {
    async createAgentVersion(request, { tenant, caller }) {
      const { agentId, definitionJson, note, baseVersionId } = request;
      checkAgentId(agentId);
      checkName("note", note, limits.titleCharacters);
      if (!definitionJson.trim()) throw invalid(source, "is required");
      checkBytes(source, definitionJson, tenantLimits.definitionBytes);
      const id = newId();
      const record = requestRecord(CreateAgentVersionRequestSchema, request, id);
      // What a repeat names may have gone since, so it is not checked again.
      const earlier = await findRepeat(queries, tenant, record);
      if (!earlier) await checkDefinition(tenant, agentId, definitionJson, checkTightens);
      if (baseVersionId) await getVersion(queries, tenant, checkVersionId(baseVersionId), agentId);
      const origin = { author: await authorOf(queries, caller), base_version_id: baseVersionId ?? null };
      const repeated = await once(database, tenant, record, async ({ queries, nowMs }) => {
        await checkRoom(queries, tenant);
        const row = { id, tenant, agent_id: agentId, note, definition: definitionJson, create_time: nowMs };
        const state = { credential_id: caller.credentialId, published: 0, publish_time: null };
        await queries
          .insertInto("agent_versions")
          .values({ ...row, ...origin, ...state })
          .execute();
      });
      return { version: await getVersion(queries, tenant, repeated ?? id) };
    },

    async getAgentVersion({ versionId, agentId }, { tenant }) {
      return { version: await getVersion(queries, tenant, checkVersionId(versionId), agentId) };
    },

    async listAgentVersions(request, { tenant }) {
      checkName("agent_id", request.agentId);
      const page = paging(tenant, request, z.uuid());
      const { items, next } = await listVersions(queries, tenant, request, page);
      return { versions: items, nextPageToken: page.tokenFor(next) };
    },

    async publishAgentVersion({ agentId, versionId, expectedVersionId }, { tenant }) {
      checkAgentId(agentId);
      const { definitionJson } = await getVersion(queries, tenant, checkVersionId(versionId), agentId);
      await checkDefinition(tenant, agentId, definitionJson);
      await setPublished(tenant, agentId, versionId, expectedVersionId);
      return { agent: await describeAgent((await catalogs.trying(tenant, versionId)).catalog, agentId) };
    },

    async archiveAgent({ agentId, expectedVersionId }, { tenant }) {
      checkAgentId(agentId);
      const { items } = await listVersions(queries, tenant, { agentId, published: false }, { size: 1 });
      if (items.length === 0) {
        if (!(await catalogs.of(tenant)).agents.has(agentId)) throw agentNotFound(agentId);
        throw invalid("agent_id", "names an agent that only the operator's configuration defines");
      }
      await setPublished(tenant, agentId, "", expectedVersionId || undefined);
      return {};
    },
  });
}

function checkAgentId(agentId: string): void {
  if (!entryName.safeParse(agentId).success)
    throw invalid("agent_id", "must be a letter, then up to 63 letters, digits, _, . or -");
}

function checkVersionId(versionId: string): string {
  if (!versionId) throw invalid("version_id", "is required");
  return checkId("agent_version", versionId, "agent version");
}

async function checkRoom(queries: Queries, tenant: string): Promise<void> {
  const limit = tenantLimits.versions;
  const last = await versionsOf(queries, tenant)
    .select("id")
    .offset(limit - 1)
    .limit(1)
    .executeTakeFirst();
  if (last) throw tooMany("versions", limit);
}

function tooMany(what: string, limit: number): Refusal {
  return new Refusal(ErrorReason.LIMIT_EXCEEDED, `A tenant may have ${limit} ${what}.`, {
    limit: String(limit),
  });
}

function conflict(agentId: string, publishedId: string): Refusal {
  const found = publishedId ? `has the version ${publishedId} published` : "has no published version";
  const message = `The agent ${agentId} ${found}, which is not what expected_version_id says. Read it, and decide again.`;
  return new Refusal(ErrorReason.VERSION_CONFLICT, message, { published_version_id: publishedId });
}
