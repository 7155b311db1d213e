import { Bot, Plus } from "lucide-react";
import type { Agent } from "rota/client";
import { Link } from "wouter";
import { canManage, useConnection } from "../api/connection.js";
import { PageHeader } from "../common/page-header.js";
import { dotted } from "../ui/format.js";
import { Empty, Loaded } from "../ui/states.js";
import { type Column, Table } from "../ui/table.js";
import { AgentBadge } from "./badges.js";
import { newAgentPath, useAllAgents } from "./queries.js";
import { toolTally } from "./wording.js";

const columns: Column<Agent>[] = [
  {
    name: "Agent",
    cell: ({ id, description, inactiveReason, isDefault }) => (
      <span className="two-lines">
        <Link href={`/agents/${id}`} className="link" data-row>
          {id}
        </Link>
        <small className="few-lines">{inactiveReason || dotted(isDefault && "Default", description)}</small>
      </span>
    ),
  },
  { name: "Status", cell: (agent) => <AgentBadge agent={agent} /> },
  {
    name: "Model",
    cell: ({ provider, modelNames: [name = provider && "Remote agent"] }) => name && <div>{name}</div>,
  },
  { name: "Tools", cell: ({ tools, inactiveReason }) => !inactiveReason && <div>{toolTally(tools)}</div> },
  {
    name: "Defined by",
    cell: ({ configured, versionId }) => (
      <div className="muted">
        {configured ? (versionId ? "Operator and your team" : "Operator") : "Your team"}
      </div>
    ),
  },
];

export function AgentList() {
  const { caller } = useConnection();
  const none = (
    <Empty
      icon={Bot}
      title="No agents yet"
      hint="An agent is a model with instructions, tools and rules. An admin can create one."
    />
  );
  return (
    <>
      <PageHeader title="Agents">
        <span className="spacer" />
        {canManage(caller) && (
          <Link href={newAgentPath} className="button" data-look="primary">
            <Plus /> New agent
          </Link>
        )}
      </PageHeader>
      <div className="page">
        <Loaded query={useAllAgents()}>
          {(agents) => (
            <div className="column wide">
              <Table label="Agents" rows={agents} keyOf={({ id }) => id} columns={columns} empty={none} />
            </div>
          )}
        </Loaded>
      </div>
    </>
  );
}
