import { ChartGantt, GitFork, RefreshCw } from "lucide-react";
import { Link, useLocation } from "wouter";
import { useChange } from "../api/calls.js";
import { canCreate, hidesContent, useConnection } from "../api/connection.js";
import { isChild } from "../api/sessions.js";
import { Button, CopyButton } from "../ui/button.js";
import { dotted, duration, msOf, usageText } from "../ui/format.js";
import { ErrorNotice } from "../ui/states.js";
import { useCopiedTurn } from "./copied.js";
import { forkOf } from "./fork.js";
import { RatingButtons } from "./ratings.js";
import { isOvertaken } from "./resend.js";
import type { RowContext } from "./row-context.js";
import type { Row } from "./rows.js";
import { triedVersionId } from "./trial.js";

/** Shows what a turn cost, and the actions that it offers. */
export function TurnEnd({
  row,
  session,
  isLatest,
  isReplaced,
  open,
}: RowContext & { row: Row & { is: "end" } }) {
  const { turnId, answer, opening, isCopied = false } = row;
  const { caller } = useConnection();
  const [, navigate] = useLocation();
  const copied = useCopiedTurn(turnId, isCopied);
  const ranIn = isCopied ? copied?.sessionId : session.id;
  const tookMs = copied ? msOf(copied.endTime) - msOf(copied.dueTime ?? copied.createTime) : row.tookMs;
  const mayFork = canCreate(caller) && !hidesContent(caller, session);

  const regenerate = useChange((rota, _, requestId, call) => {
    const agentVersionId = triedVersionId(caller, session);
    return rota.turns.submitTurn(
      { requestId, sessionId: session.id, replaceTurnId: turnId, agentVersionId },
      call,
    );
  });
  const repeatInFork =
    mayFork && opening ? () => open({ is: "resend", opening, replaces: false, repeats: true }) : undefined;
  const onRegenerate = isCopied
    ? repeatInFork
    : () => regenerate.mutate(undefined, { onError: (error) => isOvertaken(error) && repeatInFork?.() });
  const overtaken = !repeatInFork && "It cannot be regenerated, because another message has been sent since.";
  const cut = isCopied ? opening && { beforeSequence: opening.nextSequence } : { throughTurnId: turnId };
  const fork = useChange((rota, _, requestId, call) => forkOf(rota, session, cut ?? {}, requestId, call));

  return (
    <>
      {isReplaced && <small>Replaced by the next turn. The model no longer sees this one.</small>}
      <div className="turn-end">
        {answer && <CopyButton label="Copy the answer" text={() => answer} />}
        {isLatest && onRegenerate && caller.canRun && !isChild(session) && (
          <Button
            look="quiet"
            icon={RefreshCw}
            label="Regenerate"
            title="Regenerate. What its tools did is not undone."
            busy={regenerate.isPending}
            onClick={onRegenerate}
          />
        )}
        {mayFork && cut && !(isCopied && isReplaced) && (
          <Button
            look="quiet"
            icon={GitFork}
            label="Fork from here"
            busy={fork.isPending}
            onClick={() => fork.mutate(undefined, { onSuccess: (id) => navigate(`/sessions/${id}`) })}
          />
        )}
        {ranIn && (
          <>
            <RatingButtons
              sessionId={session.id}
              turnId={turnId}
              isCopied={isCopied}
              onOpen={() => open({ is: "rate", turnId, isCopied })}
            />
            <span className="spacer" />
            <Link
              href={`/sessions/${ranIn}/turns/${turnId}`}
              className="button"
              data-look="quiet"
              title={isCopied ? "This turn's timeline, in the session that ran it" : "This turn's timeline"}
            >
              <ChartGantt />{" "}
              {dotted(tookMs !== undefined && duration(tookMs), usageText(copied?.usage ?? row.usage)) ||
                "Timeline"}
            </Link>
          </>
        )}
      </div>
      <ErrorNotice error={(isOvertaken(regenerate.error) ? overtaken : regenerate.error) || fork.error} />
    </>
  );
}
