/** Reads a response in Anthropic's Messages format. */
import type {
  BetaContentBlock,
  BetaMessage,
  BetaMessageDeltaUsage,
  BetaRawContentBlockDelta,
  BetaRawMessageStreamEvent,
  BetaTextCitation,
} from "@anthropic-ai/sdk/resources/beta/messages/messages";
import { sourceReader } from "../../arguments.js";
import { Rejection } from "../../http/failure.js";
import type { Draft, ReplyBuilder } from "../../reply/builder.js";
import { type Ending, endingOf } from "../../reply/ending.js";
import { malformed } from "../../reply/malformed.js";
import type { Exchange, Reader } from "../format.js";

export interface MessagesState {
  signature?: string;
  redactedData?: string;
  /** The digest of the request that a thinking block answered. */
  prefix?: string;
  citations?: object[];
  /** The block of a call to one of the provider's built-in tools, without its input. */
  call?: object;
  /** Raw blocks to send back unchanged, after this part's own block. */
  blocks?: object[];
  /** The first release stored Anthropic's own compaction summary as text, with the type "compaction". */
  type?: string;
}

const endings: Record<string, Ending> = {
  end_turn: "complete",
  tool_use: "complete",
  stop_sequence: "complete",
  max_tokens: "truncated",
  model_context_window_exceeded: "windowFull",
  refusal: "refused",
  server_timeout: "unavailable",
};

type Counts = Partial<Omit<BetaMessageDeltaUsage, "fallback_credit">>;

export class MessagesReader implements Reader {
  readonly #open = new Map<number, Draft<MessagesState>>();
  /** Arguments that came with the start of a call's block. Streamed ones replace them. */
  readonly #initialInputs = new Map<Draft, string>();
  #usage: Counts = {};
  #finish?: string | null;
  #details?: BetaMessage["stop_details"];

  constructor(
    private readonly reply: ReplyBuilder,
    private readonly prefix: string,
    private readonly resume: () => Exchange,
  ) {}

  event(data: string): void {
    if (data === "[DONE]") return;
    const event: BetaRawMessageStreamEvent | { type?: "error" | "ping" } = JSON.parse(data);
    switch (event.type) {
      case "content_block_delta":
        this.#readDelta(event.index, event.delta);
        break;
      case "content_block_start":
        this.#readBlock(event.index, event.content_block, () => sourceReader(data)("content_block", "input"));
        break;
      case "message_start":
        this.#count(event.message.usage);
        break;
      case "message_delta":
        this.#count(event.usage);
        this.#finish = event.delta.stop_reason ?? this.#finish;
        this.#details = event.delta.stop_details;
        break;
      default:
        if (event.type === "error" || "error" in event) throw new Rejection(data);
    }
  }

  whole(json: string): void {
    const message: BetaMessage = JSON.parse(json);
    if (!Array.isArray(message.content)) throw new Rejection(json);
    this.#count(message.usage);
    const source = sourceReader(json);
    for (const [index, block] of message.content.entries())
      this.#readBlock(index, block, () => source("content", index, "input"));
    // A body that parsed is complete, whether or not it says why the model stopped.
    this.#finish = message.stop_reason ?? "end_turn";
    this.#details = message.stop_details;
  }

