import type { Session } from "rota/client";
import { Link } from "wouter";
import { useChange, useRead } from "../api/calls.js";
import { hasRole, useConnection } from "../api/connection.js";
import { useTurn } from "../api/sessions.js";
import { Button } from "../ui/button.js";
import { Dialog } from "../ui/dialog.js";
import { FactList } from "../ui/facts.js";
import { dotted, plural } from "../ui/format.js";
import { ErrorNotice, messageOf } from "../ui/states.js";
import { fullTime } from "../ui/time.js";
import { OriginLink } from "./origin-link.js";
import { searchUrl } from "./search.js";

export function SessionDetails({ session, onClose }: { session: Session; onClose(): void }) {
  const { caller } = useConnection();
  const { id, agentId, userId, origin } = session;
  const turn = useTurn(id, session.activeTurnId || session.lastTurnId).data?.turn;
  const labels = Object.entries(session.labels).map(([key, value]) => `${key}=${value}`);
  const link = (href: string, text: string) => (
    <Link key={href} href={href} className="link">
      {text}
    </Link>
  );
  const facts = {
    Title: session.title,
    Id: id,
    "External id": session.externalId,
    Agent: agentId && hasRole(caller) ? link(`/agents/${encodeURIComponent(agentId)}`, agentId) : agentId,
    Version: turn && hasRole(caller) && <AgentVersion id={turn.agentVersionId} />,
    User: userId && link(searchUrl(userId), userId),
    Project: session.projectId,
    Labels: labels.length > 0 && labels.map((label) => link(searchUrl(label), label)),
    Created: fullTime(session.createTime),
    Size: dotted(plural(session.turnCount, "turn"), plural(session.messageCount, "message")),
    Source: origin && <OriginLink origin={origin} />,
    Children: link(`/sessions?parent=${id}`, "List them"),
  };
  return (
    <Dialog title="Session details" onClose={onClose}>
      <FactList facts={facts} className="session-facts" />
      <Grants sessionId={session.id} />
    </Dialog>
  );
}

/** Names the version of the agent that the latest turn ran on. */
function AgentVersion({ id }: { id: string }) {
  const { data, error } = useRead(
    ["session's agent version", id],
    (rota, call) => rota.agents.getAgentVersion({ versionId: id }, call),
    { enabled: id !== "" },
  );
  if (!id) return "As in the server's configuration";
  if (!data?.version) return error ? messageOf(error) : "…";
  const { agentId, note, createTime, published, publishTime } = data.version;
  const standing = published ? "Published" : publishTime ? "No longer published" : "Draft";
  return (
    <>
      <Link href={`/agents/${encodeURIComponent(agentId)}/versions/${id}`} className="link">
        {note || "A version with no note"}
      </Link>
      <small>{dotted(standing, `saved ${fullTime(createTime)}`)}</small>
    </>
  );
}

function Grants({ sessionId }: { sessionId: string }) {
  const { caller } = useConnection();
  const { data } = useRead(
    ["grants", sessionId],
    (rota, call) => rota.approvals.listGrants({ sessionId, pageSize: 1000 }, call),
    { follows: sessionId },
  );
  const revoke = useChange((rota, toolName: string, _, call) =>
    rota.approvals.revokeGrant({ sessionId, toolName }, call),
  );
  if (!data?.grants.length) return null;
  return (
    <>
      <h3 className="eyebrow">Approved for this session</h3>
      {data.grants.map(({ toolName }) => (
        <div key={toolName} className="actions">
          <code className="spacer">{toolName}</code>
          {caller.canAnswer && <Button onClick={() => revoke.mutate(toolName)}>Ask again</Button>}
        </div>
      ))}
      <ErrorNotice error={revoke.error} />
    </>
  );
}
