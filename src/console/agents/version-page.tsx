import { MessagesSquare, Pencil } from "lucide-react";
import { useState } from "react";
import type { Agent, AgentVersion } from "rota/client";
import { Link, useSearchParams } from "wouter";
import { canCreate, canManage, useConnection } from "../api/connection.js";
import { Button, CopyButton } from "../ui/button.js";
import { escapeInvisible } from "../ui/json.js";
import type { Report } from "../ui/outcome.js";
import { Segments } from "../ui/segments.js";
import { Loaded, Notice } from "../ui/states.js";
import { Ratings, Saved, VersionBadge } from "./badges.js";
import { Comparison, Effects } from "./comparison.js";
import { asYaml } from "./definition.js";
import { Profile, Shortfalls } from "./profile.js";
import { isRollback, Publish, wouldUndo } from "./publishing.js";
import { chatPath, useAgent, useVersion, versionName, versionPath } from "./queries.js";
import { RuleTest } from "./rule-test.js";

const views = [
  ["changes", "Changes"],
  ["agent", "Whole agent"],
  ["yaml", "YAML"],
  ["calls", "Past calls"],
] as const;

export function VersionPage({
  agent,
  versionId,
  report,
}: {
  agent: Agent;
  versionId: string;
  report: Report;
}) {
  const tried = useAgent(agent.id, versionId);
  return (
    <Loaded query={useVersion(agent.id, versionId)}>
      {({ version }) => (
        <Loaded query={tried}>
          {({ agent: next }) =>
            version &&
            next && (
              <div className="column wide">
                <Heading agent={agent} version={version} canRun={!next.inactiveReason} report={report} />
                <Shortfalls agent={next} />
                <Views agent={agent} next={next} version={version} />
              </div>
            )
          }
        </Loaded>
      )}
    </Loaded>
  );
}

function Heading({
  agent,
  version,
  canRun,
  report,
}: {
  agent: Agent;
  version: AgentVersion;
  canRun: boolean;
  report: Report;
}) {
  const { caller } = useConnection();
  const [isAsking, setIsAsking] = useState(false);
  const published = useVersion(agent.id, agent.versionId).data?.version;
  return (
    <>
      <header className="version-heading">
        <div className="two-lines">
          <h2>{versionName(version)}</h2>
          <small className="actions">
            <VersionBadge version={version} publishedId={agent.versionId} />
            <span>
              <Saved version={version} />
            </span>
            <Ratings agentId={agent.id} versionId={version.id} />
          </small>
        </div>
        <div className="actions">
          {canCreate(caller) && canRun && (
            <Link href={chatPath(agent.id, version.id)} className="button">
              <MessagesSquare /> Try in a chat
            </Link>
          )}
          {canManage(caller) && (
            <>
              <Link href={`/agents/${agent.id}/edit?from=${version.id}`} className="button">
                <Pencil /> Edit a copy
              </Link>
              <Button
                look="primary"
                disabled={!canRun || version.id === agent.versionId}
                onClick={() => setIsAsking(true)}
              >
                {isRollback(version, agent) ? "Roll back" : "Publish"}
              </Button>
            </>
          )}
        </div>
      </header>
      {published && wouldUndo(version, published) && (
        <Notice tone="warn">
          <Link href={versionPath(published)} className="link">
            {versionName(published)}
          </Link>{" "}
          is now published, and this draft was written without its changes. Edit a copy to bring them in.
        </Notice>
      )}
      {isAsking && (
        <Publish agent={agent} version={version} report={report} onClose={() => setIsAsking(false)} />
      )}
    </>
  );
}

/** `next` is the agent as it would be with the version published. */
function Views({ agent, next, version }: { agent: Agent; next: Agent; version: AgentVersion }) {
  const { caller } = useConnection();
  const [params, setParams] = useSearchParams();
  const canRun = !next.inactiveReason;
  const offered = views.filter(([name]) =>
    name === "calls" ? canRun && canManage(caller) : name !== "agent" || canRun,
  );
  const isPublished = version.id === agent.versionId;
  // The published version has no changes to show until another is chosen, so it opens with its definition.
  const [opening] = useState(isPublished && !params.has("against") ? ("yaml" as const) : "changes");
  const view = offered.find(([name]) => name === params.get("view"))?.[0] ?? opening;
  const yaml = asYaml(version.definitionJson);
  return (
    <>
      <Segments
        label="View"
        value={view}
        options={offered}
        onChange={(view) => setParams({ ...Object.fromEntries(params), view })}
      />
      {view === "changes" && (
        <>
          <Comparison agent={agent} json={version.definitionJson} />
          {canRun && !isPublished && (
            <section className="agent-section" aria-label="If it is published">
              <h2>If it is published</h2>
              <Effects now={agent} next={next} />
            </section>
          )}
        </>
      )}
      {view === "agent" && <Profile agent={next} />}
      {view === "yaml" && (
        <section className="agent-section" aria-label="Definition">
          <header>
            <h2 className="spacer">Definition</h2>
            <CopyButton label="Copy the YAML" text={() => yaml} />
          </header>
          <pre className="code definition">
            {escapeInvisible(yaml) || "# It changes nothing of the operator's agent."}
          </pre>
        </section>
      )}
      {view === "calls" && <RuleTest agent={agent} versionId={version.id} />}
    </>
  );
}
