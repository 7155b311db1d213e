import { Code, ConnectError, type Origin, OriginKind } from "rota/client";
import { Link } from "wouter";
import { useSession } from "../api/sessions.js";
import { useTitle } from "../common/session-title.js";
import { sessionUrl } from "../common/session-url.js";

const relations: Record<OriginKind, string> = {
  [OriginKind.UNSPECIFIED]: "Made from",
  [OriginKind.FORK]: "Forked from",
  [OriginKind.RESTART]: "Restarted from",
  [OriginKind.DELEGATION]: "Child of",
};

/** Links to the turn that a session came from, by the title of that turn's session. */
export function OriginLink({ origin: { kind, sessionId, turnId } }: { origin: Origin }) {
  const { data, error } = useSession(sessionId);
  const title = useTitle(data?.session);
  if (error && ConnectError.from(error).code === Code.NotFound)
    return <span className="origin">{relations[kind]} a session that is deleted or out of reach</span>;
  return (
    <Link href={sessionUrl(sessionId, { turn: turnId })} className="link origin">
      {relations[kind]} {title ?? "another session"}
    </Link>
  );
}
