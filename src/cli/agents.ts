import type { Command } from "commander";
import { type Agent, AgentSchema } from "../client/index.js";
import { clientCommand, connect, once } from "./connect.js";
import { collect, listCommand } from "./listing.js";
import { printList, printRecord, type View } from "./output.js";

export function modelOf({ provider, model }: Agent): string {
  return provider === model ? model : `${provider}/${model}`;
}

const view: View<typeof AgentSchema> = {
  schema: AgentSchema,
  plural: "agents",
  row: (agent) => ({
    id: agent.id,
    default: agent.isDefault ? "yes" : "",
    model: modelOf(agent),
    description: agent.description,
  }),
  fields: (agent) => ({ ...view.row(agent), revision: agent.revision }),
};

export function addAgents(program: Command): void {
  const agents = clientCommand(program, "agents", "list the server's agents");

  listCommand(agents, "list agents, the default first").action(async ({ limit }: { limit?: number }) => {
    const { rota, json } = connect(agents);
    printList(view, await collect("agents", (page) => rota.agents.listAgents(page, once), limit), json);
  });

  agents
    .command("get <agent>")
    .description("show an agent")
    .action(async (agentId: string) => {
      const { rota, json } = connect(agents);
      printRecord(view, (await rota.agents.getAgent({ agentId }, once)).agent, json);
    });
}
