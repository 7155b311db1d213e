import { Archive as ArchiveIcon, History, Undo2 } from "lucide-react";
import { useState } from "react";
import type { Agent, AgentVersion } from "rota/client";
import { Link } from "wouter";
import { canManage, useConnection } from "../api/connection.js";
import { Button } from "../ui/button.js";
import type { Report } from "../ui/outcome.js";
import { Pager, usePageToken } from "../ui/pager.js";
import { Empty, Loaded } from "../ui/states.js";
import { type Column, Table } from "../ui/table.js";
import { Time } from "../ui/time.js";
import { Ratings, Saved, VersionBadge } from "./badges.js";
import { Archive, isRollback, Publish } from "./publishing.js";
import { useVersions, versionName, versionPath } from "./queries.js";

export function VersionList({ agent, report }: { agent: Agent; report: Report }) {
  const isAdmin = canManage(useConnection().caller);
  const [asking, setAsking] = useState<AgentVersion | "archive">();
  const dialog = { agent, report, onClose: () => setAsking(undefined) };
  const columns: (Column<AgentVersion> | false)[] = [
    {
      name: "Version",
      cell: (version) => (
        <span className="two-lines">
          <Link href={versionPath(version)} className="link few-lines" data-row>
            {versionName(version)}
          </Link>
          <small>
            <Saved version={version} />
          </small>
        </span>
      ),
    },
    { name: "State", cell: (version) => <VersionBadge version={version} publishedId={agent.versionId} /> },
    { name: "Published", cell: ({ publishTime }) => publishTime && <Time at={publishTime} /> },
    { name: "Ratings", cell: ({ id }) => <Ratings agentId={agent.id} versionId={id} /> },
    isAdmin && {
      name: "Actions",
      kind: "actions",
      cell: (version) =>
        version.id === agent.versionId ? (
          <Button icon={agent.configured ? Undo2 : ArchiveIcon} onClick={() => setAsking("archive")}>
            {agent.configured ? "Revert to the operator's" : "Archive"}
          </Button>
        ) : (
          <Button onClick={() => setAsking(version)}>
            {isRollback(version, agent) ? "Roll back" : "Publish"}
          </Button>
        ),
    },
  ];
  const none = (
    <Empty
      icon={History}
      title="No versions yet"
      hint="The agent is as the operator defines it. A version changes it for your team alone, with no restart."
    >
      {isAdmin && (
        <Link href={`/agents/${agent.id}/edit`} className="button" data-look="primary">
          Write a version
        </Link>
      )}
    </Empty>
  );
  return (
    <Loaded query={useVersions(agent.id, usePageToken())}>
      {({ versions, nextPageToken }) => (
        <div className="column wide">
          <Table label="Versions" rows={versions} keyOf={({ id }) => id} columns={columns} empty={none} />
          <Pager next={nextPageToken} />
          {agent.configured && (
            <small>
              As the operator defines it, with no version: <Ratings agentId={agent.id} versionId="" />
            </small>
          )}
          {asking === "archive" ? (
            <Archive {...dialog} />
          ) : (
            asking && <Publish {...dialog} version={asking} />
          )}
        </div>
      )}
    </Loaded>
  );
}
