import { create, toBinary } from "@bufbuild/protobuf";
import { z } from "zod";
import type { Catalogs } from "../../agent/catalog/catalogs.js";
import type { Guardrails } from "../../agent/intake/guardrails.js";
import { checkInput, inputToStore } from "../../agent/intake/input.js";
import type { Router } from "../../agent/intake/routing.js";
import { sessionToCreate } from "../../agent/intake/settings.js";
import { AgentSchema, AgentService, NewSessionSchema } from "../../base/contract.js";
import { notFound } from "../../base/not-found.js";
import { checkId, checkLabels, checkName, invalid } from "../../base/validate.js";
import type { Queries } from "../../engine/db/database.js";
import { countThatFits } from "../../engine/db/page.js";
import { getSession } from "../../engine/log/queries/sessions.js";
import { agentNotFound } from "../../engine/session/commands/submission.js";
import { agentsOf } from "../gate/token-agents.js";
import type { Handler } from "../handler.js";
import { serve } from "../handler.js";
import { paging } from "../paging.js";
import { describeAgent, describeInactive, findAgent } from "./agent-view.js";

const access = {
  listAgents: { needs: "read", tokens: "any" },
  getAgent: { needs: "read", tokens: "any" },
  routeAgent: { needs: "read" },
} as const;

interface Dependencies {
  readonly queries: Queries;
  readonly catalogs: Catalogs;
  readonly router: Router;
  readonly guardrails: Guardrails;
}

export function agentHandlers({ queries, catalogs, router, guardrails }: Dependencies): Handler[] {
  return serve(AgentService, access, {
    async listAgents(request, { tenant, caller: { grant } }) {
      const page = paging(tenant, request, z.string());
      const usable = grant && (await agentsOf(queries, router, tenant, grant)).shown;
      const catalog = await catalogs.of(tenant);
      const inactive = request.includeInactive && !grant ? await catalogs.inactiveIds(catalog, tenant) : [];
      const all = [...catalog.agents.keys(), ...inactive].filter((id) => usable?.has(id) ?? true);
      const rest = all.slice(all.indexOf(page.after ?? "") + 1);
      const described = await Promise.all(
        rest
          .slice(0, page.size)
          .map(async (id) =>
            catalog.agents.has(id)
              ? { ...(await describeAgent(catalog, id)), instructions: "" }
              : describeInactive(catalog, id),
          ),
      );
      const agents = described.slice(
        0,
        countThatFits(described.map((agent) => toBinary(AgentSchema, agent).length)),
      );
      return {
        agents,
        nextPageToken: page.tokenFor(agents.length < rest.length ? agents.at(-1)?.id : undefined),
      };
    },

    async getAgent({ agentId, agentVersionId, includeInactive }, { tenant, caller: { grant } }) {
      if (!agentId) throw invalid("agent_id", "is required");
      checkName("agent_id", agentId);
      if (grant && !(await agentsOf(queries, router, tenant, grant)).shown.has(agentId))
        throw agentNotFound(agentId);
      const tried = agentVersionId ? await catalogs.trying(tenant, agentVersionId) : undefined;
      if (tried && tried.agentId !== agentId)
        throw notFound("agent_version", agentVersionId, "agent version");
      const catalog = tried?.catalog ?? (await catalogs.of(tenant));
      const mayBeInactive = includeInactive && !grant && !catalog.agents.has(agentId);
      if (mayBeInactive && (await catalogs.inactiveIds(catalog, tenant)).includes(agentId))
        return { agent: describeInactive(catalog, agentId) };
      return { agent: await describeAgent(catalog, agentId) };
    },

    async routeAgent({ sessionId, newSession, agentId, input, labels }, { tenant }) {
      checkName("agent_id", agentId);
      checkLabels("labels", labels);
      if (sessionId && newSession) throw invalid("new_session", "cannot be given with session_id");
      if (input.length > 0) checkInput(input);
      const session = sessionId
        ? (await getSession(queries, tenant, checkId("session", sessionId))).session
        : await sessionToCreate("new_session.", newSession ?? create(NewSessionSchema));
      const catalog = await catalogs.of(tenant);
      if (newSession?.agentId) findAgent(catalog, newSession.agentId);
      const facts = { tenant, requestedAgentId: agentId, input, labels, session };
      const { routing, rules } = await router.route(facts);
      const { id } = findAgent(catalog, routing.agentId);
      const stored = router.readsText ? (await inputToStore(input)).parts : [];
      const refusal =
        (await router.refusal(facts, id)) ?? (await guardrails.refusalOfFiles(facts, stored, [id]));
      return { routing, rules, refusedBy: refusal?.metadata.guardrail };
    },
  });
}
