import {
  isAsleep,
  type Session,
  SessionState,
  type Turn,
  TurnOutcome,
  TurnState,
  WaitReason,
} from "rota/client";
import { useTurn } from "../api/sessions.js";
import { Badge, type Tone } from "../ui/badge.js";
import { humanize } from "../ui/format.js";
import { Time } from "../ui/time.js";

const tones: Record<TurnState, Tone> = {
  [TurnState.UNSPECIFIED]: "plain",
  [TurnState.QUEUED]: "plain",
  [TurnState.RUNNING]: "busy",
  [TurnState.WAITING]: "warn",
  [TurnState.CANCELLING]: "plain",
  [TurnState.COMPLETED]: "good",
  [TurnState.FAILED]: "bad",
  [TurnState.CANCELLED]: "plain",
  [TurnState.SCHEDULED]: "plain",
};

export const waits: Record<WaitReason, string> = {
  [WaitReason.UNSPECIFIED]: "Waiting",
  [WaitReason.APPROVAL]: "Needs a decision",
  [WaitReason.TOOL_RESULT]: "Waiting for a caller's tool",
  [WaitReason.CHILD]: "Waiting for a child",
  [WaitReason.PAUSED]: "Paused",
  [WaitReason.RESTORED]: "Held since a restore",
  [WaitReason.SLEEP]: "Sleeping",
  [WaitReason.SIGNAL]: "Waiting for a signal",
};

export function TurnBadge({ turn }: { turn: Turn }) {
  const { state, waitReason, modelWait, serverWait } = turn;
  if (state === TurnState.SCHEDULED) return <Timed text="Scheduled" verb="starts" at={turn.dueTime} />;
  if (isAsleep(turn)) return <Timed text={waits[waitReason]} verb="wakes" at={turn.wakeTime} />;
  if (serverWait) return <Badge tone="warn">Waiting for {serverWait.server}</Badge>;
  if (modelWait) return <Badge tone="warn">Waiting for a model</Badge>;
  return (
    <Badge tone={tones[state]}>
      {state === TurnState.WAITING ? waits[waitReason] : humanize(TurnState[state])}
    </Badge>
  );
}

function Timed({ text, verb, at }: { text: string; verb: string; at: Turn["dueTime"] }) {
  return (
    <Badge>
      <span>
        {at ? `${text}, ${verb} ` : text}
        <Time at={at} ahead />
      </span>
    </Badge>
  );
}

/** A session counts as running while its turn waits for a model or a server, which only the turn tells. */
function RunningBadge({ session }: { session: Session }) {
  const turn = useTurn(session.id, session.activeTurnId).data?.turn;
  if (turn?.modelWait) return <Badge tone="warn">Awaits a model</Badge>;
  if (turn?.serverWait) return <Badge tone="warn">Awaits a server</Badge>;
  return <Badge tone="busy">Running</Badge>;
}

export function SessionBadge({ session }: { session: Session }) {
  const { awaitsApproval, state, lastTurnOutcome, backgroundCalls } = session;
  if (awaitsApproval) return <Badge tone="warn">Needs a decision</Badge>;
  if (state === SessionState.RUNNING) return <RunningBadge session={session} />;
  if (state === SessionState.WAITING) return <Badge>Waiting</Badge>;
  if (lastTurnOutcome === TurnOutcome.FAILED) return <Badge tone="bad">Failed</Badge>;
  if (backgroundCalls.length > 0) return <Badge tone="busy">In background</Badge>;
  return <Badge>{lastTurnOutcome === TurnOutcome.CANCELLED ? "Stopped" : "Idle"}</Badge>;
}
