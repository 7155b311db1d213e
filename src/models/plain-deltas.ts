import { z } from "zod";
import type { RemoteModelConfig } from "../config/models.js";

/** An event that adds to a part's text or reasoning, and does nothing else to the reply. */
export interface PlainDelta {
  text: string;
  /** The same for two events if they differ in nothing that the package heeds but their text and usage. */
  part: string;
  /** The least event that adds other text to the same part. */
  saying(text: string): object;
  /** An event with the usage so far, which the next such event makes out of date. */
  tally?: object;
}

export type DeltaReader = (event: unknown) => PlainDelta | undefined;

// Each schema accepts less than its package does, so whatever is odd or wrong is left for the package to judge.
const text = z.string().min(1);
const absent = z.null().optional();
const blank = z.literal("").nullish();

const responsesEvent = z.discriminatedUnion("type", [
  z.object({
    type: z.literal("response.output_text.delta"),
    item_id: z.string(),
    delta: text,
    logprobs: z.tuple([]).nullish(),
  }),
  z.object({
    type: z.literal("response.reasoning_summary_text.delta"),
    item_id: z.string(),
    summary_index: z.number(),
    delta: text,
  }),
]);

const messagesEvent = z.object({
  type: z.literal("content_block_delta"),
  index: z.number(),
  delta: z.discriminatedUnion("type", [
    z.object({ type: z.literal("text_delta"), text }),
    z.object({ type: z.literal("thinking_delta"), thinking: text }),
  ]),
});

const count = z.number().optional();
const geminiEvent = z.strictObject({
  candidates: z.tuple([
    z.strictObject({
      content: z.object({ parts: z.tuple([z.strictObject({ text, thought: z.boolean().optional() })]) }),
      index: count,
    }),
  ]),
  usageMetadata: z
    .strictObject({
      promptTokenCount: count,
      cachedContentTokenCount: count,
      candidatesTokenCount: count,
      thoughtsTokenCount: count,
      totalTokenCount: count,
      promptTokensDetails: z
        .array(z.strictObject({ modality: z.string(), tokenCount: z.number() }))
        .optional(),
      trafficType: z.string().optional(),
      serviceTier: z.string().optional(),
    })
    .optional(),
  modelVersion: z.string().optional(),
  createTime: z.string().optional(),
  responseId: z.string().optional(),
});

const completionsEvent = z.object({
  id: z.string().nullish(),
  created: z.number().nullish(),
  model: z.string().nullish(),
  choices: z.tuple([
    z.object({
      delta: z.object({
        role: z.enum(["assistant", ""]).nullish(),
        content: z.string().nullish(),
        reasoning_content: z.string().nullish(),
        reasoning: z.string().nullish(),
        refusal: blank,
        tool_calls: z.tuple([]).nullish(),
      }),
      finish_reason: absent,
    }),
  ]),
  usage: absent,
  error: z.never().optional(),
});

export const deltaReaders: Record<RemoteModelConfig["provider"], DeltaReader> = {
  openai(event) {
    const { data } = responsesEvent.safeParse(event);
    if (!data) return undefined;
    const part = `${"summary_index" in data ? data.summary_index : "text"} ${data.item_id}`;
    return { text: data.delta, part, saying: (delta) => ({ ...data, delta }) };
  },

  anthropic(event) {
    const { data } = messagesEvent.safeParse(event);
    if (!data) return undefined;
    const { delta } = data;
    const part = `${delta.type} ${data.index}`;
    return delta.type === "text_delta"
      ? { text: delta.text, part, saying: (text) => ({ ...data, delta: { ...delta, text } }) }
      : { text: delta.thinking, part, saying: (thinking) => ({ ...data, delta: { ...delta, thinking } }) };
  },

  google(event) {
    const { data } = geminiEvent.safeParse(event);
    if (!data) return undefined;
    const { candidates, usageMetadata } = data;
    const [{ text, thought }] = candidates[0].content.parts;
    return {
      text,
      part: thought ? "thought" : "text",
      saying: (text) => ({ candidates: [{ content: { parts: [{ text, thought }] } }] }),
      tally: usageMetadata && { usageMetadata },
    };
  },

  "openai-compatible"(event) {
    const delta = completionsEvent.safeParse(event).data?.choices[0].delta;
    const reasoning = delta?.reasoning_content ?? delta?.reasoning;
    const text = reasoning || delta?.content;
    if (!text || (reasoning && delta?.content)) return undefined;
    const part = reasoning ? "reasoning" : "content";
    return { text, part, saying: (text) => ({ choices: [{ delta: { [part]: text } }] }) };
  },
};
