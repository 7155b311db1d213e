import { History as HistoryIcon } from "lucide-react";
import { Fragment, useState } from "react";
import type { Artifact } from "rota/client";
import { Link } from "wouter";
import { readPages, useRead } from "../api/calls.js";
import { useSession, useTurn } from "../api/sessions.js";
import { sessionUrl } from "../common/session-url.js";
import { turnTitle } from "../common/turn-title.js";
import { Badge } from "../ui/badge.js";
import { Button } from "../ui/button.js";
import { Dialog } from "../ui/dialog.js";
import { size } from "../ui/format.js";
import { Loaded } from "../ui/states.js";
import { fullTime } from "../ui/time.js";
import { FilePath } from "./file-path.js";
import { fileUrl } from "./file-url.js";

const pageSize = 20;

interface Props {
  sessionId: string;
  path: string;
  /** The version that the page shows, if it shows one. */
  shown?: Artifact;
}

export function HistoryButton(props: Props) {
  const [isOpen, setIsOpen] = useState(false);
  const close = () => setIsOpen(false);
  return (
    <>
      <Button icon={HistoryIcon} onClick={() => setIsOpen(true)}>
        History
      </Button>
      {isOpen && (
        <Dialog title="File history" onClose={close}>
          <FilePath path={props.path} />
          <Versions {...props} onChoose={close} />
        </Dialog>
      )}
    </>
  );
}

function Versions({ sessionId, path, shown, onChoose }: Props & { onChoose(): void }) {
  const [wanted, setWanted] = useState(pageSize);
  // It does not follow the session, since a new version would push down the one that is about to be chosen.
  const query = useRead(
    ["file versions", sessionId, path, wanted],
    (rota, call) =>
      readPages(
        (pageToken) => rota.artifacts.listArtifactVersions({ sessionId, path, pageSize, pageToken }, call),
        (page) => page.versions,
        (items) => items.length >= wanted,
      ),
    { gcTime: 0, staleTime: Number.POSITIVE_INFINITY, placeholderData: (previous) => previous },
  );
  return (
    <Loaded query={query}>
      {({ items, hasMore }) => (
        <>
          {items.length === 0 && <p className="muted">No version of this file is kept.</p>}
          <ol className="versions">
            {items.map(
              ({ artifact, checkpointId: checkpoint, author, deleteTime, deleteTurnId, deleteAuthor }) => (
                <Fragment key={artifact?.sequence}>
                  {deleteTime && (
                    <li>
                      <div className="actions">{fullTime(deleteTime)}</div>
                      <Author
                        sessionId={sessionId}
                        turnId={deleteTurnId}
                        name={deleteAuthor}
                        verb="Removed"
                      />
                    </li>
                  )}
                  <li>
                    <div className="actions">
                      {checkpoint ? (
                        <Link
                          href={fileUrl(sessionId, { path, checkpoint })}
                          className="link"
                          onClick={onChoose}
                        >
                          {fullTime(artifact?.createTime)}
                        </Link>
                      ) : (
                        `${fullTime(artifact?.createTime)} (expired)`
                      )}
                      {artifact?.sequence === shown?.sequence && <Badge>Shown</Badge>}
                      <span className="spacer" />
                      <small>{size(artifact?.sizeBytes ?? 0)}</small>
                    </div>
                    <Author
                      sessionId={sessionId}
                      turnId={artifact?.turnId ?? ""}
                      name={author}
                      verb="Written"
                    />
                  </li>
                </Fragment>
              ),
            )}
          </ol>
          {hasMore && (
            <Button busy={query.isPlaceholderData} onClick={() => setWanted(wanted + pageSize)}>
              Show older versions
            </Button>
          )}
        </>
      )}
    </Loaded>
  );
}

/** Says who made a change. Without a name or a turn, the log does not tell an upload from a file that the session began with. */
function Author({
  sessionId,
  turnId,
  name,
  verb,
}: {
  sessionId: string;
  turnId: string;
  name: string;
  verb: "Written" | "Removed";
}) {
  const session = useSession(sessionId).data?.session;
  const turn = useTurn(sessionId, turnId).data?.turn;
  if (name)
    return (
      <small className="clip">
        {verb === "Written" ? "Uploaded" : verb} by {name}
      </small>
    );
  if (turnId) {
    return (
      <small className="clip">
        {verb} by {turn?.agentId ?? "an agent"} in{" "}
        <Link href={sessionUrl(sessionId, { turn: turnId })} className="link">
          {turn ? turnTitle(turn) : "a turn"}
        </Link>
      </small>
    );
  }
  if (verb === "Removed") return <small>Removed through the API</small>;
  const mayHaveBegunWithIt = session?.origin || session?.config?.files || session?.config?.skills;
  return <small>{mayHaveBegunWithIt ? "Uploaded, or came with the session" : "Uploaded"}</small>;
}
