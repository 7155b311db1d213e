import "./transcript.css";
import { MessagesSquare } from "lucide-react";
import { useEffect, useMemo, useState, useSyncExternalStore } from "react";
import { ApprovalKind, isAsleep, type ModelWait, type Session, type Turn } from "rota/client";
import { useSearch } from "wouter";
import { hidesContent, useConnection } from "../api/connection.js";
import { usePending } from "../api/pending-approvals.js";
import { isChild, useTurn } from "../api/sessions.js";
import { Empty, Failed, Loading, Notice } from "../ui/states.js";
import { Composer } from "./composer.js";
import { ModelWaitNotice } from "./model-wait.js";
import { usePlace } from "./place.js";
import { RatingDialog } from "./ratings.js";
import { Resend } from "./resend.js";
import type { RowDialog } from "./row-context.js";
import { RowView } from "./row-view.js";
import { type Row, Rows } from "./rows.js";
import { Scroller } from "./scroller.js";
import { type Draft, SessionLog } from "./session-log.js";
import { Tail } from "./tail.js";
import { TrialNotice, triedVersionId } from "./trial.js";

export function Transcript({ session }: { session: Session }) {
  const search = useSearch();
  return <Conversation key={search} session={session} search={search} />;
}

function Conversation({ session, search }: { session: Session; search: string }) {
  const { rota, activity } = useConnection();
  const place = usePlace(session.id, search);
  const [log] = useState(() => new SessionLog(rota, session.id, place.isWanted));
  useEffect(() => log.follow(activity), [log, activity]);
  const { events, drafts, hasOlder, isLoaded, error } = useSyncExternalStore(log.subscribe, log.view);
  const folded = useMemo(() => new Rows(events), [events]);
  const [sentCount, setSentCount] = useState(0);
  const [dialog, setDialog] = useState<RowDialog>();
  const turn = useTurn(session.id, session.activeTurnId).data?.turn;
  const activeTurn = turn?.endTime ? undefined : turn;
  if (error) return <Failed error={error} retry={log.catchUp} />;

  const rows = [
    ...folded.rows.filter(
      (row) => !(row.is === "note" && row.note.isStop && folded.replaced.has(row.turnId)),
    ),
    ...drafts.flatMap((draft) => rowsOf(draft, folded.rows.at(-1)?.sequence ?? 0n)),
  ];
  const linked = place.linkedIn(folded.rows);
  const close = () => setDialog(undefined);
  const onSent = () => {
    close();
    setSentCount((count) => count + 1);
  };
  const draw = (row: Row) => {
    const isReplaced = folded.replaced.has(row.turnId);
    const isLatest = row.turnId === folded.latestTurnId;
    return (
      <div
        key={row.key}
        className="row"
        data-is={row.is}
        data-replaced={isReplaced || undefined}
        data-linked={row === linked || undefined}
      >
        <RowView row={row} session={session} isLatest={isLatest} isReplaced={isReplaced} open={setDialog} />
      </div>
    );
  };
  const isEmpty =
    rows.length === 0 && folded.queued.length === 0 && !session.activeTurnId && session.turnCount === 0;
  const modelWait =
    drafts.length === 0 && activeTurn ? (activeTurn.modelWait ?? folded.modelWait) : undefined;

  return (
    <>
      {!isLoaded ? (
        <div className="scroller">
          <Loading />
        </div>
      ) : isEmpty ? (
        <Empty
          icon={MessagesSquare}
          title="No messages yet"
          hint="The conversation appears here as it happens."
        />
      ) : (
        <Scroller
          rows={rows}
          draw={draw}
          loadOlder={hasOlder ? log.loadOlder : undefined}
          start={place.startIn(linked)}
          onMove={place.remember}
          sentCount={sentCount}
        >
          <Tail session={session} turn={activeTurn} queued={folded.queued} />
        </Scroller>
      )}
      <div className="column dock">
        {isLoaded && place.isNamed && !linked && sentCount === 0 && (
          <Notice>What this link points to is not in the transcript.</Notice>
        )}
        <Dock session={session} turn={activeTurn} modelWait={modelWait} onSent={onSent} />
      </div>
      {dialog?.is === "resend" && (
        <Resend session={session} dialog={dialog} onSent={onSent} onClose={close} />
      )}
      {dialog?.is === "rate" && (
        <RatingDialog
          sessionId={session.id}
          turnId={dialog.turnId}
          isCopied={dialog.isCopied}
          onClose={close}
        />
      )}
    </>
  );
}

/** A draft's rows have the keys of the rows that they become, so they are finished in place. */
function rowsOf(reply: Draft, sequence: bigint): Row[] {
  const { id, text, reasoning, calls = [] } = reply;
  const callRows = calls.map(
    (call): Row => ({ is: "call", key: `${id}.${call.id}`, turnId: "", sequence, record: { call } }),
  );
  const hasWords = text !== "" || reasoning !== "" || calls.length === 0;
  return hasWords ? [{ is: "reply", key: id, turnId: "", sequence, reply }, ...callRows] : callRows;
}

/** Shows what stays in sight under the transcript: what the turn waits for, and the composer. */
function Dock({
  session,
  turn,
  modelWait,
  onSent,
}: {
  session: Session;
  turn?: Turn;
  modelWait?: ModelWait;
  onSent(): void;
}) {
  const { caller } = useConnection();
  const [takesFocus] = useState(() => history.state?.isWriting === true);
  const agentVersionId = triedVersionId(caller, session);
  // A server's form, and a remote agent's request for approval, are decided on their cards alone.
  const question = usePending(session.id).items.find(
    ({ kind, server, needsApprover, turnId }) =>
      kind === ApprovalKind.QUESTION &&
      !server &&
      !needsApprover &&
      !session.backgroundCalls.some((call) => call.turnId === turnId),
  );
  const readOnlyReason =
    (hidesContent(caller, session) &&
      "This token is not shown what a child says, only its calls and approvals.") ||
    (!caller.canRun && "This key or token can read the session, but not write to it.") ||
    (isChild(session) &&
      !session.activeTurnId &&
      "A child session takes no further messages. Fork it to go on.");
  return (
    <>
      <TrialNotice versionId={agentVersionId} agentId={session.agentId} />
      {modelWait && <ModelWaitNotice wait={modelWait} />}
      {readOnlyReason ? (
        <p className="list-note">{readOnlyReason}</p>
      ) : (
        <Composer
          sessionId={session.id}
          describe={() => ({ agentVersionId })}
          takesFocus={takesFocus}
          activeTurnId={session.activeTurnId}
          wakes={turn && isAsleep(turn)}
          onlySteers={isChild(session)}
          question={question}
          onSent={onSent}
        />
      )}
    </>
  );
}
