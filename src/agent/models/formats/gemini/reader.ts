/** Reads a response in Google's `generateContent` format. A stream's chunks have the shape of a whole response. */
import type { Candidate, GenerateContentResponse, GroundingMetadata, Part } from "@google/genai";
import { sourceReader } from "../../arguments.js";
import { Rejection } from "../../http/failure.js";
import type { Draft, ReplyBuilder } from "../../reply/builder.js";
import { type Ending, endingOf } from "../../reply/ending.js";
import type { Exchange, Reader } from "../format.js";

export interface GeminiState {
  thoughtSignature?: string;
  /** The raw parts of a call to one of Google's built-in tools. */
  parts?: object[];
}

type Chunk = Pick<GenerateContentResponse, "usageMetadata" | "promptFeedback"> & {
  candidates?: (Candidate & { continuationToken?: string })[];
  error?: unknown;
};

const endings: Record<string, Ending> = {
  STOP: "complete",
  // Google has no such reason, but servers that imitate it do.
  FUNCTION_CALL: "complete",
  MAX_TOKENS: "truncated",
  CONTINUATION: "truncated",
  SAFETY: "refused",
  RECITATION: "refused",
  BLOCKLIST: "refused",
  PROHIBITED_CONTENT: "refused",
  SPII: "refused",
  MODEL_ARMOR: "refused",
  IMAGE_SAFETY: "refused",
  IMAGE_PROHIBITED_CONTENT: "refused",
  IMAGE_RECITATION: "refused",
};

export class GeminiReader implements Reader {
  #finish?: string;
  #finishMessage?: string;
  #blockReason?: string;
  #continuationToken?: string;
  readonly #grounding: GroundingMetadata[] = [];

  constructor(
    private readonly reply: ReplyBuilder,
    private readonly resume: (continuationToken: string) => Exchange,
  ) {}

  event(data: string): void {
    if (data !== "[DONE]") this.#read(JSON.parse(data), sourceReader(data));
  }

  whole(json: string): void {
    const body: Chunk | Chunk[] = JSON.parse(json);
    const source = sourceReader(json);
    // A gateway that drops `alt=sse` gives a stream as one array.
    if (Array.isArray(body)) {
      for (const [at, chunk] of body.entries()) this.#read(chunk, (...path) => source(at, ...path));
      return;
    }
    this.#read(body, source);
    if (!body.candidates && !body.promptFeedback && !body.usageMetadata) throw new Rejection(json);
    // A body that parsed is complete, whether or not it says why the model stopped.
    this.#finish ??= "STOP";
  }

