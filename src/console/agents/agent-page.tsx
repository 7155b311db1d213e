import { MessagesSquare } from "lucide-react";
import type { Agent } from "rota/client";
import { Link } from "wouter";
import { canCreate, canManage, useConnection } from "../api/connection.js";
import { PageHeader } from "../common/page-header.js";
import { type Report, useOutcome } from "../ui/outcome.js";
import { Loaded, Notice } from "../ui/states.js";
import { AgentBadge, agentsCrumb, Ratings, Saved } from "./badges.js";
import { EditAgent } from "./edit-agent.js";
import { Profile, Shortfalls } from "./profile.js";
import { chatPath, useAgent, useVersion, versionName, versionPath } from "./queries.js";
import { VersionList } from "./version-list.js";
import { VersionPage } from "./version-page.js";

export type AgentParams = { id: string; tab?: string; versionId?: string };

export function AgentPage({ id, tab = "", versionId }: AgentParams) {
  const { caller } = useConnection();
  const [outcome, report] = useOutcome();
  const tabs = [["", "Summary"], ["versions", "Versions"], ...(canManage(caller) ? [["edit", "Edit"]] : [])];
  const open = tabs.some(([path]) => path === tab) ? tab : "";
  return (
    <Loaded query={useAgent(id)}>
      {({ agent }) =>
        agent && (
          <>
            <PageHeader title={id} before={agentsCrumb}>
              <AgentBadge agent={agent} />
              <span className="spacer" />
              {canCreate(caller) && !agent.inactiveReason && !open && (
                <Link href={chatPath(id)} className="button">
                  <MessagesSquare /> Chat
                </Link>
              )}
            </PageHeader>
            <nav className="tabs" aria-label="Agent">
              {tabs.map(([path, name], index) => (
                <Link
                  key={path}
                  href={`/agents/${id}${path && `/${path}`}`}
                  aria-current={path === open ? "page" : undefined}
                  data-keys={index + 1}
                >
                  {name}
                </Link>
              ))}
            </nav>
            <div className="page agent-pane" key={`${open}/${versionId}`}>
              <Tab agent={agent} tab={open} versionId={versionId} report={report} />
            </div>
            {outcome}
          </>
        )
      }
    </Loaded>
  );
}

function Tab({
  agent,
  tab,
  versionId,
  report,
}: {
  agent: Agent;
  tab: string;
  versionId?: string;
  report: Report;
}) {
  if (tab === "edit") return <EditAgent agent={agent} />;
  if (tab === "versions")
    return versionId ? (
      <VersionPage agent={agent} versionId={versionId} report={report} />
    ) : (
      <VersionList agent={agent} report={report} />
    );
  return (
    <div className="column wide">
      <Shortfalls agent={agent} />
      <Source agent={agent} />
      <Profile agent={agent} />
    </div>
  );
}

/** Says where the agent's definition comes from, and who can change what. */
function Source({ agent }: { agent: Agent }) {
  const { caller } = useConnection();
  const version = useVersion(agent.id, agent.versionId).data?.version;
  const editable =
    agent.provider === "a2a"
      ? "Another service runs it, so a version cannot change its model, instructions or tools."
      : "A version can replace its instructions, model and tools, and can only tighten its rules and limits.";
  return (
    <Notice>
      {version && (
        <p>
          Published:{" "}
          <Link href={versionPath(version)} className="link">
            {versionName(version)}
          </Link>
          . <Saved version={version} />. <Ratings agentId={agent.id} versionId={version.id} />
        </p>
      )}
      {agent.configured && (
        <p>
          The operator defines this agent in the server's configuration, which cannot be edited here.{" "}
          {editable}
        </p>
      )}
      {!agent.configured && !version && (
        <p>
          Your team defines this agent in its{" "}
          <Link href={`/agents/${agent.id}/versions`} className="link">
            versions
          </Link>
          .
        </p>
      )}
      {!canManage(caller) && <p>Only an admin can edit or publish a version.</p>}
    </Notice>
  );
}
