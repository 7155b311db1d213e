import { type AgentConfig, serves } from "./agents.js";
import type { ModelConfig } from "./models.js";
import { mayMatchServer, mayOverlap, toolMatcher } from "./tool-pattern.js";

type Path = (string | number)[];
type Mistake = { path: Path; message: string };
type Agents = Record<string, AgentConfig>;

interface Config {
  models: Record<string, ModelConfig>;
  mcpServers: Record<string, unknown>;
  agents: Agents;
  memory: { mem0?: unknown };
  routes: { name?: string; agent: string }[];
  guardrails: { name?: string }[];
}

/** The mistakes that only show between one part of a configuration and another. */
export function* crossCheck(config: Config): Generator<Mistake> {
  for (const [id, agent] of Object.entries(config.agents)) {
    const at = ["agents", id];
    if (agent.a2a) yield* checkRemote(agent, at);
    else if (agent.model !== undefined) yield* refer(config, "models", agent.model, [...at, "model"]);
    else
      yield {
        path: [...at, "model"],
        message: "is required, or a2a for an agent that a peer runs",
      };
    for (const [index, id] of agent.handoffs.entries()) {
      if (!named(config.agents, [id])[0]?.a2a) continue;
      const message = `expected an agent with a model, since a peer would see none of the conversation; delegate to "${id}"`;
      yield { path: [...at, "handoffs", index], message };
    }
    for (const [key, section] of lists) {
      for (const [index, name] of agent[key].entries())
        yield* refer(config, section, name, [...at, key, index]);
    }
    yield* checkMemory(config, agent, at);
    yield* checkPrices(config, agent, [...at, "maxCost"]);
    yield* checkTenants(config.agents, agent, at);
    yield* checkRules(config.agents, agent, [...at, "tools"]);
  }
  for (const [index, { agent }] of config.routes.entries()) {
    yield* refer(config, "agents", agent, ["routes", index, "agent"]);
  }
  for (const section of ["routes", "guardrails"] as const) {
    const names = config[section].map(({ name }) => name);
    for (const [index, name] of names.entries()) {
      if (name === undefined || names.indexOf(name) === index) continue;
      yield { path: [section, index, "name"], message: `expected a name of its own, got "${name}" again` };
    }
  }
}

const needModel = [
  "model",
  "fallbacks",
  "instructions",
  "mcpServers",
  "functions",
  "builtins",
  "skills",
  "memory",
  "planMode",
  "callerTools",
  "delegates",
  "handoffs",
  "maxTokens",
  "maxCost",
] as const;

function checkRemote(agent: AgentConfig, at: Path): Mistake[] {
  const isSet = (value: unknown) => (typeof value === "object" ? Object.keys(value ?? {}).length > 0 : value);
  return needModel
    .filter((key) => isSet(agent[key]))
    .map((key) => ({ path: [...at, key], message: `expected no ${key} on an agent that a peer runs` }));
}

function* checkMemory(config: Config, { memory, builtins }: AgentConfig, at: Path): Generator<Mistake> {
  const index = builtins.findIndex((name) => name === "remember" || name === "forget");
  if (!memory && index >= 0)
    yield { path: [...at, "builtins", index], message: "expected memory: true on an agent with this tool" };
  if (memory?.model !== undefined) yield* refer(config, "models", memory.model, [...at, "memory", "model"]);
  if (memory?.mem0 && !config.memory.mem0)
    yield { path: [...at, "memory", "mem0"], message: "expected a server in the top-level memory.mem0" };
}

const lists = [
  ["fallbacks", "models"],
  ["mcpServers", "mcpServers"],
  ["delegates", "agents"],
  ["handoffs", "agents"],
] as const;

function refer(
  config: Config,
  section: "models" | "mcpServers" | "agents",
  key: string,
  path: Path,
): Mistake[] {
  if (Object.hasOwn(config[section], key)) return [];
  const known = Object.keys(config[section]).join(", ") || "there are none";
  return [{ path, message: `expected a name from ${section} (${known}), got "${key}"` }];
}

/** The models that an agent's turns can come to use, and that would spend nothing as far as a limit could tell. */
export function unpricedModels({ agents, models }: Config, agent: AgentConfig): string[] {
  const used = new Set(
    reach(agents, [agent]).flatMap(({ model, fallbacks }) => (model ? [model, ...fallbacks] : [])),
  );
  return [...used].filter((name) => Object.hasOwn(models, name) && !models[name]?.prices);
}

