/** Reads a chat's session as a front end shows it: the turns that have not been replaced, each with its messages. */

import { timestampMs } from "@bufbuild/protobuf/wkt";
import { chatLimits, limits } from "../../base/limits.js";
import {
  ErrorReason,
  type Message,
  type Part,
  Role,
  type Rota,
  type Session,
  type Turn,
  TurnState,
} from "../../client/index.js";
import { ignoring } from "../errors.js";
import { withoutNotes } from "./notes.js";
import { type Chat, findSession } from "./sessions.js";

/** One input and what answers it. */
export interface Exchange {
  /** The id of its user message: the front end's own, if one sent it. */
  readonly id: string;
  /** The id of its answer as a whole, which is its turn's if it has one. */
  readonly answerId: string;
  /** Unset if it was imported, or copied from a session that has been deleted. */
  readonly turn: Turn | undefined;
  readonly input: readonly Part[];
  /** The completed messages after the input. */
  readonly messages: Message[];
}

export interface Conversation {
  readonly session: Session | undefined;
  readonly exchanges: readonly Exchange[];
  /** The turns of the session and of those that it was forked from, replaced ones included. */
  readonly turns: readonly Turn[];
  /** True if the transcript is too long, so that its oldest exchanges are left out. */
  readonly isCut: boolean;
}

export function hasEnded({ state }: Turn): boolean {
  return state === TurnState.COMPLETED || state === TurnState.FAILED || state === TurnState.CANCELLED;
}

/** True if a chat front end submitted the turn. */
export function isFromFrontEnd(turn: Turn | undefined): boolean {
  return turn?.origin?.protocol === "ag-ui" || turn?.origin?.protocol === "ai-sdk";
}

/** Returns what the user wrote, which is nothing if a schedule or the agent started the turn. */
export function spokenInput({ turn, input }: Exchange): Part[] {
  return turn?.cause ? [] : withoutNotes(input).filter(({ fromTool }) => !fromTool);
}

/** Returns the exchange that is under way, or else the last. */
export function currentExchange({ exchanges }: Conversation): Exchange | undefined {
  return exchanges.find(({ turn }) => turn && !hasEnded(turn)) ?? exchanges.at(-1);
}

export async function readConversation(chat: Chat, known?: Session): Promise<Conversation> {
  const { rota } = chat;
  const session = known ?? (await findSession(chat));
  if (!session) return { session, exchanges: [], turns: [], isCut: false };
  // The turns are read last, so that no message is of a turn that is missing.
  const { messages, isCut } = await messagesOf(chat, session.id);
  const sinceMs = isCut && messages[0]?.createTime ? timestampMs(messages[0].createTime) : 0;
  const own = await turnsOf(rota, session.id, sinceMs);
  const turns = [...(await turnsOfSources(rota, session, sinceMs)), ...own];
  const replaced = new Set([
    ...own.map((turn) => turn.replaceTurnId),
    ...(await copiedExclusions(rota, session)),
  ]);

  const exchanges = exchangesOf(messages, new Map(turns.map((turn) => [turn.id, turn])));
  const begun = new Set(exchanges.map(({ answerId }) => answerId));
  // The cut may fall inside the oldest exchange.
  if (isCut && exchanges.length > 1 && exchanges[0]?.input.length === 0) exchanges.shift();
  for (const turn of own) {
    if (begun.has(turn.id) || turn.state === TurnState.SCHEDULED || (turn.dueTime && hasEnded(turn)))
      continue;
    if (isCut && hasEnded(turn)) continue;
    // A turn that was stopped in the queue keeps its place, and one that is still there comes last.
    const isLater = (each: Exchange) =>
      each.turn?.sessionId === session.id && each.turn.firstSequence > turn.firstSequence;
    const place = hasEnded(turn) ? exchanges.findIndex(isLater) : -1;
    exchanges.splice(place < 0 ? exchanges.length : place, 0, exchangeOf(turn.id, turn, turn.input));
  }
  return {
    session,
    turns,
    isCut,
    exchanges: exchanges.filter(({ answerId }) => !replaced.has(answerId)),
  };
}

