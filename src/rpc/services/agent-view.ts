import { create } from "@bufbuild/protobuf";
import { durationFromMs } from "@bufbuild/protobuf/wkt";
import type { ConfiguredAgent } from "../../agent/catalog/agent.js";
import { steersLoop } from "../../agent/catalog/builtins.js";
import type { Catalog } from "../../agent/catalog/catalog.js";
import { versionIn, warningsOf, whyInactive } from "../../agent/catalog/shortfalls.js";
import { operatorRulesOf } from "../../agent/tools/layered-policy.js";
import type { EffectiveRule } from "../../agent/tools/policy.js";
import { type Entry, shownTool } from "../../agent/tools/toolbox.js";
import {
  type Agent,
  AgentSchema,
  type AgentTool,
  AgentToolSchema,
  ApprovalRule,
} from "../../base/contract.js";
import { limits } from "../../base/limits.js";
import { clip } from "../../base/text.js";
import { agentNotFound } from "../../engine/session/commands/submission.js";
import { toLimits } from "../../engine/session/state/budget.js";

/** This leaves room for the tools' schemas in the 4 MiB that a gRPC client reads by default. */
const shownInstructionBytes = 1024 * 1024;

const approvalRules = { never: ApprovalRule.NEVER, required: ApprovalRule.REQUIRED, deny: ApprovalRule.DENY };

export function findAgent(catalog: Catalog, agentId: string): ConfiguredAgent {
  const agent = catalog.agents.get(agentId);
  if (!agent) throw agentNotFound(agentId);
  return agent;
}

/** Returns the little that can be said of an agent that has versions and cannot take turns. */
export function describeInactive(catalog: Catalog, id: string): Agent {
  return create(AgentSchema, {
    id,
    configured: Object.hasOwn(catalog.view.agents, id),
    versionId: versionIn(catalog, id)?.id,
    inactiveReason: whyInactive(catalog, id),
  });
}

/** Returns an agent as clients see it, with its tools as its servers last listed them. */
export async function describeAgent(catalog: Catalog, agentId: string): Promise<Agent> {
  const current = findAgent(catalog, agentId);
  const { id, description, revision, definition, models } = current;
  const agent = await catalog.agent({ agentId: id, agentRevision: revision });
  const tools = await agent?.toolbox.tools();
  const entries = [...(tools?.byName.values() ?? [])];
  const unreachableServers = [...(tools?.unreachable.keys() ?? [])];
  const operatorRuleFor = operatorRulesOf(definition);
  return create(AgentSchema, {
    id,
    description,
    revision,
    isDefault: id === catalog.defaultAgentId,
    versionId: current.versionId,
    provider: definition.remote ? "a2a" : models[0]?.provider,
    model: models[0]?.model,
    modelNames: models.map(({ name }) => name),
    tools: withinLimit(entries.map((entry) => describeTool(entry, operatorRuleFor(entry.tool)))),
    unreachableServers,
    instructions: clip(definition.instructions, shownInstructionBytes),
    configured: Object.hasOwn(catalog.view.agents, id),
    planMode: definition.planMode,
    warnings: warningsOf(
      catalog,
      current,
      entries.map(({ tool }) => tool),
      unreachableServers,
    ),
    skills: definition.skills,
    delegates: definition.delegates,
    handoffs: definition.handoffs,
    limits: toLimits(current.budget),
    allowedOverrides: [...current.allowOverrides],
  });
}

/** Blanks schemas past the size limit, so that any client can read the agent. Calls still use the real schema. */
function withinLimit(tools: AgentTool[]): AgentTool[] {
  let room: number = limits.agentSchemaBytes;
  return tools.map((tool) => {
    room -= Buffer.byteLength(tool.inputSchemaJson);
    return room < 0 ? { ...tool, inputSchemaJson: '{"type":"object"}' } : tool;
  });
}

function describeTool(entry: Entry, bound: EffectiveRule): AgentTool {
  const { tool, rule } = entry;
  const { askWhen, denyWhen, retrySafe, readOnly, expireAfterMs } = rule;
  return create(AgentToolSchema, {
    name: tool.name,
    description: clip(tool.description, limits.noteBytes),
    inputSchemaJson: JSON.stringify(shownTool(entry).inputSchema),
    steersLoop: steersLoop(tool),
    approval: approvalRules[rule.approval],
    askWhen,
    denyWhen,
    retrySafe,
    readOnly,
    idempotencyArg: rule.idempotencyArg,
    verifyTool: rule.verify?.tool,
    previewTool: rule.preview?.tool,
    background: rule.background,
    approveWhen: rule.approveWhen,
    forbidsGrant: !rule.forSession,
    operatorRule: {
      approval: approvalRules[bound.approval],
      askWhen: bound.askWhen,
      denyWhen: bound.denyWhen,
      approveWhen: bound.approveWhen,
      forbidsGrant: !bound.forSession,
    },
    timeout: durationFromMs(rule.timeoutMs),
    expireAfter: expireAfterMs === undefined ? undefined : durationFromMs(expireAfterMs),
  });
}
