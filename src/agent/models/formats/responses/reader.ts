/** Reads a response in OpenAI's Responses format. */
import type {
  Response,
  ResponseOutputItem,
  ResponseOutputMessage,
  ResponseReasoningItem,
  ResponseStreamEvent,
} from "openai/resources/responses/responses";
import { sourceReader, wireArguments } from "../../arguments.js";
import { Rejection } from "../../http/failure.js";
import type { Draft, ReplyBuilder } from "../../reply/builder.js";
import { type Ending, endingOf } from "../../reply/ending.js";
import { malformed } from "../../reply/malformed.js";
import type { Reader } from "../format.js";

export interface ResponsesState {
  itemId?: string;
  reasoningEncryptedContent?: string | null;
  /** True if the text is the raw reasoning, as open models return it, and not a summary. */
  isRaw?: boolean;
  /** Marks a message as commentary or as the final answer. */
  phase?: string | null;
  namespace?: string;
  /** The raw item of a call to one of the provider's built-in tools. */
  item?: object;
}

const endings: Record<string, Ending> = {
  completed: "complete",
  max_output_tokens: "truncated",
  content_filter: "refused",
};

/** The drafts of one output item. Reasoning has one per summary paragraph; any other item has just one. */
type Drafts = Map<number | "raw", Draft<ResponsesState>>;

export class ResponsesReader implements Reader {
  /** Each item is keyed by both its index and its id, because some servers omit one or change the other. */
  readonly #items = new Map<string | number | undefined, Drafts>();
  #finish?: string;

  constructor(private readonly reply: ReplyBuilder) {}

