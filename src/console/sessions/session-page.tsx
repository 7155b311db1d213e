import { ChevronRight, Info, Link2, Pencil } from "lucide-react";
import { useState } from "react";
import type { Session } from "rota/client";
import { Link } from "wouter";
import { useConnection } from "../api/connection.js";
import { usePending } from "../api/pending-approvals.js";
import { useSession } from "../api/sessions.js";
import { PageHeader } from "../common/page-header.js";
import { useTitle } from "../common/session-title.js";
import { SessionBadge } from "../common/status-badges.js";
import { Files } from "../files/files.js";
import { Timeline } from "../timeline/timeline.js";
import { Transcript } from "../transcript/transcript.js";
import { Button, CopyButton } from "../ui/button.js";
import { dotted } from "../ui/format.js";
import { Loaded } from "../ui/states.js";
import { useLinkToList } from "./list-place.js";
import { OriginLink } from "./origin-link.js";
import { Rename } from "./rename.js";
import { SessionDetails } from "./session-details.js";

const tabs = [
  ["", "Transcript"],
  ["turns", "Timeline"],
  ["files", "Files"],
] as const;

export type SessionParams = { id: string; tab?: string; turnId?: string };

export function SessionPage({ id, tab = "", turnId }: SessionParams) {
  return (
    <Loaded query={useSession(id)}>
      {({ session }) =>
        session && (
          <>
            <Header session={session} tab={tab} />
            {tab === "turns" ? (
              <Timeline sessionId={id} turnId={turnId} />
            ) : tab === "files" ? (
              <Files sessionId={id} />
            ) : (
              <Transcript session={session} />
            )}
          </>
        )
      }
    </Loaded>
  );
}

function Header({ session, tab }: { session: Session; tab: string }) {
  const { caller } = useConnection();
  const [dialog, setDialog] = useState<"details" | "rename">();
  const close = () => setDialog(undefined);
  const title = useTitle(session) ?? "";
  // A child's approval adds nothing to this session's log, so the session itself is not read again for it.
  const pending = usePending(session.id);
  const awaitsApproval = pending.query.isSuccess ? pending.items.length > 0 : session.awaitsApproval;
  const { id, origin, agentId, userId } = session;
  const crumb = (
    <Link {...useLinkToList()} className="crumb desktop">
      Sessions <ChevronRight />
    </Link>
  );
  return (
    <>
      <PageHeader title={title} before={crumb}>
        <SessionBadge session={{ ...session, awaitsApproval }} />
        <span className="spacer" />
        {caller.canRun && (
          <Button look="quiet" icon={Pencil} label="Rename" onClick={() => setDialog("rename")} />
        )}
        <CopyButton icon={Link2} label="Copy link" text={() => location.href} />
        <Button look="quiet" icon={Info} label="Session details" onClick={() => setDialog("details")} />
      </PageHeader>
      <nav className="tabs" aria-label="Session">
        {tabs.map(([path, name], index) => (
          <Link
            key={path}
            href={`/sessions/${id}${path && `/${path}`}`}
            aria-current={path === tab ? "page" : undefined}
            data-keys={index + 1}
          >
            {name}
          </Link>
        ))}
        <span className="spacer" />
        <small className="clip">
          {origin && <OriginLink origin={origin} />}
          <span className="desktop">{dotted(agentId, userId && `for ${userId}`)}</span>
        </small>
      </nav>
      {dialog === "details" && <SessionDetails session={session} onClose={close} />}
      {dialog === "rename" && <Rename session={session} onClose={close} />}
    </>
  );
}
