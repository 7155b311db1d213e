import { Play } from "lucide-react";
import { isAsleep, type Session, type Turn, textOf } from "rota/client";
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
import { useUnsent } from "./unsent.js";

/** Shows what is still open at the end of a transcript: approvals, the active turn, pending input and later work. */
export function Tail({ session, turn, queued }: { session: Session; turn?: Turn; queued: QueuedInput[] }) {
  const sessionId = session.id;
  const { caller } = useConnection();
  const { items } = usePending(sessionId);
  const resume = useChange((rota, turnId: string, _, call) => rota.turns.resumeTurn({ turnId }, call));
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
      {queued.map((each) => {
        const note = causeNote(each);
        return note ? (
          <Aside key={each.key} note={{ ...note, text: dotted(note.text, "Queued") }} />
        ) : (
          <Queued key={each.key} sessionId={sessionId} queued={each} />
        );
      })}
      <Later session={session} approvals={items} />
      <ErrorNotice error={resume.error} />
    </div>
  );
}

/** Shows a message that the agent has not heard yet. Withdrawing it gives its text back to the composer. */
function Queued({
  sessionId,
  queued: { turnId, input, steers },
}: {
  sessionId: string;
  queued: QueuedInput;
}) {
  const { caller } = useConnection();
  const { giveBack } = useUnsent(sessionId);
  const withdraw = useChange(
    (rota, _, __, call) => rota.turns.cancelTurn({ turnId }, call),
    ({ turn }) => turn?.startTime || giveBack(textOf(input)),
    { terms: () => ({ subject: turnId }) },
  );
  return (
    <div className="unheard">
      <Input sessionId={sessionId} parts={input}>
        {steers ? "Joins the turn at its next step" : "Queued"}
        {!steers && caller.canRun && (
          <Button
            look="quiet"
            disabled={withdraw.isPending || withdraw.isSuccess}
            onClick={() => withdraw.mutate()}
          >
            Withdraw
          </Button>
        )}
      </Input>
      <ErrorNotice error={withdraw.error} />
    </div>
  );
}