  end(): "complete" | "truncated" | Exchange {
    for (const [draft, input] of this.#initialInputs) if (!draft.text) this.reply.write(draft, input);
    const { drafts } = this.reply;
    for (const draft of drafts)
      for (const citation of draft.citations ?? []) citation.answerText = draft.text;
    if (this.#finish === "pause_turn" || this.#finish === "compaction")
      return drafts.some(({ kind }) => kind === "toolCall") ? "complete" : this.resume();
    const detail = this.#details?.type === "refusal" ? this.#details.explanation : undefined;
    return endingOf(this.#finish, endings, { isEmpty: drafts.length === 0, detail });
  }

  #readBlock(index: number, block: BetaContentBlock, input: () => string): void {
    const { reply, prefix } = this;
    let draft: Draft<MessagesState>;
    switch (block.type) {
      case "text":
        draft = reply.open("text");
        reply.write(draft, block.text);
        for (const citation of block.citations ?? []) cite(draft, citation);
        break;
      case "thinking":
        draft = reply.open("reasoning", { data: { signature: block.signature, prefix } });
        reply.write(draft, block.thinking);
        break;
      case "redacted_thinking":
        draft = reply.open("reasoning", { data: { redactedData: block.data, prefix } });
        break;
      case "tool_use":
        draft = reply.open("toolCall", { name: block.name, callId: block.id });
        break;
      case "server_tool_use":
      case "mcp_tool_use":
        draft = reply.open("providerCall", {
          name: block.name,
          callId: block.id,
          data: { call: { ...block, input: undefined } },
        });
        break;
      default:
        draft = this.#keepRawBlock(block);
    }
    if ("input" in block && Object.keys(block.input ?? {}).length > 0)
      this.#initialInputs.set(draft, input());
    this.#open.set(index, draft);
  }

  /** Attaches a block that has no part type to a draft, so that it is sent back in its place. Returns that draft. */
  #keepRawBlock(block: BetaContentBlock): Draft<MessagesState> {
    const { reply } = this;
    if (block.type === "fallback") {
      // Another model takes over. The refused model's calls must not run, and its thinking must not be sent back.
      reply.drafts = reply.drafts.filter(({ kind }) => kind !== "toolCall");
      for (const draft of reply.drafts as Draft<MessagesState>[]) {
        const isThinking = draft.kind === "reasoning" && !draft.data?.blocks;
        const isUnanswered = draft.kind === "providerCall" && !draft.resultJson;
        if (isThinking || isUnanswered) draft.data = { blocks: draft.data?.blocks };
      }
    }
    let holder = reply.drafts.at(-1) as Draft<MessagesState> | undefined;
    if ("tool_use_id" in block) {
      // The call is in the previous reply if that also called one of Rota's tools.
      const call: Draft =
        reply.drafts.find(({ kind, callId }) => kind === "providerCall" && callId === block.tool_use_id) ??
        reply.open("providerCall", { name: block.type.replace(/_tool_result$/, "") });
      call.resultJson = JSON.stringify(block.content, (key, value) =>
        key.startsWith("encrypted_") ? undefined : value,
      );
      call.isError = ("is_error" in block && block.is_error) || "error_code" in Object(block.content);
      holder = reply.drafts.at(-1) as Draft<MessagesState>;
    }
    if (holder?.kind !== "providerCall") holder = reply.open("reasoning");
    holder.data = { ...holder.data, blocks: [...(holder.data?.blocks ?? []), block] };
    return holder;
  }

  #readDelta(index: number, delta: BetaRawContentBlockDelta): void {
    const draft = this.#open.get(index);
    if (!draft) throw malformed(`a delta came for block ${index}, which had not started`);
    switch (delta.type) {
      case "text_delta":
        this.reply.write(draft, delta.text);
        break;
      case "thinking_delta":
        this.reply.write(draft, delta.thinking);
        break;
      case "input_json_delta":
        this.reply.write(draft, delta.partial_json);
        break;
      case "signature_delta":
        draft.data = { ...draft.data, signature: delta.signature };
        break;
      case "citations_delta":
        cite(draft, delta.citation);
        break;
      case "compaction_delta":
        Object.assign(draft.data?.blocks?.at(-1) ?? {}, delta, { type: "compaction" });
    }
  }

  /** Merges in new token counts. A later count replaces an earlier one, but may omit what has not changed. */
  #count(counts: Counts | undefined): void {
    const given = Object.entries(counts ?? {}).filter(([, value]) => value !== null);
    const usage: Counts = { ...this.#usage, ...Object.fromEntries(given) };
    // Some compatible servers end with a zero for the input that they counted at the start.
    if (!usage.input_tokens && !usage.cache_read_input_tokens) usage.input_tokens = this.#usage.input_tokens;
    this.#usage = usage;
    // The totals leave out what Anthropic's own compaction used.
    const compactions = usage.iterations?.filter(({ type }) => type === "compaction") ?? [];
    const sum = (
      key: "input_tokens" | "output_tokens" | "cache_read_input_tokens" | "cache_creation_input_tokens",
    ) => compactions.reduce((total, each) => total + (each[key] ?? 0), usage[key] ?? 0);
    const cachedInputTokens = sum("cache_read_input_tokens");
    const cacheWriteTokens = sum("cache_creation_input_tokens");
    this.reply.count({
      inputTokens: sum("input_tokens") + cachedInputTokens + cacheWriteTokens,
      outputTokens: sum("output_tokens"),
      cachedInputTokens,
      cacheWriteTokens,
      reasoningTokens: usage.output_tokens_details?.thinking_tokens,
    });
  }
}

function cite(draft: Draft<MessagesState>, citation: BetaTextCitation): void {
  draft.data = { citations: [...(draft.data?.citations ?? []), citation] };
  draft.citations ??= [];
  draft.citations.push({
    url: "url" in citation ? citation.url : "source" in citation ? citation.source : "",
    title: ("title" in citation ? citation.title : citation.document_title) ?? "",
    sourceText: citation.cited_text,
  });
}
