import { make } from "../../../base/codec/make.js";
import { type Citation, type Part, PartSchema, type Usage, UsageSchema } from "../../../base/contract.js";
import { newId } from "../../../base/ids.js";
import { limits } from "../../../base/limits.js";
import type { ToolDefinition } from "../model.js";
import { type DeltaListener, ModelError, type Reply, type StreamedCall } from "../model.js";
import { encodeState, type PartState } from "../provider-state.js";
import { wireName } from "../wire-name.js";
import { malformed } from "./malformed.js";

/** A part being written. For a call, `text` is its arguments. */
export interface Draft<Data = unknown> extends PartState<Data> {
  readonly kind: "text" | "reasoning" | "toolCall" | "providerCall";
  text: string;
  name?: string;
  /** The result, if this is a call to one of the provider's built-in tools. */
  resultJson?: string;
  isError?: boolean;
  /** The citations, if this is text. */
  citations?: CitationDraft[];
}

type CitationDraft = Partial<Omit<Citation, "$typeName" | "$unknown">>;

/** Token counts as in `Usage`: cached tokens are part of the input, and reasoning is part of the output. */
export type TokenCounts = Partial<Record<(typeof tokenKinds)[number], number | null>>;

const tokenKinds = [
  "inputTokens",
  "outputTokens",
  "cachedInputTokens",
  "cacheWriteTokens",
  "reasoningTokens",
] as const;

/** Collects a reply as a format's reader finds its parts. */
export class ReplyBuilder {
  drafts: Draft[] = [];
  /** The token counts of each request. A reply that the provider pauses takes several requests. */
  readonly #counts: TokenCounts[] = [{}];
  #unsent: { kind: "text" | "reasoning"; text: string }[] = [];
  /** Each call's arguments that the listener has not heard, and the call as it was announced once it had a name. */
  readonly #calls = new Map<Draft, { unsent: string; announced?: StreamedCall }>();
  #characters = 0;

  constructor(
    private readonly tools: readonly ToolDefinition[],
    private readonly origin: string,
    private readonly onDelta: DeltaListener,
  ) {}

  /**
   * True once the reply is over the size limit, which stops a model that never ends. A listener cannot
   * enforce this: it does not count tool arguments, and a summary has no listener.
   */
  get full(): boolean {
    return this.#characters > limits.replyBytes;
  }

  /** Returns the tool that was offered under this wire name. */
  toolNamed(name: string): ToolDefinition | undefined {
    return this.tools.find((tool) => wireName(tool.name) === name);
  }

  open<Data>(kind: Draft["kind"], fields?: Partial<Omit<Draft<Data>, "kind" | "text">>): Draft<Data> {
    if (this.drafts.length >= limits.replyParts)
      throw new ModelError("badReply", `The model's reply has more than ${limits.replyParts} parts.`);
    const draft = { kind, text: "", ...fields };
    this.drafts.push(draft);
    if (kind === "toolCall" && this.#calls.size < limits.callsPerStep) this.#calls.set(draft, { unsent: "" });
    return draft;
  }

  /** Returns the last draft if it is of this kind, and otherwise opens a new one. */
  continued<Data>(kind: "text" | "reasoning"): Draft<Data> {
    const last = this.drafts.at(-1);
    return last?.kind === kind ? (last as Draft<Data>) : this.open(kind);
  }

  write(draft: Draft, text: string | null | undefined): void {
    if (!text) return;
    if (typeof text !== "string") throw malformed(`expected text, got ${typeof text}`);
    draft.text += text;
    this.#characters += text.length;
    const { kind } = draft;
    const call = kind === "toolCall" && this.#calls.get(draft);
    if (call) call.unsent += text;
    if (kind !== "text" && kind !== "reasoning") return;
    const last = this.#unsent.at(-1);
    if (last?.kind === kind) last.text += text;
    else this.#unsent.push({ kind, text });
  }

  /** Sends the buffered deltas to the listener. Deltas that arrived together are merged into one call. */
  flush(): void {
    const deltas = this.#unsent;
    this.#unsent = [];
    for (const { kind, text } of deltas) this.onDelta(kind, text);
    for (const [{ name }, call] of this.#calls) {
      const { unsent, announced } = call;
      if (!name || (announced && !unsent)) continue;
      call.announced ??= { id: newId(), name: this.#ownName(name) };
      call.unsent = "";
      this.onDelta(call.announced, unsent);
    }
  }

  /** Replaces the counts of the current request. */
  count(counts: TokenCounts): void {
    this.#counts[this.#counts.length - 1] = counts;
  }

  nextRequest(): void {
    this.#counts.push({});
  }

  get usage(): Usage | undefined {
    const usage = make(UsageSchema);
    for (const counts of this.#counts) {
      for (const kind of tokenKinds) {
        const tokens = counts[kind] ?? 0;
        if (Number.isSafeInteger(tokens) && tokens > 0) usage[kind] += BigInt(tokens);
      }
    }
    // Servers that do not count send zeros as often as they send nothing.
    return usage.inputTokens || usage.outputTokens ? usage : undefined;
  }

  build(truncated: boolean): Reply {
    const parts = this.drafts
      .filter(({ kind, text, data }) => text || (kind === "reasoning" ? data : kind !== "text"))
      .flatMap((draft, index, all) => this.#partsOf(draft, truncated && index === all.length - 1));
    if (parts.reduce((sum, part) => sum + part.providerState.length, 0) > limits.replyStateBytes)
      throw new ModelError(
        "badReply",
        `The provider's state for the reply is over ${limits.replyStateBytes} bytes.`,
      );
    const { usage } = this;
    return { parts, truncated, ...(usage && { usage }) };
  }

  #ownName(wire: string): string {
    return this.toolNamed(wire)?.name ?? asText(wire);
  }

  #partsOf(draft: Draft, isCut: boolean): Part[] {
    const { kind, text, name = "", resultJson, isError, citations = [], callId, data } = draft;
    const providerState = encodeState(this.origin, { callId: asText(callId) || undefined, data });
    // Empty arguments mean `{}`, unless the token limit cut the reply off before they were written.
    const argumentsJson = isCut || text.trim() ? text : "{}";
    switch (kind) {
      case "text":
      case "reasoning":
        return [
          make(PartSchema, { kind: { case: kind, value: text }, providerState }),
          ...citations.map(citationPart),
        ];
      case "toolCall": {
        const value = { id: this.#calls.get(draft)?.announced?.id, name: this.#ownName(name), argumentsJson };
        return [make(PartSchema, { kind: { case: kind, value }, providerState })];
      }
      case "providerCall": {
        const value = { name: asText(name), argumentsJson, resultJson, isError: Boolean(isError) };
        return [make(PartSchema, { kind: { case: kind, value }, providerState })];
      }
    }
  }
}

function citationPart(citation: CitationDraft): Part {
  const value = Object.fromEntries(Object.entries(citation).map(([field, text]) => [field, asText(text)]));
  return make(PartSchema, { kind: { case: "citation", value } });
}

/** Returns a name, an id or a title as text. A reader passes on whatever the provider sent, and only text can be stored. */
function asText(value: unknown): string {
  return typeof value === "string" || typeof value === "number" ? String(value) : "";
}