  end(): "complete" | "truncated" | Exchange {
    if (this.#blockReason) return endingOf(this.#blockReason, { [this.#blockReason]: "refused" });
    this.#readGrounding();
    if (this.#finish === "CONTINUATION" && this.#continuationToken)
      return this.resume(this.#continuationToken);
    return endingOf(this.#finish, endings, { detail: this.#finishMessage });
  }

  #read(
    { candidates, usageMetadata: usage, promptFeedback, error }: Chunk,
    source: ReturnType<typeof sourceReader>,
  ): void {
    if (error) throw new Rejection(JSON.stringify({ error }));
    if (usage?.promptTokenCount || usage?.candidatesTokenCount) {
      this.reply.count({
        inputTokens: usage.promptTokenCount,
        outputTokens: (usage.candidatesTokenCount ?? 0) + (usage.thoughtsTokenCount ?? 0),
        cachedInputTokens: usage.cachedContentTokenCount,
        reasoningTokens: usage.thoughtsTokenCount,
      });
    }
    const blockReason = promptFeedback?.blockReason;
    if (blockReason && !blockReason.endsWith("_UNSPECIFIED")) this.#blockReason = blockReason;
    const candidate = candidates?.[0];
    if (!candidate) return;
    for (const [at, part] of (candidate.content?.parts ?? []).entries()) {
      const { functionCall, thoughtSignature } = part;
      if (functionCall) {
        const data = thoughtSignature ? { thoughtSignature } : undefined;
        const draft = this.reply.open("toolCall", { name: functionCall.name, callId: functionCall.id, data });
        this.reply.write(draft, source("candidates", 0, "content", "parts", at, "functionCall", "args"));
      } else if (part.toolCall || part.executableCode || part.toolResponse || part.codeExecutionResult) {
        this.#readProviderCall(part);
      } else {
        this.#readText(part);
      }
    }
    if (candidate.groundingMetadata) this.#grounding.push(candidate.groundingMetadata);
    this.#finish = candidate.finishReason ?? this.#finish;
    this.#finishMessage = candidate.finishMessage ?? this.#finishMessage;
    if (typeof candidate.continuationToken === "string")
      this.#continuationToken = candidate.continuationToken;
  }

  #readText({ text, thought, thoughtSignature }: Part): void {
    const kind = thought ? "reasoning" : "text";
    let draft = this.reply.drafts.at(-1) as Draft<GeminiState> | undefined;
    if (text) {
      // Two signed parts must not be merged.
      if (draft?.kind !== kind || (thoughtSignature && draft.data?.thoughtSignature))
        draft = this.reply.open(kind);
      this.reply.write(draft, text);
      // Reasoning is sent back only if it has state that names its origin, so give it some.
      if (thought) draft.data ??= {};
    }
    // A stream gives the signature of its text last, in a part that is otherwise empty.
    if (thoughtSignature && draft && !draft.data?.thoughtSignature)
      draft.data = { ...draft.data, thoughtSignature };
  }

  #readProviderCall(part: Part): void {
    const { toolCall, executableCode, toolResponse, codeExecutionResult } = part;
    const drafts = this.reply.drafts as Draft<GeminiState>[];
    const type = (toolCall ?? toolResponse)?.toolType?.toLowerCase() ?? "code_execution";
    const name = type.startsWith("google_search") ? "web_search" : type;
    const call =
      toolCall || executableCode
        ? undefined
        : drafts.find(
            ({ kind, callId, resultJson }) =>
              kind === "providerCall" && !resultJson && callId === toolResponse?.id,
          );
    const draft = call ?? this.reply.open<GeminiState>("providerCall", { name, callId: toolCall?.id });
    if (toolCall || executableCode) {
      this.reply.write(draft, JSON.stringify(toolCall?.args ?? executableCode));
    } else {
      draft.resultJson = JSON.stringify(toolResponse?.response ?? codeExecutionResult ?? {});
      draft.isError = codeExecutionResult !== undefined && codeExecutionResult.outcome !== "OUTCOME_OK";
    }
    // Parts must be sent back in their original order, so store a result with the latest call, even if not its own.
    const last = drafts.at(-1);
    const holder = last?.kind === "providerCall" ? last : draft;
    holder.data = { parts: [...(holder.data?.parts ?? []), part] };
  }

  /**
   * Turns grounding metadata into a search call and citations. It runs last, because the metadata follows the
   * text that it supports, and its sources accumulate over a stream's chunks.
   */
  #readGrounding(): void {
    if (this.#grounding.length === 0) return;
    const { drafts } = this.reply;
    const sources = this.#grounding.flatMap(({ groundingChunks = [] }) =>
      groundingChunks.map(({ web, retrievedContext, maps }) => web ?? retrievedContext ?? maps ?? {}),
    );
    const queries = [...new Set(this.#grounding.flatMap(({ webSearchQueries = [] }) => webSearchQueries))];
    if (
      queries.length > 0 &&
      !drafts.some(({ name, kind }) => kind === "providerCall" && name === "web_search")
    ) {
      const { searchEntryPoint } = this.#grounding.findLast((each) => each.searchEntryPoint) ?? {};
      const resultJson = JSON.stringify({ sources, searchEntryPoint });
      drafts.unshift({
        kind: "providerCall",
        name: "web_search",
        text: JSON.stringify({ queries }),
        resultJson,
      });
    }
    const texts = drafts.filter(({ kind }) => kind === "text");
    for (const { segment, groundingChunkIndices = [] } of this.#grounding.flatMap(
      (each) => each.groundingSupports ?? [],
    )) {
      const answerText = segment?.text ?? "";
      const draft = texts.find(({ text }) => text.includes(answerText)) ?? texts.at(-1);
      if (!draft) return;
      const cited = groundingChunkIndices.flatMap((index) => sources[index] ?? []);
      draft.citations = [
        ...(draft.citations ?? []),
        ...cited.map(({ uri, title }) => ({ url: uri, title, answerText })),
      ];
    }
  }
}
