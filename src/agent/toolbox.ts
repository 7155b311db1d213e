import { EventEmitter } from "node:events";
import { digest } from "../digest.js";
import { messageOf } from "../text.js";
import type { Tool, ToolServer } from "../tools/tool.js";
import type { EffectiveRule } from "./policy.js";

export interface Entry {
  readonly tool: Tool;
  readonly rule: EffectiveRule;
  /** An approval or a grant holds for the tool as it was defined then. */
  readonly revision: string;
}

/** An agent's tools at one moment, each with its rule. */
export interface Tools {
  readonly byName: ReadonlyMap<string, Entry>;
  /** What the model is shown: all but the denied. */
  readonly offered: readonly Tool[];
  /** Why each server whose tools are missing could not be reached. */
  readonly unreachable: ReadonlyMap<string, string>;
}

type Listing = readonly Tool[] | string;

/** Gathers an agent's tools from its functions and servers, again only when a server's list changes. */
export class Toolbox extends EventEmitter<{ gathered: [Tools] }> {
  #latest: { listings: Listing[]; tools: Tools } | undefined;

  constructor(
    private readonly functions: readonly Tool[],
    private readonly servers: readonly (readonly [string, ToolServer])[],
    private readonly ruleFor: (tool: Tool) => EffectiveRule,
  ) {
    super();
  }

  async tools(): Promise<Tools> {
    const listings = await Promise.all(this.servers.map(([, server]) => server.list().catch(messageOf)));
    if (!this.#latest?.listings.every((listing, index) => listing === listings[index])) {
      this.#latest = { listings, tools: this.#gather(listings) };
      this.emit("gathered", this.#latest.tools);
    }
    return this.#latest.tools;
  }

  #gather(listings: Listing[]): Tools {
    const all = [...this.functions];
    const unreachable = new Map<string, string>();
    for (const [index, [name]] of this.servers.entries()) {
      const listing = listings[index] ?? [];
      if (typeof listing === "string") unreachable.set(name, listing);
      else all.push(...listing);
    }
    const byName = new Map<string, Entry>();
    for (const tool of all) {
      const revision = digest([tool.name, tool.description, tool.inputSchema]);
      byName.set(tool.name, { tool, rule: this.ruleFor(tool), revision });
    }
    const offered = [...byName.values()].flatMap(({ tool, rule }) => (rule.approval === "deny" ? [] : tool));
    return { byName, offered, unreachable };
  }
}

/** Why a tool that is missing may exist all the same: its server is out of reach. */
export function outageOf(tools: Tools, toolName: string): string | undefined {
  return [...tools.unreachable].find(([server]) => toolName.startsWith(`${server}__`))?.[1];
}
