/** Decides which session a new turn goes into. A client's conversation is a tree, and a session is one line of it. */

import { digest } from "../../../base/digest.js";
import { limits } from "../../../base/limits.js";
import {
  type Approval,
  ApprovalState,
  BusyPolicy,
  ErrorReason,
  isAsleep,
  type Session,
  type Turn,
  TurnState,
  WaitReason,
} from "../../../client/index.js";
import { ignoring } from "../../errors.js";
import { withoutBackground } from "../../later.js";
import type { Client } from "../protocol/client.js";
import { ApiError } from "../protocol/errors.js";
import { keyLabels } from "../protocol/terms.js";
import { findTurn, labelled } from "./find.js";
import type { Previous } from "./history.js";

export interface Placement {
  /** The idempotency key. Requests that race for one place have the same key, so only one of them gets it. */
  readonly requestId: string;
  /** Unset for a new session. */
  readonly session?: Session;
  readonly replaceTurnId?: string;
  readonly ifBusy?: BusyPolicy;
  /** The sessions in which the conversation has gone on differently from this point. */
  readonly leaveSessionIds?: string[];
  /** The turns since the previous one that the agent or a schedule began, and that have an answer. Oldest first. */
  readonly missed?: readonly Turn[];
}

/**
 * Returns the place of the turn that a regenerate or an edit replaces: the chat's latest, if it followed the same
 * history.
 */
export async function inPlaceOfLatest(
  client: Client,
  beforeKey: string,
  mayReplace: (turn: Turn) => boolean,
): Promise<Placement | undefined> {
  for await (const { turn, session } of labelled(client, keyLabels.before, beforeKey)) {
    if (!mayReplace(turn)) continue;
    // A front end that shows two answers side by side asks for both at once.
    if (turn.state === TurnState.QUEUED || turn.state === TurnState.RUNNING) return undefined;
    const [latest] = await turnsFrom(client, turn);
    if (latest?.id !== turn.id) return undefined;
    return { requestId: digest(["openai", "after", turn.id]), session, replaceTurnId: turn.id };
  }
  return undefined;
}

/** Returns the place after the previous turn, unless a caller has already put another there. */
export async function inLine(client: Client, previous: Previous): Promise<Placement | undefined> {
  const { turn, session } = previous;
  const turns = await turnsFrom(client, turn);
  if (turns.find(({ cause, dueTime }) => !cause && !dueTime)?.id !== turn.id) return undefined;
  const active = turns.find(({ id }) => id === session.activeTurnId);
  const interrupts = active && (await mustInterrupt(client, active, previous));
  return {
    requestId: digest(["openai", "after", turn.id]),
    session,
    ifBusy: interrupts ? BusyPolicy.INTERRUPT : BusyPolicy.ENQUEUE,
    missed: turns.filter(({ cause, outputText }) => cause && outputText).reverse(),
  };
}

export async function inFork(
  { rota, call }: Client,
  { turn }: Previous,
  requestId: string,
): Promise<Placement> {
  const fork = (id: string) =>
    rota.sessions.forkSession({ requestId: id, sessionId: turn.sessionId, throughTurnId: turn.id }, call);
  // The key may be that of a fork which has been deleted since.
  const { session } =
    (await fork(digest([requestId, turn.id])).catch(ignoring(ErrorReason.SESSION_NOT_FOUND))) ??
    (await fork(""));
  return { requestId, session };
}

/** Returns the sessions that a fork leaves behind: its source, and the latest in which another turn took this place. */
export async function sessionsLeft(
  client: Client,
  previous: Previous | undefined,
  beforeKey: string,
): Promise<Session[]> {
  const sessions = new Map(previous && [[previous.session.id, previous.session]]);
  // With no previous turn and no chat, a request is a new conversation, whatever others began with the same words.
  if (beforeKey && (previous || client.chatId)) {
    const owner = { ...client, userId: previous?.session.userId ?? client.userId };
    for await (const { session } of labelled(owner, keyLabels.before, beforeKey))
      sessions.set(session.id, session);
  }
  return [...sessions.values()].slice(0, limits.leftSessions);
}

/**
 * Cancels a left session's turn if it waits for an approval that the user has gone back on. They could no longer
 * withdraw it, and somebody else might approve it.
 */
export async function withdrawApproval(
  client: Client,
  { activeTurnId, userId }: Session,
  isGivenUp: (turn: Turn) => boolean,
): Promise<void> {
  const { turn } = (activeTurnId && (await findTurn({ ...client, userId }, activeTurnId))) || {};
  if (!turn || isHeld(turn) || !isGivenUp(turn) || !(await awaitedApproval(client, turn))) return;
  const reason = "The user went back to an earlier message.";
  await client.rota.turns.cancelTurn({ turnId: turn.id, reason }, client.call);
}

/** True if an operator has stopped the turn, which a message does not undo. */
function isHeld({ waitReason }: Turn): boolean {
  return waitReason === WaitReason.PAUSED || waitReason === WaitReason.RESTORED;
}

async function awaitedApproval({ rota, call }: Client, { id }: Turn): Promise<Approval | undefined> {
  const filter = { turnId: id, states: [ApprovalState.PENDING] };
  const { approvals } = await rota.approvals.listApprovals(filter, call);
  return (await withoutBackground(rota, id, approvals, call))[0];
}

/** Returns the turns of a session back to this one, newest first, without those that are only booked. */
async function turnsFrom({ rota, call }: Client, { id, sessionId }: Turn): Promise<Turn[]> {
  const turns: Turn[] = [];
  let pageToken = "";
  // Stop at a caller's turn too, since only turns that the agent or a schedule began can lie between.
  for (let pageSize = 4; ; pageSize = limits.defaultPageSize) {
    const page = await rota.turns.listTurns({ sessionId, pageToken, pageSize }, call);
    for (const turn of page.turns) {
      if (turn.state !== TurnState.SCHEDULED) turns.push(turn);
      if (turn.id === id || (!turn.cause && !turn.dueTime)) return turns;
    }
    pageToken = page.nextPageToken;
    if (!pageToken) return turns;
  }
}

/**
 * True if the new message ends the active turn, as when it does not answer that turn's question. Throws if a turn that
 * the client has never seen waits for a person, since the message would wait behind it with no word of why.
 */
async function mustInterrupt(client: Client, active: Turn, previous: Previous): Promise<boolean> {
  const isPrevious = active.id === previous.turn.id;
  if (isPrevious && previous.replies[previous.number]?.ending?.kind !== "waits") return true;
  if (isHeld(active))
    throw new ApiError(
      409,
      "session_busy",
      `The conversation is on hold until its turn ${active.id} is resumed.`,
    );
  if (active.state !== TurnState.WAITING || isAsleep(active)) return false;
  const pending = await awaitedApproval(client, active);
  if (isPrevious || !pending) return isPrevious && (pending !== undefined || active.pendingCalls.length > 0);
  const message = `The agent has gone on by itself, and waits for the approval ${pending.id}. Send this again once that is decided.`;
  throw new ApiError(409, "session_busy", message);
}
