/** Serves the two requests that make the agent answer. */

import { digest } from "../../base/digest.js";
import { ConnectError, type Turn } from "../../client/index.js";
import type { Exchange } from "./exchange.js";
import { type Client, clientOf } from "./protocol/client.js";
import { ApiError, toApiError } from "./protocol/errors.js";
import { keyLabels, termsOf } from "./protocol/terms.js";
import { chunksOf, completionOf } from "./replies/chat.js";
import type { Piece, Reply } from "./replies/reply.js";
import { emptyResponse, eventsOf, responseOf } from "./replies/responses.js";
import { followReply } from "./replies/turn-replies.js";
import { readChatRequest } from "./requests/chat.js";
import type { Prompt } from "./requests/request.js";
import { readResponsesRequest } from "./requests/responses.js";
import type { Target } from "./turns/answers.js";
import { Attempt, type Attempts, acknowledge } from "./turns/retries.js";
import { start } from "./turns/start.js";

type Pieces = AsyncGenerator<[Piece, Reply]>;

export async function createCompletion(exchange: Exchange, attempts: Attempts): Promise<void> {
  const { bytes, json } = await exchange.readBody();
  const prompt = readChatRequest(json);
  const { pieces } = await accept(exchange, new Attempt(attempts, exchange.incoming, bytes), prompt);
  if (prompt.stream) return exchange.stream(chunksOf(pieces, prompt.agentId, prompt.includesUsage));
  exchange.send(completionOf(await finished(pieces), prompt.agentId));
}

export async function createResponse(exchange: Exchange, attempts: Attempts): Promise<void> {
  const { bytes, json } = await exchange.readBody();
  const prompt = readResponsesRequest(json);
  const { turn, pieces } = await accept(exchange, new Attempt(attempts, exchange.incoming, bytes), prompt);
  const echo = { turn, prompt };
  if (prompt.stream) return exchange.stream(eventsOf(pieces, echo));
  if (!prompt.background) return exchange.send(responseOf(await finished(pieces), echo));
  for await (const [, reply] of pieces)
    return exchange.send({ ...emptyResponse(reply, echo), status: "queued" });
}

async function accept(
  exchange: Exchange,
  attempt: Attempt,
  prompt: Prompt,
): Promise<{ turn: Turn; pieces: Pieces }> {
  try {
    const client = await clientOf(exchange.host, exchange.incoming, prompt.user);
    const target = await start(client, attempt, prompt);
    const { turn } = target;
    attempt.attend(turn, client.call.signal);
    if (target.number > 0) noteChanges(prompt, turn);
    exchange.setHeader("rota-session-id", turn.sessionId);
    exchange.setHeader("rota-turn-id", turn.id);
    if (attempt.isRepeat) exchange.setHeader("idempotent-replayed", "true");
    const names = [...prompt.ignored].filter((name) => /^[\w.-]{1,64}$/.test(name));
    exchange.setHeader("rota-ignored-params", names.slice(0, 64).join(", "));
    return { turn, pieces: deliver(client, prompt, target) };
  } catch (thrown) {
    const error = toApiError(thrown, exchange.host.log);
    attempt.failed(error);
    throw error;
  }
}

/** A turn keeps the settings that it began with. This notes those that a later request in it would change. */
function noteChanges(prompt: Prompt, turn: Turn): void {
  const { tools = [] } = turn.settings ?? {};
  const terms = termsOf(turn);
  const names = (all: readonly { name: string }[]) => all.map(({ name }) => name).join();
  if (names(prompt.tools) !== names(tools)) prompt.ignored.add("tools");
  if (prompt.maxTokens && prompt.maxTokens !== terms.maxTokens) prompt.ignored.add("max_tokens");
  if (prompt.agentId !== terms.agentId) prompt.ignored.add("model");
  if (prompt.temperature !== undefined && prompt.temperature !== turn.settings?.overrides?.temperature)
    prompt.ignored.add("temperature");
  const { instructions } = prompt;
  const isKept =
    instructions === turn.settings?.overrides?.instructions ||
    digest(instructions) === turn.labels[keyLabels.instructions];
  if (instructions && !isKept) prompt.ignored.add("instructions");
}

/** Yields the reply's pieces, and does what its delivery means for the turn. */
async function* deliver(client: Client, prompt: Prompt, { turn, number }: Target): Pieces {
  const toldAt = prompt.stream || prompt.background ? "begin" : "end";
  let hasEnded = false;
  try {
    for await (const [piece, reply] of followReply(client, turn, number)) {
      if (piece.type === "end") {
        hasEnded = true;
        await conclude(client, prompt, turn, reply);
      }
      if (piece.type === toldAt) await acknowledge(client, turn);
      yield [piece, reply];
    }
  } finally {
    // A chat's stop button only closes the stream. Any other client's turn goes on, and can be fetched or joined.
    const isStop = client.chatId && prompt.stream && !prompt.background && client.call.signal.aborted;
    if (isStop && !hasEnded) await cancel(client, turn, "The user stopped the answer.");
  }
}

/** Cancels a turn that nobody will read more of, and fails a reply that is not what the request demanded. */
async function conclude(client: Client, prompt: Prompt, turn: Turn, reply: Reply): Promise<void> {
  const kind = reply.ending?.kind;
  if (kind === "cut") await cancel(client, turn, "The answer reached the request's limit on tokens.");
  if (kind === "answered" && prompt.mustCall) {
    const message = "The agent answered without the function call that tool_choice requires.";
    reply.ending = {
      kind: "failed",
      error: new ApiError(502, "tool_choice_not_met", message, { param: "tool_choice" }),
    };
  }
}

async function cancel({ rota }: Client, { id }: Turn, reason: string): Promise<void> {
  await rota.turns.cancelTurn({ turnId: id, reason }).catch((error: unknown) => {
    if (!(error instanceof ConnectError)) throw error;
  });
}

/** Waits for the whole reply. Throws if it failed or was cancelled, so that a part is never taken for an answer. */
async function finished(pieces: Pieces): Promise<Reply> {
  let whole: Reply | undefined;
  for await (const [, reply] of pieces) whole = reply;
  if (whole?.ending && "error" in whole.ending) throw whole.ending.error;
  return whole as Reply;
}
