/**
 * Tells a retry from a new request. The SDKs send no idempotency key, but they count their attempts in a header, so a
 * first attempt always begins a turn and a later one joins the turn of the same bytes. A client that does not count is
 * treated as an MCP host is: its request joins a turn whose answer was never sent, and that nobody is waiting for.
 *
 * A retry of a request whose answer was lost has the same bytes as a retry of a repeat that never arrived. Only the
 * first is likely within the SDK's backoff of that answer. Later, either guess may be wrong, so the retry is refused.
 */

import { hash } from "node:crypto";
import { timestampMs } from "@bufbuild/protobuf/wkt";
import { LRUCache } from "lru-cache";
import { digest } from "../../../base/digest.js";
import { openAiLimits } from "../../../base/limits.js";
import { ConnectError, type Turn, TurnState } from "../../../client/index.js";
import type { Incoming } from "../../host.js";
import type { Client } from "../protocol/client.js";
import { ApiError } from "../protocol/errors.js";
import { replyId } from "../protocol/ids.js";
import { keyLabels } from "../protocol/terms.js";
import { findTurn } from "./find.js";

/** What a node knows of the requests that have come to it. It only sharpens what the turns' own records say. */
export class Attempts {
  /** The turns that a request is being answered from, each with how many. */
  readonly attended = new Map<string, number>();
  /** The requests that were refused before they had a turn, and told to try again. */
  readonly refused = new LRUCache<string, true>({
    max: openAiLimits.refusedRequests,
    ttl: openAiLimits.lostAnswerMs,
  });
}

/** One attempt at a request. */
export class Attempt {
  /** The `origin.message_id` of its turn begins with this, by which a reused idempotency key is noticed. */
  readonly bodyHash: string;
  readonly #localKey: string;
  /** How many attempts came before it, or undefined if the client does not say. */
  readonly #count: number | undefined;
  readonly #idempotencyKey: string;
  #hasTurn = false;
  /** True once it has joined the turn of an earlier request. */
  isRepeat = false;

  constructor(
    private readonly node: Attempts,
    { requestHeader: header }: Incoming,
    body: Uint8Array,
  ) {
    const count = header.get("x-stainless-retry-count") ?? "";
    this.#count = /^\d+$/.test(count) ? Number(count) : undefined;
    this.#idempotencyKey = header.get("idempotency-key") ?? "";
    this.bodyHash = hash("sha256", body, "hex");
    this.#localKey = digest([header.get("authorization"), this.bodyHash]);
  }

  /** Returns what a turn that this request begins is labelled with. It is the same for all of one user's tokens. */
  keyFor({ caller, userId, chatId }: Client): string {
    const sender = caller.grant?.userId ? "" : caller.credentialId;
    return digest([
      sender,
      userId,
      chatId,
      ...(this.#idempotencyKey ? [this.#idempotencyKey] : ["", this.bodyHash]),
    ]);
  }

  /** Returns the turn that an earlier attempt began in a session of this user's, and the id of the request's newest turn. */
  async earlier(client: Client, userId: string): Promise<{ turn?: Turn; newestId: string }> {
    const filter = {
      labels: { [keyLabels.request]: this.keyFor(client) },
      pageSize: openAiLimits.candidates,
    };
    const { turns } = await client.rota.turns.listTurns(filter, client.call);
    const newestId = turns[0]?.id ?? "";
    for (const { id } of this.#joinable(turns)) {
      const { turn } = (await findTurn({ ...client, userId }, id)) ?? {};
      if (!turn) continue;
      this.isRepeat = turn.origin?.messageId.startsWith(this.bodyHash) ?? false;
      if (!this.isRepeat)
        throw new ApiError(
          400,
          "idempotency_key_reused",
          "The Idempotency-Key was used for a different request.",
        );
      if (this.#isTooLateFor(turn)) throw ambiguousRetry(turn);
      return { turn, newestId };
    }
    return { newestId };
  }

  #isTooLateFor(turn: Turn): boolean {
    if (this.#idempotencyKey || !turn.acknowledged || !turn.endTime) return false;
    return idleMs(turn) > backoffMs(this.#count ?? 0) + openAiLimits.retrySlackMs;
  }

  /** Returns the turns that it may join, best first. */
  #joinable(turns: readonly Turn[]): readonly Turn[] {
    if (this.#idempotencyKey) return turns;
    if (this.#count === 0) return [];
    const unsent = turns.filter((turn) => !turn.acknowledged && idleMs(turn) < openAiLimits.retryWindowMs);
    const abandoned = unsent.filter(({ id }) => !this.node.attended.has(id));
    if (this.#count === undefined) return abandoned;
    if (this.node.refused.has(this.#localKey)) return abandoned;
    return [...abandoned, ...unsent, ...turns.filter((turn) => idleMs(turn) < openAiLimits.lostAnswerMs)];
  }

  /** Records that the request has its turn, and is waiting for it until `signal` aborts. */
  attend({ id }: Turn, signal: AbortSignal): void {
    const { attended, refused } = this.node;
    this.#hasTurn = true;
    refused.delete(this.#localKey);
    if (signal.aborted) return;
    attended.set(id, (attended.get(id) ?? 0) + 1);
    signal.addEventListener("abort", () => {
      const others = (attended.get(id) ?? 1) - 1;
      if (others > 0) attended.set(id, others);
      else attended.delete(id);
    });
  }

  /** Records an error. Only a rate limit is sure to have done nothing, and only on a first attempt. */
  failed({ status }: ApiError): void {
    if (status === 429 && this.#count === 0 && !this.#hasTurn) this.node.refused.set(this.#localKey, true);
  }
}

/** Returns the most that an SDK waits in all before this retry: half a second, doubled each time up to eight. */
function backoffMs(count: number): number {
  const doublings = Math.min(count, 4);
  return 500 * (2 ** doublings - 1) + 8000 * (count - doublings);
}

function ambiguousRetry({ id: turnId }: Turn): ApiError {
  const path = `/v1/responses/${replyId("resp_", { turnId, number: 0 })}`;
  return new ApiError(
    409,
    "ambiguous_retry",
    `An identical request has been answered, and this retry may be of that one or of a new one. Nothing was run. Fetch the earlier answer from ${path}, or send the request again to run it anew. An Idempotency-Key header prevents this.`,
    { headers: { "rota-turn-id": turnId } },
  );
}

/** Returns how long ago a turn stopped. A waiting turn does not say when it began to wait, so its start is used. */
function idleMs({ state, createTime, endTime }: Turn): number {
  const since = endTime ?? (state === TurnState.WAITING ? createTime : undefined);
  return since ? Date.now() - timestampMs(since) : 0;
}

/** Records that the client is about to be told of a turn. If that fails, the answer is still sent. */
export async function acknowledge({ rota, call }: Client, turn: Turn): Promise<void> {
  if (turn.acknowledged || call.signal.aborted) return;
  await rota.turns.acknowledgeTurn({ turnId: turn.id }, call).catch((error: unknown) => {
    if (!(error instanceof ConnectError)) throw error;
  });
}
