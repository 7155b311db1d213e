import { ArrowUpRight } from "lucide-react";
import { type Approval, describeCause, Role, textOf } from "rota/client";
import { Link } from "wouter";
import { useRead } from "../api/calls.js";
import { useTurn } from "../api/sessions.js";
import { useTitle } from "../common/session-title.js";
import { Markdown } from "../ui/markdown.js";
import { useConversation } from "./conversation.js";

/** Shows what led to an approval: who asked for what, and what the agent said as it made the call. */
export function Background({ approval: { id, sessionId, turnId, toolCall } }: { approval: Approval }) {
  const session = useConversation(sessionId);
  const title = useTitle(session);
  const turn = useTurn(sessionId, turnId).data?.turn;
  // A background call has a turn of its own, and what was asked is in the turn that made it.
  const owner = turn?.ancestors.at(-1)?.background ? turn.ancestors.at(-1) : undefined;
  const ownerTurn = useTurn(owner?.sessionId ?? "", owner?.turnId ?? "").data?.turn;
  const { data: said } = useRead(["said", id], async (rota, call) => {
    const { messages } = await rota.sessions.listMessages(
      { sessionId, newestFirst: true, pageSize: 20 },
      call,
    );
    const reply = messages.find(
      ({ role, parts }) =>
        role === Role.ASSISTANT &&
        parts.some(({ kind }) => kind.case === "toolCall" && kind.value.id === toolCall?.id),
    );
    return textOf(reply?.parts ?? []);
  });
  if (!session || !turn) return null;
  const asking = owner ? ownerTurn : turn;
  const cause = asking && describeCause(asking);
  const asked = cause ? "" : textOf(asking?.input ?? []);
  return (
    <section className="background" aria-label="What led to this">
      <h3 className="eyebrow">What led to this</h3>
      <dl className="facts">
        <dt>Session</dt>
        <dd>
          <Link href={`/sessions/${session.id}`} className="link">
            {title} <ArrowUpRight />
          </Link>
        </dd>
        {session.userId && (
          <>
            <dt>User</dt>
            <dd>{session.userId}</dd>
          </>
        )}
        <dt>Agent</dt>
        <dd>
          {[...turn.ancestors.filter(({ background }) => !background), turn]
            .map(({ agentId }) => agentId)
            .join(" → ")}
        </dd>
        {session.id !== sessionId && (
          <>
            <dt>Asked by</dt>
            <dd>
              <Link href={`/sessions/${sessionId}`} className="link">
                {owner ? "A call in the background" : "A child session"} <ArrowUpRight />
              </Link>
            </dd>
          </>
        )}
        {cause && (
          <>
            <dt>Cause</dt>
            <dd>{cause}</dd>
          </>
        )}
        {asked && (
          <>
            <dt>It was asked</dt>
            <dd className="as-written">{asked.length > 2000 ? `${asked.slice(0, 2000)}…` : asked}</dd>
          </>
        )}
        {said && (
          <>
            <dt>It said</dt>
            <dd>
              <Markdown text={said} />
            </dd>
          </>
        )}
      </dl>
    </section>
  );
}
