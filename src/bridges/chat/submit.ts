/** Carries out a request's intent, by submitting at most one turn. */

import type { MessageInitShape } from "@bufbuild/protobuf";
import { durationFromMs } from "@bufbuild/protobuf/wkt";
import { digest } from "../../base/digest.js";
import { chatLimits } from "../../base/limits.js";
import {
  BusyPolicy,
  Code,
  ConnectError,
  ErrorReason,
  errorDetail,
  isAsleep,
  type MessageSchema,
  type Part,
  Role,
  type Session,
  type SubmitTurnRequestSchema,
  type Turn,
  TurnCauseKind,
  TurnState,
} from "../../client/index.js";
import { ignoring } from "../errors.js";
import {
  type Conversation,
  type Exchange,
  exchangeOf,
  hasEnded,
  isFromFrontEnd,
  readConversation,
  spokenInput,
} from "./conversation.js";
import { isRefused } from "./errors.js";
import { withBytes, withKnownBytes } from "./files.js";
import {
  attemptLabel,
  type Intent,
  intentOf,
  type SentMessage,
  type Submission,
  tooFarBack,
} from "./intent.js";
import { contextNote } from "./notes.js";
import { pageLabel } from "./seen.js";
import type { Chat } from "./sessions.js";

type TurnRequest = MessageInitShape<typeof SubmitTurnRequestSchema> & { $typeName?: undefined };
type Imported = MessageInitShape<typeof MessageSchema>;
type Change = Exclude<Intent, { type: "follow" }>;

/** The conversation after a request, and the exchange that the request made or repeats, if any. */
export interface Submitted {
  readonly conversation: Conversation;
  readonly exchange: Exchange | undefined;
}

/** Submits what a request asks for. If another request has changed the chat meanwhile, this one is judged again. */
export async function submit(chat: Chat, read: Conversation, submission: Submission): Promise<Submitted> {
  let conversation = read;
  for (let round = 0; ; round++) {
    const intent = intentOf(conversation, submission);
    if (intent.type === "follow") return { conversation, exchange: intent.exchange };
    try {
      return await new Submitter(chat, conversation, submission, intent).carryOut(round);
    } catch (error) {
      if (round === 2 || !races.includes(errorDetail(error)?.reason ?? ErrorReason.UNSPECIFIED)) throw error;
      conversation = await readConversation(chat);
    }
  }
}

const races = [ErrorReason.REQUEST_ID_REUSED, ErrorReason.WRONG_TURN_STATE, ErrorReason.TURN_NOT_FOUND];

/** Cancels turns, and waits until they have ended. */
export async function stopTurns(
  { rota, signal }: Chat,
  turns: readonly Turn[],
  reason: string,
): Promise<void> {
  const timeout = durationFromMs(chatLimits.stopMs);
  // The queued ones go first, or each would start as the one before it ended.
  for (const { id: turnId } of turns.toReversed())
    await rota.turns.cancelTurn({ turnId, reason }).catch(ignoring(ErrorReason.WRONG_TURN_STATE));
  for (const { id: turnId } of turns)
    await rota.turns.waitTurn({ turnId, untilTerminal: true, timeout }, { signal });
}

/**
 * Waits for the turns ahead of a new one, and reads the chat again. An answer that the new message interrupts has its
 * text in the transcript only once it has stopped.
 */
export async function afterEarlierTurns(chat: Chat, submitted: Submitted): Promise<Submitted> {
  const { conversation, exchange } = submitted;
  if (!exchange) return submitted;
  const earlier = conversation.exchanges.slice(0, conversation.exchanges.indexOf(exchange));
  const { session } = conversation;
  // A turn may also have ended between the reading of the messages and that of the turns.
  const isWhole = (turn: Turn) =>
    hasEnded(turn) && (turn.sessionId !== session?.id || turn.lastSequence <= session.lastSequence);
  const open = earlier.flatMap(({ turn }) => (turn && !isWhole(turn) ? turn : []));
  if (open.length === 0) return submitted;
  for (const { id: turnId } of open) {
    let turn: Turn | undefined;
    do ({ turn } = await chat.rota.turns.waitTurn({ turnId }, { signal: chat.signal }));
    while (turn && !hasEnded(turn) && turn.state !== TurnState.WAITING);
    if (turn?.state === TurnState.WAITING) break;
  }
  const fresh = await readConversation(chat);
  const same = fresh.exchanges.find(({ answerId }) => answerId === exchange.answerId);
  return same ? { conversation: fresh, exchange: same } : submitted;
}

