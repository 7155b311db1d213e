import type { AgentConfig } from "../config/agents.js";

export type ApprovalRule = NonNullable<AgentConfig["approval"]>;
export type ToolRule = AgentConfig["tools"][string];

/**
 * The part of an agent's configuration that a turn keeps to, stored once under its digest. It names models
 * and servers, and holds nothing of how to reach them, so it has no secret.
 */
export interface Definition {
  readonly instructions: string;
  readonly model: { readonly name: string; readonly provider: string; readonly model: string };
  readonly mcpServers: readonly string[];
  readonly functions: readonly string[];
  readonly approval?: ApprovalRule;
  /** Patterns and their rules, in the order of the configuration. */
  readonly rules: readonly (readonly [string, ToolRule])[];
  readonly maxSteps: number;
  readonly onUnknownOutcome: AgentConfig["onUnknownOutcome"];
}

export function define(
  agent: AgentConfig,
  { provider, model }: { provider: string; model: string },
): Definition {
  return {
    instructions: agent.instructions,
    model: { name: agent.model, provider, model },
    mcpServers: agent.mcpServers,
    functions: Object.keys(agent.functions),
    approval: agent.approval,
    rules: Object.entries(agent.tools),
    maxSteps: agent.maxSteps,
    onUnknownOutcome: agent.onUnknownOutcome,
  };
}
