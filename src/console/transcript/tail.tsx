import { Play } from "lucide-react";
import { isAsleep, type Session, type Turn } from "rota/client";
import { useChange } from "../api/calls.js";
import { useConnection } from "../api/connection.js";
import { usePending } from "../api/pending-approvals.js";
import { SessionCards } from "../approvals/session-cards.js";
import { TurnBadge } from "../common/status-badges.js";
import { Button } from "../ui/button.js";
import { dotted } from "../ui/format.js";
import { ErrorNotice } from "../ui/states.js";
import { Later } from "./later.js";
import { Aside, Input } from "./row-view.js";
import { causeNote, type QueuedInput } from "./rows.js";

/** Shows what is still open at the end of a transcript: approvals, the active turn, pending input and later work. */
export function Tail({ session, turn, queued }: { session: Session; turn?: Turn; queued: QueuedInput[] }) {
  const sessionId = session.id;
  const { caller } = useConnection();
  const { items } = usePending(sessionId);
  const resume = useChange((rota, turnId: string, _, call) => rota.turns.resumeTurn({ turnId }, call));
  const withdraw = useChange((rota, turnId: string, _, call) => rota.turns.cancelTurn({ turnId }, call));
  // A background call's approval holds up nothing, so it is a link under Later and not a card in the conversation.
  const blocking = items.filter(
    ({ turnId }) => !session.backgroundCalls.some((call) => call.turnId === turnId),
  );
  return (
    <div className="tail">
      <SessionCards sessionId={sessionId} pending={blocking} />
      {turn && (blocking.length === 0 || isAsleep(turn)) && (
        <div className="actions" role="status">
          <TurnBadge turn={turn} />
          {turn.serverWait && <small>{turn.serverWait.error}</small>}
          {turn.awaitedSignals.length > 0 && <code className="clip">{turn.awaitedSignals.join(", ")}</code>}
          {turn.paused && caller.canRun && (
            <Button look="quiet" icon={Play} onClick={() => resume.mutate(turn.id)}>
              Resume
            </Button>
          )}
        </div>
      )}
      {queued.map(({ key, turnId, input, steers, cause }) => {
        const note = causeNote({ cause, input });
        return note ? (
          <Aside key={key} note={{ ...note, text: dotted(note.text, "Queued") }} />
        ) : (
          <div key={key} className="unheard">
            <Input sessionId={sessionId} parts={input}>
              {steers ? "Joins the turn at its next step" : "Queued"}
              {!steers && caller.canRun && (
                <Button look="quiet" onClick={() => withdraw.mutate(turnId)}>
                  Withdraw
                </Button>
              )}
            </Input>
          </div>
        );
      })}
      <Later session={session} approvals={items} />
      <ErrorNotice error={resume.error ?? withdraw.error} />
    </div>
  );
}
