import { toJsonString } from "@bufbuild/protobuf";
import { timestampFromMs } from "@bufbuild/protobuf/wkt";
import { z } from "zod";
import type { Catalog } from "../../agent/catalog/catalog.js";
import type { Catalogs } from "../../agent/catalog/catalogs.js";
import {
  CreateKeyRequestSchema,
  CreateTokenRequestSchema,
  KeyRole,
  KeyRoleSchema,
  OperatorService,
  type TokenGrant,
  TokenGrantSchema,
} from "../../base/contract.js";
import { newId } from "../../base/ids.js";
import { limits } from "../../base/limits.js";
import { notFound } from "../../base/not-found.js";
import { checkCount, checkDuration, checkEnum, checkId, checkName, invalid } from "../../base/validate.js";
import { cachesExpired } from "../../engine/db/brief-cache.js";
import type { Database, Queries } from "../../engine/db/database.js";
import { once } from "../../engine/log/idempotency.js";
import { visibleSessions } from "../../engine/log/queries/scope.js";
import { requestRecord } from "../../engine/log/request-id.js";
import { agentNotFound } from "../../engine/session/commands/submission.js";
import type { Call } from "../../rpc/call.js";
import { actorOf, type Caller, checkGroups, checkTenant, demand } from "../../rpc/caller.js";
import { type Handler, serve } from "../../rpc/handler.js";
import { paging } from "../../rpc/paging.js";
import { newSecret } from "./credentials.js";
import { credentialById, keyFromRow, listKeys, revokeCredential, storeCredential } from "./queries.js";

const access = {
  getCaller: { needs: "read", tokens: "any" },
  createKey: { needs: "administer" },
  listKeys: { needs: "administer", rateLimitExempt: "administer" },
  revokeKey: { needs: "administer", rateLimitExempt: "administer" },
  createToken: { needs: "mint" },
  revokeToken: { needs: "mint", rateLimitExempt: "administer" },
} as const;

/** `catalogs` is optional because the command line manages keys without a server. */
export function accessHandlers(database: Database, catalogs?: Catalogs): Handler[] {
  const { queries } = database;
  const revoke = async (id: string) => {
    await database.transaction((transaction) => revokeCredential(transaction, id), "essential");
    await cachesExpired();
  };
  return serve(OperatorService, access, {
    async getCaller(_, { tenant, caller }) {
      const { credentialId, permissions, grant, subject, expireMs } = caller;
      return {
        tenant,
        credentialId,
        canRun: permissions.has("run"),
        canAnswer: permissions.has("answer"),
        canApprove: permissions.has("approve"),
        canOperate: permissions.has("operate"),
        grant,
        actor: actorOf(caller),
        groups: [...((subject ?? grant)?.groups ?? [])],
        issuer: subject?.issuer,
        displayName: subject?.displayName,
        expireTime: expireMs === undefined ? undefined : timestampFromMs(expireMs),
      };
    },

    async createKey(request, call) {
      const { role, name } = request;
      const tenant = checkTenant("tenant", request.tenant || call.tenant);
      if (!role) throw invalid("role", "is required");
      checkEnum("role", KeyRoleSchema, [role]);
      checkName("name", name);
      if (tenant !== call.tenant) demand(call.caller, "operate", "make a key for another tenant", "tenant");
      if (role === KeyRole.OPERATOR) demand(call.caller, "operate", "make an operator's key", "role");
      const { secret, hash } = newSecret("key");
      const row = {
        id: newId(),
        tenant,
        role,
        name,
        hash,
        key_id: null,
        token_grant: null,
        expire_time: null,
      };
      const record = requestRecord(CreateKeyRequestSchema, request, row.id);
      const earlier = await once(database, call.tenant, record, (transaction) =>
        storeCredential(transaction, row),
      );
      await cachesExpired();
      return {
        key: keyFromRow(await manageableCredential(queries, call, "key", earlier ?? row.id)),
        secret: earlier ? "" : secret,
      };
    },

    async listKeys(request, { tenant, caller }) {
      if (request.allTenants) demand(caller, "operate", "list other tenants' keys", "all_tenants");
      const page = paging(tenant, request, z.uuid());
      const filter = {
        tenant: request.allTenants ? undefined : tenant,
        withOperators: caller.permissions.has("operate"),
      };
      const { items, next } = await listKeys(queries, filter, page);
      return { keys: items, nextPageToken: page.tokenFor(next) };
    },

    async revokeKey({ keyId }, call) {
      await revoke((await manageableCredential(queries, call, "key", keyId)).id);
      return { key: keyFromRow(await manageableCredential(queries, call, "key", keyId)) };
    },

    async createToken(request, call) {
      const { tenant, caller } = call;
      const grant = await checkGrant(queries, await catalogs?.of(call.tenant), call, request.grant);
      const lifetimeMs = checkDuration(
        "lifetime",
        request.lifetime,
        [1, limits.tokenMs],
        limits.defaultTokenMs,
      );
      const { secret, hash } = newSecret("token");
      const row = {
        id: newId(),
        tenant,
        role: KeyRole.UNSPECIFIED,
        name: "",
        hash,
        key_id: caller.credentialId,
        token_grant: toJsonString(TokenGrantSchema, grant),
        expire_time: Math.min(Date.now() + lifetimeMs, caller.expireMs ?? Infinity),
      };
      const record = requestRecord(CreateTokenRequestSchema, request, row.id);
      const earlier = await once(database, tenant, record, (transaction) =>
        storeCredential(transaction, row),
      );
      const { id, expire_time } = earlier ? await manageableCredential(queries, call, "token", earlier) : row;
      return { tokenId: id, secret: earlier ? "" : secret, expireTime: timestampFromMs(expire_time ?? 0) };
    },

    async revokeToken({ tokenId }, call) {
      await revoke((await manageableCredential(queries, call, "token", tokenId)).id);
      return {};
    },
  });
}

