/**
 * Explains why a tenant's version cannot run, or runs without something that it names. A message quotes only names that
 * the version itself gives, because a tenant must not learn of what the operator has closed to it.
 */

import { Policy } from "../tools/policy.js";
import type { ToolFacts } from "../tools/tool.js";
import type { ConfiguredAgent, StoredVersion } from "./agent.js";
import type { Catalog } from "./catalog.js";
import { parseVersion } from "./resolve.js";

const taken = "which the operator has removed or closed to this tenant";

export function versionIn({ own }: Catalog, agentId: string): StoredVersion | undefined {
  return own.versions.find((version) => version.agentId === agentId);
}

/** Says why an agent that has versions is not among the catalog's agents. */
export function whyInactive(catalog: Catalog, agentId: string): string {
  const stored = versionIn(catalog, agentId);
  if (!stored) return "None of its versions is published.";
  const version = parseVersion(stored);
  if (!version) return "This server cannot read its version, which a later release may have saved.";
  const cause = version.model
    ? `Its version names the model "${version.model}", ${taken}.`
    : "Its version names no model, and the operator's configuration no longer gives it one that this tenant may use.";
  return `${cause} Publish a version with a model that is available.`;
}

/** Returns a sentence for each thing that an agent's version names to no effect. */
export function warningsOf(
  catalog: Catalog,
  { id, definition }: ConfiguredAgent,
  tools: readonly ToolFacts[],
  unreachableServers: readonly string[],
): string[] {
  const stored = versionIn(catalog, id);
  const version = stored && parseVersion(stored);
  if (!version) return [];
  const without = (
    what: string,
    names: readonly string[] | undefined,
    has: Pick<Set<string>, "has">,
    why = taken,
  ) =>
    (names ?? [])
      .filter((name) => !has.has(name))
      .map((name) => `It runs without the ${what} "${name}", ${why}.`);
  const others = [...new Set([...(version.delegates ?? []), ...(version.handoffs ?? [])])];
  // A rule for another server's tool may be meant for a child, and a glob for tools to come.
  const misspelt = new Policy({ rules: Object.entries(version.tools ?? {}) })
    .unmatched(tools, unreachableServers)
    .filter(
      (name) =>
        /^[\w-]+$/.test(name) && definition.mcpServers.some((server) => name.startsWith(`${server}__`)),
    );
  return [
    ...without("MCP server", version.mcpServers, catalog.servers),
    ...without("fallback model", version.fallbacks, catalog.models),
    ...without("memory model", version.memory?.model ? [version.memory.model] : [], catalog.models),
    ...without("tool", version.builtins, new Set(definition.builtins)),
    ...without("agent", others, catalog.agents, "which is gone or cannot run"),
    ...misspelt.map((name) => `Its rule for "${name}" does nothing, because the server lists no such tool.`),
  ];
}
