import type { Command } from "commander";
import {
  AgentSchema,
  type AgentTool,
  ApprovalRuleSchema,
  RouteAgentResponseSchema,
} from "../../client/index.js";
import { label, nonEmpty, repeated } from "../common/arguments.js";
import { clientCommand, connect, deadline } from "../common/connect.js";
import { collect, listCommand } from "../common/listing.js";
import { inputParts, readInputText } from "../io/input.js";
import {
  commaList,
  describeDuration,
  describeLimits,
  describeModel,
  describeRouting,
} from "../output/describe.js";
import { enumName, printList, printRecord, type View } from "../output/print.js";
import { visible } from "../output/printable.js";
import { Terminal } from "../output/terminal.js";
import { addVersions } from "./versions.js";

const view: View<typeof AgentSchema> = {
  schema: AgentSchema,
  plural: "agents",
  row: (agent) => ({
    id: agent.id,
    default: agent.isDefault ? "yes" : "",
    model: describeModel(agent),
    version: agent.versionId,
    description: agent.inactiveReason ? `Cannot run. ${agent.inactiveReason}` : agent.description,
  }),
  fields: (agent) => ({
    ...view.row(agent),
    fallbacks: agent.modelNames.slice(1).join(", "),
    limits: describeLimits(agent.limits),
    overrides: agent.allowedOverrides.join(", "),
    delegates: agent.delegates.join(", "),
    handoffs: agent.handoffs.join(", "),
    skills: agent.skills.join(", "),
    tools: agent.tools.flatMap(describeTool).map(visible).join("\n"),
    unreachable: agent.unreachableServers.join(", "),
    warnings: agent.warnings.map(visible).join("\n"),
    revision: agent.revision,
  }),
};

function describeTool(tool: AgentTool): string[] {
  const rules = commaList(
    `approval ${enumName(ApprovalRuleSchema, tool.approval)}`,
    tool.expireAfter && `expires after ${describeDuration(tool.expireAfter)}`,
    tool.forbidsGrant && "never for the session",
    tool.background && "in the background",
    tool.readOnly && "read-only",
    tool.retrySafe && "safe to retry",
    tool.timeout && `timeout ${describeDuration(tool.timeout)}`,
  );
  return [
    `${tool.name}: ${rules}`,
    ...tool.askWhen.map((condition) => `  asks when ${condition}`),
    ...tool.denyWhen.map((condition) => `  denied when ${condition}`),
    ...tool.approveWhen.map((condition) => `  may be approved when ${condition}`),
    ...(tool.previewTool ? [`  previewed with ${tool.previewTool}`] : []),
    ...(tool.verifyTool ? [`  verified with ${tool.verifyTool}`] : []),
    ...(tool.idempotencyArg ? [`  gets the call's id as ${tool.idempotencyArg}`] : []),
  ];
}

const routeView: Pick<View<typeof RouteAgentResponseSchema>, "schema" | "fields"> = {
  schema: RouteAgentResponseSchema,
  fields: ({ routing, rules, refusedBy }) => ({
    agent: describeRouting(routing),
    rules: rules
      .map(
        ({ rule, matched, error }) => `${rule}: ${matched ? "matched" : "no match"}${error && ` (${error})`}`,
      )
      .join("\n"),
    "refused by": refusedBy,
  }),
};

interface RouteFlags {
  agent?: string;
  session?: string;
  user?: string;
  label?: Record<string, string>;
  file?: string[];
}

export function addAgents(program: Command): void {
  const agents = clientCommand(
    program,
    "agents",
    "describe agents and routing, and save and publish versions",
  );

  listCommand(agents, "list agents, the default first").action(async ({ limit }: { limit?: number }) => {
    const { rota, json } = connect(agents);
    const list = await collect(
      "agents",
      (page) => rota.agents.listAgents({ ...page, includeInactive: true }, deadline),
      limit,
    );
    // An agent with nothing published was archived or is still a draft, and `versions` lists those.
    printList(
      view,
      list.filter(({ inactiveReason, versionId }) => !inactiveReason || versionId),
      json,
    );
  });

  agents
    .command("get <agent>")
    .description("show an agent, with its tools and their rules")
    .option("--agent-version <id>", "as it would be with this version published", nonEmpty)
    .action(async (agentId: string, { agentVersion: agentVersionId }: { agentVersion?: string }) => {
      const { rota, json } = connect(agents);
      const { agent } = await rota.agents.getAgent(
        { agentId, agentVersionId, includeInactive: true },
        deadline,
      );
      printRecord(view, agent, json);
    });

  addVersions(agents);

  agents
    .command("route [input...]")
    .description("say which agent would get this input, and why, without running it")
    .option("--agent <id>", "the agent asked for", nonEmpty)
    .option("--session <id>", "in this session", nonEmpty)
    .option("--user <id>", "in a new session of this user's", nonEmpty)
    .option("--label <key=value>", "a label of the turn; may be repeated", label)
    .option("--file <path>", "with this file; may be repeated", repeated)
    .action(async (words: string[], flags: RouteFlags) => {
      const { rota, json } = connect(agents);
      const request = {
        input: await inputParts(await readInputText(words, new Terminal()), flags.file),
        agentId: flags.agent,
        sessionId: flags.session,
        newSession: flags.user ? { userId: flags.user } : undefined,
        labels: flags.label,
      };
      printRecord(routeView, await rota.agents.routeAgent(request, deadline), json);
    });
}