  event(data: string): void {
    if (data === "[DONE]") return;
    const event: ResponseStreamEvent = JSON.parse(data);
    switch (event.type) {
      case "response.output_text.delta":
      case "response.refusal.delta":
        this.reply.write(this.#draft(this.#item(event.output_index, event.item_id), "text"), event.delta);
        break;
      case "response.function_call_arguments.delta":
        this.reply.write(this.#draft(this.#item(event.output_index, event.item_id), "toolCall"), event.delta);
        break;
      case "response.reasoning_summary_text.delta":
      case "response.reasoning_text.delta": {
        const key = event.type === "response.reasoning_text.delta" ? "raw" : event.summary_index;
        this.reply.write(
          this.#draft(this.#item(event.output_index, event.item_id), "reasoning", key),
          event.delta,
        );
        break;
      }
      case "response.output_item.added":
        this.#items.delete(event.output_index);
        this.#readItem(event.item, event.output_index, false);
        break;
      case "response.output_item.done":
        this.#readItem(event.item, event.output_index, true);
        break;
      case "response.completed":
      case "response.incomplete":
      case "response.failed":
        this.#readEnd(event.response, event.type.slice("response.".length));
        break;
      default:
        if (event.type === "error" || "error" in event) throw new Rejection(data);
    }
  }

  whole(json: string): void {
    const response: Response = JSON.parse(json);
    if (!response.output && !response.status) throw new Rejection(json);
    this.#readEnd(response, response.status ?? "completed");
  }

  end(): "complete" | "truncated" {
    this.reply.drafts = this.reply.drafts.flatMap((draft) => this.#unwrapped(draft) ?? draft);
    return endingOf(this.#finish, endings);
  }

  /** Splits a call to "parallel" into the calls inside it. Models sometimes leak this internal wrapper. */
  #unwrapped({ kind, name, text, callId }: Draft): Draft[] | undefined {
    if (kind !== "toolCall" || name !== "parallel" || this.reply.toolNamed(name)) return undefined;
    const uses: unknown = JSON.parse(wireArguments(text)).tool_uses;
    if (!Array.isArray(uses) || uses.length === 0) return undefined;
    const source = sourceReader(text);
    const calls = uses.map((use, at) => ({
      kind,
      name: /^functions\.(.+)/.exec(use?.recipient_name)?.[1] ?? "",
      text: source("tool_uses", at, "parameters"),
      callId: `${callId}_${at}`,
    }));
    return calls.every((call) => this.reply.toolNamed(call.name) && call.text.startsWith("{"))
      ? calls
      : undefined;
  }

  #readEnd({ usage, error, output, incomplete_details }: Response, status: string): void {
    if (usage) {
      const input: { cached_tokens?: number; cache_write_tokens?: number } = usage.input_tokens_details ?? {};
      this.reply.count({
        inputTokens: usage.input_tokens,
        outputTokens: usage.output_tokens,
        cachedInputTokens: input.cached_tokens,
        cacheWriteTokens: input.cache_write_tokens,
        reasoningTokens: usage.output_tokens_details?.reasoning_tokens,
      });
    }
    if (error) throw new Rejection(JSON.stringify({ error }));
    if (this.#items.size === 0)
      for (const [index, item] of (output ?? []).entries()) this.#readItem(item, index, true);
    this.#finish = incomplete_details?.reason ?? status;
  }

  #readItem(item: ResponseOutputItem, index: number, isDone: boolean): void {
    const drafts = this.#item(index, item.id ?? undefined);
    if (item.type === "reasoning") {
      this.#readReasoning(item, drafts, isDone);
    } else if (item.type === "message") {
      const draft = this.#draft(drafts, "text");
      draft.data = { itemId: item.id, phase: item.phase ?? draft.data?.phase };
      if (isDone) this.#readMessage(item, draft);
    } else if (item.type === "function_call") {
      const draft = this.#draft(drafts, "toolCall");
      Object.assign(draft, {
        name: item.name || draft.name,
        callId: item.call_id || draft.callId,
        data: { itemId: item.id, namespace: item.namespace },
      });
      if (!isDone || !item.arguments) return;
      if (draft.text) draft.text = item.arguments;
      else this.reply.write(draft, item.arguments);
    } else if (isDone) {
      const {
        type,
        id,
        status,
        action,
        arguments: given,
        code,
        queries,
        results,
        outputs,
        output,
        error,
      }: Record<string, unknown> = { ...item };
      const draft = this.#draft(drafts, "providerCall");
      const found = results ?? outputs ?? output ?? error;
      draft.name = String(type).replace(/_call$/, "");
      draft.text = typeof given === "string" ? given : JSON.stringify(action ?? { code, queries });
      draft.resultJson = found ? JSON.stringify(found) : "";
      draft.isError = status === "failed" || Boolean(error);
      draft.data = { itemId: id ? String(id) : undefined, item };
    }
  }

  #readReasoning(item: ResponseReasoningItem, drafts: Drafts, isDone: boolean): void {
    const first = drafts.values().next().value ?? this.#draft(drafts, "reasoning");
    if (isDone) {
      for (const [at, { text }] of (item.summary ?? []).entries())
        this.#fill(this.#draft(drafts, "reasoning", at), text);
      const raw = item.content?.map(({ text }) => text).join("");
      if (raw) this.#fill(this.#draft(drafts, "reasoning", "raw"), raw);
    }
    const encrypted = item.encrypted_content ?? first.data?.reasoningEncryptedContent;
    for (const [key, draft] of drafts)
      if (draft.text) draft.data = { itemId: item.id, isRaw: key === "raw" || undefined };
    if (encrypted) first.data = { ...first.data, itemId: item.id, reasoningEncryptedContent: encrypted };
  }

  #readMessage({ content = [] }: ResponseOutputMessage, draft: Draft): void {
    this.#fill(draft, content.map((part) => (part.type === "refusal" ? part.refusal : part.text)).join(""));
    draft.citations = content.flatMap((part) => {
      if (part.type !== "output_text" || !part.annotations?.length) return [];
      const characters = [...part.text];
      return part.annotations.flatMap((note) => {
        if (note.type !== "url_citation") return "filename" in note ? [{ title: note.filename }] : [];
        return [
          {
            url: note.url,
            title: note.title,
            answerText: characters.slice(note.start_index, note.end_index).join(""),
          },
        ];
      });
    });
  }

  /** Writes a finished item's text, unless it has been streamed. */
  #fill(draft: Draft, text: string): void {
    if (!draft.text) this.reply.write(draft, text);
  }

  #item(index: number | undefined, id: string | undefined): Drafts {
    const drafts: Drafts = this.#items.get(index) ?? this.#items.get(id) ?? new Map();
    if (drafts.size > 0) return drafts;
    if (index !== undefined) this.#items.set(index, drafts);
    if (id !== undefined || index === undefined) this.#items.set(id, drafts);
    return drafts;
  }

  #draft(drafts: Drafts, kind: Draft["kind"], key: number | "raw" = 0): Draft<ResponsesState> {
    let draft = drafts.get(key);
    if (!draft) {
      draft = this.reply.open(kind);
      drafts.set(key, draft);
    }
    if (draft.kind !== kind) throw malformed(`an item of ${draft.kind} went on as ${kind}`);
    return draft;
  }
}
