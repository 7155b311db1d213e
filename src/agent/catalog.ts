import { LRUCache } from "lru-cache";
import type { Logger } from "pino";
import type { Config } from "../config/schema.js";
import { digest } from "../digest.js";
import type { Model } from "../models/model.js";
import { openModel } from "../models/open.js";
import type { Queries } from "../store/database.js";
import { readRevision, storeRevisions } from "../store/revisions.js";
import { functionTool } from "../tools/function-tool.js";
import { openMcpServer } from "../tools/mcp-server.js";
import type { Tool, ToolServer } from "../tools/tool.js";
import { type Definition, define } from "./definition.js";
import { Policy, tightened } from "./policy.js";
import { Toolbox } from "./toolbox.js";

/** An agent ready to run a turn. */
export interface Agent {
  readonly definition: Definition;
  readonly model: ConfiguredModel;
  readonly toolbox: Toolbox;
}

export interface ConfiguredModel {
  readonly client: Model;
  readonly provider: string;
  readonly model: string;
  readonly contextTokens?: number;
}

/** An agent as now configured. */
export interface Current {
  readonly id: string;
  readonly description: string;
  readonly revision: string;
  readonly definition: Definition;
  readonly model: ConfiguredModel;
  readonly functions: readonly Tool[];
}

/** The configured agents with their models and tool servers, and the earlier revisions that turns have pinned. */
export class Catalog {
  /** In the order of the configuration; the first is the default. */
  readonly current = new Map<string, Current>();
  readonly revisions = new Map<string, string>();
  readonly #models = new Map<string, ConfiguredModel>();
  readonly #servers = new Map<string, ToolServer>();
  readonly #pinned = new LRUCache<string, Agent>({ max: 1000 });

  constructor(private readonly queries: Queries) {}

  async load(config: Config, log: Logger): Promise<void> {
    for (const [name, model] of Object.entries(config.models)) {
      const { provider, contextTokens } = model;
      this.#models.set(name, {
        client: await openModel(name, model),
        provider,
        model: model.model,
        contextTokens,
      });
    }
    for (const [name, server] of Object.entries(config.mcpServers)) {
      this.#servers.set(name, openMcpServer(name, server, log));
    }
    for (const [id, agent] of Object.entries(config.agents)) {
      const model = this.#models.get(agent.model);
      if (!model) throw new Error(`The checked configuration has no model ${agent.model}`);
      const definition = define(agent, model);
      const revision = digest(definition);
      const functions = Object.entries(agent.functions).map(([name, each]) => functionTool(name, each));
      this.current.set(id, { id, description: agent.description, revision, definition, model, functions });
      this.revisions.set(id, revision);
      await this.#watchRules(id, revision, log);
    }
    await storeRevisions(
      this.queries,
      [...this.current.values()].map((agent) => ({
        id: agent.revision,
        definition: JSON.stringify(agent.definition),
      })),
    );
  }

  get defaultId(): string {
    return this.current.keys().next().value ?? "";
  }

  /** The agent as a turn pinned it; none if it is no longer configured at all. */
  async agent({
    agentId,
    agentRevision,
  }: {
    agentId: string;
    agentRevision: string;
  }): Promise<Agent | undefined> {
    const current = this.current.get(agentId);
    if (!current) return undefined;
    const key = `${agentId} ${agentRevision}`;
    let agent = this.#pinned.get(key);
    if (!agent) {
      const isCurrent = agentRevision === current.revision;
      const pinned = isCurrent
        ? current.definition
        : JSON.parse(await readRevision(this.queries, agentRevision));
      agent = this.#build(pinned, current);
      this.#pinned.set(key, agent);
    }
    return agent;
  }

  async close(): Promise<void> {
    await Promise.all([...this.#servers.values()].map((server) => server.close()));
  }

  /** Warns of rules that match nothing, as soon as the servers are listed and whenever a list changes. */
  async #watchRules(agentId: string, agentRevision: string, log: Logger): Promise<void> {
    const agent = await this.agent({ agentId, agentRevision });
    if (!agent || agent.definition.rules.length === 0) return;
    const policy = new Policy(agent.definition);
    agent.toolbox.on("gathered", ({ byName, unreachable }) => {
      const tools = [...byName.values()].map(({ tool }) => tool);
      for (const rule of policy.unmatched(tools, [...unreachable.keys()])) {
        log.warn({ agent: agentId, rule }, "A tool rule matches no tool");
      }
    });
    void agent.toolbox.tools();
  }

  /** The pinned definition holds, but for what the operator has since taken away: tools, models, permission. */
  #build(definition: Definition, current: Current): Agent {
    const pinnedPolicy = new Policy(definition);
    const currentPolicy = new Policy(current.definition);
    const servers = [...this.#servers].filter(
      ([name]) => definition.mcpServers.includes(name) && current.definition.mcpServers.includes(name),
    );
    const functions = current.functions.filter(({ name }) => definition.functions.includes(name));
    const toolbox = new Toolbox(functions, servers, (tool) =>
      tightened(pinnedPolicy.ruleFor(tool), currentPolicy.ruleFor(tool)),
    );
    const named = this.#models.get(definition.model.name);
    const model =
      named?.provider === definition.model.provider
        ? { ...named, model: definition.model.model }
        : current.model;
    return { definition, model, toolbox };
  }
}
