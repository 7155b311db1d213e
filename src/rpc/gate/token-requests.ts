/**
 * Confines a browser's request to what its token grants. Requests name things by the same fields throughout the
 * contract, so the checks go by field and not by RPC, and cover a new RPC as soon as its access rule allows tokens.
 */

import { create, type DescMethod } from "@bufbuild/protobuf";
import { validate } from "uuid";
import type { Router } from "../../agent/intake/routing.js";
import { type NewSession, NewSessionSchema, Role, type TokenGrant } from "../../base/contract.js";
import { digest } from "../../base/digest.js";
import { limits } from "../../base/limits.js";
import { notFound, type Resource } from "../../base/not-found.js";
import { callsOf } from "../../base/parts.js";
import { checkCount, checkLength, checkName, invalid, notPermitted } from "../../base/validate.js";
import type { Queries } from "../../engine/db/database.js";
import { getApproval } from "../../engine/log/queries/approvals.js";
import { visibleSessions } from "../../engine/log/queries/scope.js";
import { getSession } from "../../engine/log/queries/sessions.js";
import { getTurn } from "../../engine/log/queries/turns.js";
import type { Call } from "../call.js";
import { type Caller, demand } from "../caller.js";
import { startsSession } from "./own-sessions.js";
import type { AnyRequest, Fields } from "./token-agents.js";
import { checkAgents } from "./token-agents.js";

/** Refuses what the token may not set or see, and fills in its user. */
export async function confineRequest(
  queries: Queries,
  router: Router,
  call: Call,
  grant: TokenGrant,
  method: DescMethod,
  request: AnyRequest,
): Promise<void> {
  const { contextJson, stateJson, priority, overrides, toolCall, asset } = request;
  refuseAny("", {
    context_json: contextJson,
    state_json: stateJson,
    priority,
    overrides,
    tool_call: toolCall,
    start_time: request.input && request.startTime,
    // It only filters the token's own ratings.
    agent_version_id: method.name !== "ListRatings" && request.agentVersionId,
    asset,
  });
  if (request.tools?.length) demand(call.caller, "runTools", "declare tools", "tools");
  await checkScope(queries, call, grant, request);

  const isNew = startsSession(method, request);
  if ((isNew || request.inNewSession) && !grant.userId)
    throw notPermitted("This token is bound to its sessions, and cannot create another.");
  if (isNew) request.newSession ??= create(NewSessionSchema);
  if (request.newSession) confineNewSession("new_session.", request.newSession, call.caller, grant);
  if (method.name === "CreateSession") confineNewSession("", request, call.caller, grant);
  if (method.name === "UpdateSession") {
    refuseAny("", {
      labels: Object.keys(request.labels ?? {}).length > 0 || request.updateMask?.paths.includes("labels"),
    });
  }
  if (method.name === "ClaimToolCalls" && !request.sessionId)
    throw invalid("session_id", "is required with a token");
  if (method.name === "DeleteSession" && !grant.userId && !grant.canDelete)
    throw notPermitted("This token is bound to its sessions, and needs can_delete to delete one.");
  await checkAgents(queries, router, call.tenant, grant, method, request);
  // The handler sets the actor. Overwrite the page's value, so that it cannot make a retry look like a new request.
  if (method.name === "ResolveApproval") request.actor = grant.actor || grant.userId;
  if (request.requestId) {
    // Scope the idempotency key, or one user could repeat another's request and be given its resource.
    checkLength("request_id", request.requestId, limits.requestIdCharacters);
    request.requestId = digest([grant.userId, grant.sessionIds.toSorted(), request.requestId]);
  }
}

/** Throws NOT_FOUND for an id outside the token's scope, exactly as if it did not exist. */
async function checkScope(
  queries: Queries,
  { tenant }: Call,
  grant: TokenGrant,
  request: AnyRequest,
): Promise<void> {
  const check = async (
    resource: Resource,
    id: string | undefined,
    sessionOf: (id: string) => Promise<string>,
  ) => {
    if (!id) return;
    const visible = validate(id) ? await visibleSessions(queries, tenant, grant, [await sessionOf(id)]) : [];
    if (visible.length === 0) throw notFound(resource, id);
  };
  const { key } = request;
  await check("session", key?.case === "sessionId" ? key.value : request.sessionId, async (id) => id);
  checkCount("leave_session_ids", request.leaveSessionIds ?? [], limits.leftSessions);
  for (const id of request.leaveSessionIds ?? []) await check("session", id, async () => id);
  for (const turnId of [request.turnId, request.replaceTurnId]) {
    await check("turn", turnId, async (id) => (await getTurn(queries, tenant, id)).sessionId);
  }
  const approvalSession = async (id: string) => (await getApproval(queries, tenant, id)).sessionId;
  await check("approval", request.approvalId, approvalSession);

  if (key?.case !== "externalId") return;
  const { value = "" } = key;
  checkName("external_id", value);
  const { session } = await getSession(queries, tenant, value, "external_id");
  if ((await visibleSessions(queries, tenant, grant, [session.id])).length === 0)
    throw notFound("session", value);
}

function confineNewSession(
  prefix: string,
  session: Fields<NewSession>,
  caller: Caller,
  { userId }: TokenGrant,
): void {
  const { projectId, externalId, config, tools = [], history = [] } = session;
  const otherUser = session.userId && session.userId !== userId;
  refuseAny(prefix, { user_id: otherUser, project_id: projectId, external_id: externalId, config });
  if (tools.length > 0) demand(caller, "runTools", "declare tools", `${prefix}tools`);
  // A model takes a result as a fact, such as that a refund was approved.
  if (history.some(({ role, parts }) => role === Role.TOOL || callsOf(parts).length > 0))
    throw notPermitted(
      "A token may not import tool calls or results. Its backend can, with a key.",
      `${prefix}history`,
    );
  session.userId = userId;
}

export function refuseAny(prefix: string, fields: Record<string, unknown>): void {
  const field = Object.keys(fields).find((name) => fields[name]);
  if (field)
    throw notPermitted(`A token may not set ${prefix}${field}. Its backend can, with a key.`, prefix + field);
}