/** Returns the credential if the caller may manage it, and otherwise throws "not found". */
async function manageableCredential(
  queries: Queries,
  { tenant, caller }: Call,
  kind: "key" | "token",
  id: string,
) {
  // A "not found" error quotes the id, which must not happen to a secret.
  if (id.startsWith("rota_")) throw invalid(`${kind}_id`, "must be the id, and not the secret");
  const row = await credentialById(queries, checkId("credential", id, kind));
  const mayManage =
    caller.permissions.has("operate") || (row?.tenant === tenant && row.role !== KeyRole.OPERATOR);
  if (!row || !mayManage || (row.expire_time === null) !== (kind === "key"))
    throw notFound("credential", id, kind);
  return row;
}

async function checkGrant(
  queries: Queries,
  catalog: Catalog | undefined,
  { tenant, caller }: Call,
  grant: TokenGrant | undefined,
): Promise<TokenGrant> {
  if (!grant || Boolean(grant.userId) === grant.sessionIds.length > 0) {
    throw invalid("grant", "must have either user_id or session_ids");
  }
  checkName("grant.user_id", grant.userId);
  checkCount("grant.session_ids", grant.sessionIds, limits.tokenSessions);
  checkName("grant.actor", grant.actor);
  checkGroups("grant.groups", grant.groups);
  checkCount("grant.agent_ids", grant.agentIds, limits.tokenAgents);
  for (const agentId of grant.agentIds) {
    checkName("grant.agent_ids", agentId);
    if (!catalog?.agents.has(agentId)) throw agentNotFound(agentId);
  }
  if (grant.canDelete && grant.readOnly) throw invalid("grant.can_delete", "cannot be given with read_only");
  // An approver's key cannot mint, so the refusal names the roles that can do both.
  if (grant.canApprove && !caller.permissions.has("approve"))
    demand(caller, "administer", "mint a token that approves", "grant.can_approve");
  const ids = grant.sessionIds.map((id) => checkId("session", id));
  const present = await visibleSessions(queries, tenant, undefined, ids);
  const missing = ids.find((id) => !present.includes(id));
  if (missing) throw notFound("session", missing);
  const showToolPayloads = grant.showToolPayloads || grant.canRunTools;
  return { ...grant, actor: mintedActor(caller, grant), showToolPayloads };
}

/** Returns a new token's actor. Only an admin's JWT may have a token decide under another's name, or with other groups. */
function mintedActor(caller: Caller, { actor, groups }: TokenGrant): string {
  const { subject, permissions } = caller;
  if (!subject || permissions.has("administer")) return actor;
  if (actor && actor !== subject.id)
    demand(caller, "administer", "mint a token for another actor", "grant.actor");
  if (groups.some((group) => !subject.groups.includes(group)))
    demand(caller, "administer", "mint a token with groups that it is not in", "grant.groups");
  return subject.id;
}