class Submitter {
  constructor(
    private readonly chat: Chat,
    private readonly conversation: Conversation,
    private readonly submission: Submission,
    private readonly intent: Change,
  ) {}

  async carryOut(round: number): Promise<Submitted> {
    const { intent, conversation } = this;
    const { session, exchanges } = conversation;
    if (intent.type === "append")
      return session ? this.#append(session, intent.message) : this.#begin(intent.message, round);
    const { exchange, message } = intent;
    const kept = exchanges.slice(0, exchanges.indexOf(exchange));
    if (exchange !== exchanges.at(-1) || exchange.turn?.sessionId !== session?.id)
      return this.#branch(session as Session, kept, exchange, message);
    const replaceTurnId = exchange.answerId;
    const input = message && (await this.#input(kept, message.parts()));
    return this.#after(kept, await this.#submit([replaceTurnId], { replaceTurnId, input }));
  }

  /** Starts the chat's first session. A history that the front end already has is imported, as what was said alone. */
  async #begin(message: SentMessage, round: number): Promise<Submitted> {
    const { chat, submission } = this;
    if (chat.caller.grant && !chat.userId)
      throw new ConnectError(
        "This token is bound to its sessions, so a chat's id must be one of theirs.",
        Code.NotFound,
      );
    const history = submission.messages.slice(0, submission.messages.indexOf(message)).flatMap(importable);
    const input = await this.#input([], message.parts());
    // All first messages share a request id, so that only one makes a session. A later round finds that id spent on a
    // session that has since been deleted.
    const key = round === 0 ? [] : [this.intent.attempt];
    await this.#submit(key, { input, newSession: this.#newSession(history) });
    return this.#reread(message.id);
  }

  async #append(session: Session, message: SentMessage): Promise<Submitted> {
    const { exchanges } = this.conversation;
    const input = await this.#input(exchanges, message.parts());
    const request = { sessionId: session.id, input, ifBusy: this.#busyPolicy() };
    return this.#after(exchanges, await this.#submit([session.id, message.id], request));
  }

