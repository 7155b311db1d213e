import { z } from "zod";
import type { Current } from "../agent/catalog.js";
import type { AgentService } from "../contract.js";
import { agentNotFound } from "../session/submission.js";
import type { Backend } from "./backend.js";
import { paging } from "./paging.js";
import type { Handlers } from "./route.js";
import { checkName, invalid } from "./validate.js";

export function agentService({ catalog }: Backend): Handlers<typeof AgentService> {
  const describe = ({ id, description, revision, models: [first] }: Current) => {
    const { provider, model } = first ?? {};
    return { id, description, revision, provider, model, isDefault: id === catalog.defaultId };
  };
  return {
    async listAgents(request, { tenant }) {
      const page = paging(tenant, request, z.string());
      const all = [...catalog.current.values()];
      const rest = all.slice(all.findIndex(({ id }) => id === page.after) + 1);
      const next = rest.length > page.size ? rest[page.size - 1]?.id : undefined;
      return { agents: rest.slice(0, page.size).map(describe), nextPageToken: page.tokenFor(next) };
    },

    async getAgent({ agentId }) {
      if (!agentId) throw invalid("agent_id", "is required");
      checkName("agent_id", agentId);
      const agent = catalog.current.get(agentId);
      if (!agent) throw agentNotFound(agentId);
      return { agent: describe(agent) };
    },
  };
}
