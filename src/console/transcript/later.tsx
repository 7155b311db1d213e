import { useState } from "react";
import { type Approval, type Session, TurnState } from "rota/client";
import { Link } from "wouter";
import { readPages, useChange, useRead } from "../api/calls.js";
import { useConnection } from "../api/connection.js";
import { TurnBadge } from "../common/status-badges.js";
import { turnTitle } from "../common/turn-title.js";
import { Badge } from "../ui/badge.js";
import { Button } from "../ui/button.js";
import { Confirm } from "../ui/confirm.js";
import { msOf } from "../ui/format.js";
import { argumentsPreview } from "../ui/json.js";

/** Reads a session's booked turns, soonest first. The loaded events may not go back to when they were booked. */
function useScheduled(sessionId: string) {
  const filter = { sessionId, states: [TurnState.SCHEDULED], pageSize: 100 };
  const { data } = useRead(
    ["scheduled", sessionId],
    (rota, call) =>
      readPages(
        (pageToken) => rota.turns.listTurns({ ...filter, pageToken }, call),
        (page) => page.turns,
      ),
    { follows: sessionId },
  );
  return data?.items.toSorted((a, b) => msOf(a.dueTime) - msOf(b.dueTime)) ?? [];
}

/** Lists, apart from the conversation, what will join it later: background calls and booked turns. */
export function Later({ session, approvals }: { session: Session; approvals: Approval[] }) {
  const { caller } = useConnection();
  const scheduled = useScheduled(session.id);
  const [chosen, setChosen] = useState<Work>();
  if (scheduled.length + session.backgroundCalls.length === 0 && !chosen) return null;
  const cancelButton = (work: Work) =>
    caller.canRun && (
      <Button look="quiet" onClick={() => setChosen(work)}>
        Cancel
      </Button>
    );
  return (
    <section className="later" aria-label="Later">
      <h2 className="eyebrow">Later</h2>
      <ul>
        {session.backgroundCalls.map(({ name, sessionId, turnId }) => {
          const approval = approvals.find((each) => each.turnId === turnId);
          const gist = argumentsPreview(approval?.toolCall?.argumentsJson ?? "");
          return (
            <li key={turnId} className="actions">
              <Link href={`/sessions/${sessionId}`} className="clip spacer">
                <code>{name}</code> <small>{gist}</small>
              </Link>
              {approval && (
                <Link href={`/approvals/${approval.id}`} className="link">
                  Needs a decision
                </Link>
              )}
              <Badge tone="busy">In the background</Badge>
              {cancelButton({ turnId, title: `${name} ${gist}`, isCall: true })}
            </li>
          );
        })}
        {scheduled.map((turn) => (
          <li key={turn.id} className="actions">
            <Link href={`/sessions/${session.id}/turns/${turn.id}`} className="clip spacer">
              {turnTitle(turn)}
            </Link>
            <TurnBadge turn={turn} />
            {cancelButton({ turnId: turn.id, title: turnTitle(turn), isCall: false })}
          </li>
        ))}
      </ul>
      {chosen && <CancelWork work={chosen} onClose={() => setChosen(undefined)} />}
    </section>
  );
}

interface Work {
  turnId: string;
  title: string;
  isCall: boolean;
}

function CancelWork({ work: { turnId, title, isCall }, onClose }: { work: Work; onClose(): void }) {
  const cancel = useChange((rota, _, __, call) => rota.turns.cancelTurn({ turnId }, call), onClose);
  return (
    <Confirm
      title={isCall ? "Stop this background call?" : "Remove this booked turn?"}
      verb={isCall ? "Stop the call" : "Remove the turn"}
      look="danger"
      change={cancel}
      onClose={onClose}
    >
      <p className="as-written">
        <strong>{title}</strong>
      </p>
      <p>{isCall ? "What it has already done is not undone." : "It will not run."}</p>
    </Confirm>
  );
}
