import { Code, ConnectError } from "rota/client";
import { Link } from "wouter";
import { useRead } from "../api/calls.js";
import { useTitle } from "./session-title.js";

export const turnPath = (sessionId: string, turnId = "") =>
  `/sessions/${sessionId}${turnId && `?turn=${turnId}`}`;

/** Links to a session, or to one of its turns, by the session's title. */
export function SessionLink({ sessionId, turnId }: { sessionId: string; turnId?: string }) {
  const { data, error } = useRead(
    ["linked session", sessionId],
    (rota, call) => rota.sessions.getSession({ key: { case: "sessionId", value: sessionId } }, call),
    { staleTime: 60_000 },
  );
  const title = useTitle(data?.session);
  if (error && ConnectError.from(error).code === Code.NotFound)
    return <span className="muted">A deleted session</span>;
  return (
    <Link href={turnPath(sessionId, turnId)} className="link">
      {title ?? "A session"}
    </Link>
  );
}