function checkPrices(config: Config, agent: AgentConfig, path: Path): Mistake[] {
  const unpriced = agent.maxCost === undefined ? [] : unpricedModels(config, agent);
  if (unpriced.length === 0) return [];
  const message = `expected prices on every model that its turns can use; there are none on ${unpriced.join(", ")}`;
  return [{ path, message }];
}

/** Otherwise a tenant would reach an agent that is closed to it by way of one that is open. */
function* checkTenants(agents: Agents, agent: AgentConfig, at: Path): Generator<Mistake> {
  for (const key of ["delegates", "handoffs"] as const) {
    for (const [index, id] of agent[key].entries()) {
      const [other] = named(agents, [id]);
      if (!other?.tenants || agent.tenants?.every((tenant) => serves(other, tenant))) continue;
      yield {
        path: [...at, key, index],
        message: `expected an agent that all this one's tenants may use, and "${id}" is for fewer`,
      };
    }
  }
}

function checkRules(agents: Agents, agent: AgentConfig, path: Path): Mistake[] {
  const governed = [agent, ...descendantsOf(agents, agent)];
  const names = new Set(governed.flatMap((each) => [...Object.keys(each.functions), ...builtinsOf(each)]));
  const declared = new Set(governed.flatMap(({ callerTools = [] }) => callerTools).filter(Boolean));
  const servers = new Set(governed.flatMap(({ mcpServers }) => mcpServers));
  const known = [...names, ...declared, ...[...servers].map((server) => `${server}__<tool>`)];
  const message = `expected a name or glob that matches one of this agent's tools (${known.join(", ") || "it has none"})`;
  return Object.keys(agent.tools)
    .filter((pattern) => pattern && ![...names].some(toolMatcher(pattern)))
    .filter((pattern) => ![...declared].some((allowed) => mayOverlap(pattern, allowed)))
    .filter((pattern) => ![...servers].some((server) => mayMatchServer(pattern, server)))
    .map((pattern) => ({ path: [...path, pattern], message }));
}

/** The patterns of an agent's rules that may be meant for tools other than its own functions and servers'. */
export function rulesForOthers(agents: Agents, agent: AgentConfig): string[] {
  const descendants = descendantsOf(agents, agent);
  const governed = [agent, ...descendants];
  const names = [
    ...governed.flatMap(builtinsOf),
    ...descendants.flatMap((each) => Object.keys(each.functions)),
  ];
  const declared = governed.flatMap(({ callerTools = [] }) => callerTools);
  const servers = descendants
    .flatMap(({ mcpServers }) => mcpServers)
    .filter((name) => !agent.mcpServers.includes(name));
  return Object.keys(agent.tools).filter(
    (pattern) =>
      names.some(toolMatcher(pattern)) ||
      declared.some((allowed) => mayOverlap(pattern, allowed)) ||
      servers.some((server) => mayMatchServer(pattern, server)),
  );
}

const fileTools = ["read_file", "list_files", "search_files", "write_file", "edit_file"];

function builtinsOf({ a2a, builtins, planMode, delegates, handoffs }: AgentConfig): string[] {
  return [
    ...builtins.flatMap((name) => (name === "files" ? fileTools : name)),
    ...(a2a ? ["send_message", "ask_user"] : []),
    ...(planMode ? ["propose_plan"] : []),
    ...(delegates.length > 0 ? ["delegate"] : []),
    ...(handoffs.length > 0 ? ["handoff"] : []),
  ];
}

/** The agents that can run in a child of this agent's turns. */
function descendantsOf(agents: Agents, agent: AgentConfig): AgentConfig[] {
  return reach(agents, named(agents, agent.delegates));
}

/** `from`, and every agent that delegation and handoff can lead to from there. */
function reach(agents: Agents, from: AgentConfig[]): AgentConfig[] {
  const found = new Set(from);
  for (const { delegates, handoffs } of found) {
    for (const next of named(agents, [...delegates, ...handoffs])) found.add(next);
  }
  return [...found];
}

function named(agents: Agents, ids: string[]): AgentConfig[] {
  return ids.flatMap((id) => (Object.hasOwn(agents, id) && agents[id]) || []);
}