function exchangesOf(messages: readonly Message[], turns: ReadonlyMap<string, Turn>): Exchange[] {
  const exchanges: Exchange[] = [];
  for (const message of messages) {
    const { id, turnId, role, parts } = message;
    const last = exchanges.at(-1);
    const isInput = role === Role.USER;
    const goesOn = turnId ? last?.answerId === turnId : last && !isInput;
    if (last && goesOn) {
      // A user message that is no steer is the server's request to repair an answer.
      if (!isInput || message.steers) last.messages.push(message);
      continue;
    }
    const exchange = exchangeOf(turnId || `${id}-answer`, turns.get(turnId), isInput ? parts : []);
    if (!isInput) exchange.messages.push(message);
    exchanges.push(exchange);
  }
  return exchanges;
}

export function exchangeOf(answerId: string, turn: Turn | undefined, input: readonly Part[]): Exchange {
  const id = (isFromFrontEnd(turn) && turn?.origin?.messageId) || `${answerId}-input`;
  return { id, answerId, turn, input, messages: [] };
}

async function messagesOf(
  { rota, signal }: Chat,
  sessionId: string,
): Promise<{ messages: Message[]; isCut: boolean }> {
  const messages: Message[] = [];
  let pageToken = "";
  let pages = 0;
  do {
    signal.throwIfAborted();
    const page = await rota.sessions.listMessages({
      sessionId,
      newestFirst: true,
      pageSize: limits.pageSize,
      pageToken,
    });
    messages.push(...page.messages);
    pageToken = page.nextPageToken;
  } while (pageToken && ++pages < chatLimits.historyPages);
  return { messages: messages.reverse(), isCut: pageToken !== "" };
}

/** Returns a session's turns, oldest first. It stops at the page that has one which ended before `sinceMs`. */
async function turnsOf(
  rota: Rota,
  sessionId: string,
  sinceMs: number,
  states: TurnState[] = [],
): Promise<Turn[]> {
  const turns: Turn[] = [];
  let pageToken = "";
  do {
    const page = await rota.turns.listTurns({ sessionId, states, pageSize: limits.pageSize, pageToken });
    turns.push(...page.turns);
    const isPast = page.turns.some(
      ({ startTime, endTime }) => startTime && endTime && timestampMs(endTime) < sinceMs,
    );
    pageToken = isPast ? "" : page.nextPageToken;
  } while (pageToken);
  return turns.sort((a, b) => Number(a.firstSequence - b.firstSequence));
}

/** A fork copies messages and not turns, and only a turn has the front end's id for its input. */
async function turnsOfSources(rota: Rota, { origin }: Session, sinceMs: number): Promise<Turn[]> {
  if (!origin) return [];
  const key = { case: "sessionId", value: origin.sessionId } as const;
  const found = await rota.sessions.getSession({ key }).catch(ignoring(ErrorReason.SESSION_NOT_FOUND));
  if (!found?.session) return [];
  return [
    ...(await turnsOfSources(rota, found.session, sinceMs)),
    ...(await turnsOf(rota, origin.sessionId, sinceMs)),
  ];
}

/** Returns the turns that had been replaced in what a fork copied, which is all that precedes its first turn. */
async function copiedExclusions(rota: Rota, { id: sessionId, origin }: Session): Promise<string[]> {
  const turnIds: string[] = [];
  if (!origin) return turnIds;
  let pageToken = "";
  do {
    const page = await rota.events.listEvents({ sessionId, pageSize: limits.pageSize, pageToken });
    for (const { payload } of page.events) {
      if (payload.case === "turnQueued") return turnIds;
      if (payload.case === "turnExcluded" && !payload.value.effects) turnIds.push(payload.value.turnId);
    }
    pageToken = page.nextPageToken;
  } while (pageToken);
  return turnIds;
}

/** Returns the turns of a chat that have not ended, oldest first, without reading its transcript. */
export function openTurnsOf({ rota }: Chat, { id: sessionId }: Session): Promise<Turn[]> {
  const states = [TurnState.QUEUED, TurnState.RUNNING, TurnState.WAITING, TurnState.CANCELLING];
  return turnsOf(rota, sessionId, 0, states);
}
