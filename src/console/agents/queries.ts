import type { AgentVersion } from "rota/client";
import { readPages, useRead } from "../api/calls.js";
import { shortId } from "../ui/format.js";

/** No stream reports a change to an agent, so these reads are polled, and repeated after any change made in this tab. */
const polled = { follows: "agents", refetchInterval: 15_000 };

export const useAllAgents = () =>
  useRead(
    ["all agents"],
    async (rota, call) => {
      const list = (pageToken: string) =>
        rota.agents.listAgents({ includeInactive: true, pageSize: 1000, pageToken }, call);
      return (await readPages(list, (page) => page.agents)).items;
    },
    polled,
  );

/** Reads an agent as it is, or as it would be with a version published. */
export const useAgent = (agentId: string, agentVersionId = "") =>
  useRead(
    ["agent", agentId, agentVersionId],
    (rota, call) => rota.agents.getAgent({ agentId, agentVersionId, includeInactive: true }, call),
    polled,
  );

/** Reads a version with its definition. For an empty id there is no version, which is not an error. */
export const useVersion = (agentId: string, versionId: string) =>
  useRead<{ version?: AgentVersion }>(
    ["agent version", agentId, versionId],
    async (rota, call) => (versionId ? rota.agents.getAgentVersion({ agentId, versionId }, call) : {}),
    polled,
  );

export const versionsPerPage = 50;

export const useVersions = (agentId: string, pageToken = "") =>
  useRead(
    ["agent versions", agentId, pageToken],
    (rota, call) => rota.agents.listAgentVersions({ agentId, pageSize: versionsPerPage, pageToken }, call),
    polled,
  );

export const useRatingTotals = (agentId: string) =>
  useRead(["rating totals", agentId], (rota, call) => rota.turns.getRatingTotals({ agentId }, call), polled);

export const versionName = ({ id, note }: AgentVersion) => note || `Version ${shortId(id)}`;

export const versionPath = ({ agentId, id }: AgentVersion) => `/agents/${agentId}/versions/${id}`;

export const chatPath = (agent: string, version?: string) =>
  `/sessions/new?${new URLSearchParams({ agent, ...(version && { version }) })}`;

/** An agent's id begins with a letter, so this is no agent's address. */
export const newAgentPath = "/agents/_new";