  /** A user who writes on has given up the answer that they were watching, or the request that it made of them. */
  #busyPolicy(): BusyPolicy {
    const active = this.conversation.exchanges.find(({ turn }) => turn && !hasEnded(turn));
    const turn = active?.turn;
    if (!turn || isAsleep(turn)) return BusyPolicy.ENQUEUE;
    const wasSeen = this.submission.messages.some(({ id }) => id === active.id || id === active.answerId);
    const isWaiting = turn.state === TurnState.WAITING;
    if (isFromFrontEnd(turn)) return wasSeen || isWaiting ? BusyPolicy.INTERRUPT : BusyPolicy.ENQUEUE;
    return isWaiting ? BusyPolicy.REJECT : BusyPolicy.ENQUEUE;
  }

  /** Goes back to before an exchange that is not the session's latest turn, and so on in a new session. */
  async #branch(
    session: Session,
    kept: Exchange[],
    exchange: Exchange,
    message?: SentMessage,
  ): Promise<Submitted> {
    const { chat, conversation } = this;
    const parts = message?.parts() ?? spokenInput(exchange);
    if (!chat.caller.canRun || (chat.caller.grant && !chat.userId))
      throw new ConnectError(
        "This credential cannot make the session that an earlier edit needs.",
        Code.PermissionDenied,
      );
    if (parts.length === 0)
      throw new ConnectError(
        "No user asked for this answer, so only the last can be given again.",
        Code.FailedPrecondition,
      );
    if (conversation.isCut && kept.length === 0) throw tooFarBack();
    const input = await this.#input(kept, parts);
    const key = [session.id, exchange.answerId, this.intent.attempt];

    const own = conversation.turns.filter((turn) => turn.sessionId === session.id && !hasEnded(turn));
    const left = own.filter(
      ({ state, cause }) => state !== TurnState.SCHEDULED || cause?.kind === TurnCauseKind.FOLLOW_UP,
    );
    await stopTurns(chat, left, "The user went back to an earlier message.");
    const target = await this.#copyOf(session, kept, key);
    await this.#submit(key, { ...target, input, leaveSessionIds: [session.id] });
    return this.#reread(message?.id ?? exchange.id);
  }

  /** Returns where to submit a turn that follows only these exchanges: a fork if their last turn is still stored. */
  async #copyOf(session: Session, kept: readonly Exchange[], key: string[]): Promise<TurnRequest> {
    const { rota } = this.chat;
    const last = kept.findLast(({ turn }) => !turn || turn.startTime)?.turn;
    if (last) {
      const request = {
        requestId: `chat-fork:${digest(key)}`,
        sessionId: last.sessionId,
        throughTurnId: last.id,
      };
      return { sessionId: (await rota.sessions.forkSession(request)).session?.id };
    }
    const history: Imported[] = [];
    for (const exchange of kept) {
      history.push({ role: Role.USER, parts: await withBytes(rota, session.id, spokenInput(exchange)) });
      for (const { role, parts } of exchange.messages)
        history.push({ role, parts: parts.filter(({ kind }) => kind.case === "text" && kind.value) });
    }
    return { newSession: this.#newSession(history.filter(({ parts }) => parts?.length)) };
  }

  #newSession(history: Imported[]): TurnRequest["newSession"] {
    const { agentId, userId, labels } = this.chat;
    return { agentId, userId, labels, history };
  }

  async #input(earlier: readonly Exchange[], parts: Part[]): Promise<Part[]> {
    const { session, exchanges } = this.conversation;
    const whole = session ? await withKnownBytes(this.chat.rota, session.id, exchanges, parts) : parts;
    return whole.length === 0 ? [] : [...contextNote(this.submission.context, earlier), ...whole];
  }

  async #submit(key: string[], request: TurnRequest): Promise<Turn> {
    const { chat, submission, intent } = this;
    const { rota, id, agentId, userId, labels } = chat;
    const { session } = this.conversation;
    const pageId = submission.page.id;
    const timeout = durationFromMs(chatLimits.toolMs);
    const tools = submission.tools.map(({ name, description, parameters }) => {
      return { name, description, inputSchemaJson: parameters ? JSON.stringify(parameters) : "", timeout };
    });
    const messageId = intent.message?.id ?? (intent.type === "replace" ? intent.exchange.id : "");
    const { turn } = await rota.turns.submitTurn({
      ...request,
      requestId: `chat:${digest([agentId, userId, labels, key])}`,
      // If this agent has handed the session off, it stays with the agent that took it.
      agentId: request.newSession || session?.entryAgentId !== agentId ? agentId : "",
      labels: { ...labels, [attemptLabel]: intent.attempt, ...(pageId && { [pageLabel]: pageId }) },
      origin: { protocol: submission.protocol, contextId: id, messageId },
      tools,
    });
    return turn as Turn;
  }

  #after(earlier: readonly Exchange[], turn: Turn): Submitted {
    const exchange = exchangeOf(turn.id, turn, turn.input);
    return { conversation: { ...this.conversation, exchanges: [...earlier, exchange] }, exchange };
  }

  async #reread(messageId: string): Promise<Submitted> {
    const conversation = await readConversation(this.chat);
    return { conversation, exchange: conversation.exchanges.findLast(({ id }) => id === messageId) };
  }
}

/** An old message whose file is a link is still worth its text. */
function importable(message: SentMessage): Imported[] {
  const role = message.role === "user" ? Role.USER : Role.ASSISTANT;
  const text = message.text.trim()
    ? [{ role, parts: [{ kind: { case: "text" as const, value: message.text } }] }]
    : [];
  if (role === Role.ASSISTANT) return text;
  try {
    const parts = message
      .parts()
      .filter(({ kind }) => kind.case !== "file" || kind.value.content.case === "data");
    return parts.some(({ kind }) => kind.case === "file") ? [{ role, parts }] : text;
  } catch (error) {
    if (isRefused(error)) return text;
    throw error;
  }
}
