import fc from "fast-check";
import type { providers } from "./wire-formats.js";
import { chunk, fragment } from "./wire-server.js";

type Events = fc.Arbitrary<object[]>;

const word = fc.constantFrom("a", " two", "", "\n\n", '"}', "é😀", "\ud83d", "\ude00", "data: x", "[DONE]");
const usage = { input_tokens: 5, output_tokens: 9 };

/** A few deltas, of which one now and then has more to it than its text. */
function deltas(plain: (text: string) => object, ...bent: ((text: string) => object)[]): Events {
  const shape = fc.oneof({ weight: 6, arbitrary: fc.constant(plain) }, fc.constantFrom(plain, ...bent));
  return fc.array(
    fc.tuple(shape, word).map(([toEvent, text]) => toEvent(text)),
    { maxLength: 6 },
  );
}

function inOrder(...pieces: (Events | object)[]): Events {
  const all = pieces.map((piece) =>
    piece instanceof fc.Arbitrary ? (piece as Events) : fc.constant([piece]),
  );
  return fc.tuple(...all).map((events) => events.flat());
}

function blocks(...kinds: ((index: number) => Events)[]): Events {
  return fc
    .array(fc.constantFrom(...kinds), { maxLength: 4 })
    .chain((chosen) => inOrder(...chosen.map((block, index) => block(index))));
}

function openai() {
  const item = (output_index: number, item: object, inside: Events, done: object = {}) =>
    inOrder({ type: "response.output_item.added", output_index, item }, inside, {
      type: "response.output_item.done",
      output_index,
      item: { ...item, ...done },
    });
  const says = (item_id: string, more?: object) => (delta: string) => ({
    type: "response.output_text.delta",
    item_id,
    delta,
    obfuscation: delta.length,
    ...more,
  });
  const summary = (item_id: string, summary_index: number) => {
    const about = (type: string) => ({ type: `response.reasoning_summary_${type}`, item_id, summary_index });
    const text = deltas((delta) => ({ ...about("text.delta"), delta }));
    return inOrder(about("part.added"), text, about("part.done"));
  };
  const message = (at: number, id = `msg_${at}`) =>
    item(
      at,
      { type: "message", id, phase: "final_answer" },
      deltas(
        says(id, { logprobs: [] }),
        says("msg_other"),
        says(id, { logprobs: [{ token: "a", logprob: 0, top_logprobs: [] }] }),
        says(id, { type: "response.refusal.delta" }),
      ),
    );
  const reasoning = (at: number, id = `rs_${at}`) =>
    item(at, { type: "reasoning", id }, inOrder(summary(id, 0), summary(id, 1)), {
      encrypted_content: `sig${at}`,
    });
  const call = (at: number, item_id = `fc_${at}`) =>
    item(
      at,
      { type: "function_call", id: item_id, call_id: `call_${at}`, name: "lookup", arguments: "" },
      deltas((delta) => ({
        type: "response.function_call_arguments.delta",
        output_index: at,
        item_id,
        delta,
      })),
      { arguments: "{}", status: "completed" },
    );
  return {
    whole: inOrder(blocks(message, reasoning, call), { type: "response.completed", response: { usage } }),
    faults: [
      { type: "error", sequence_number: 1, error: { type: "server_error", code: "busy", message: "Busy" } },
      says("msg_0", { logprobs: "none" })("a"),
      says("msg_0", { item_id: 7 })("a"),
    ],
  };
}

function anthropic() {
  const adds = (index: unknown, type: string, field: string) => (text: string) => ({
    type: "content_block_delta",
    index,
    delta: { type, [field]: text },
  });
  const block = (index: number, content_block: object, inside: Events) =>
    inOrder({ type: "content_block_start", index, content_block }, inside, {
      type: "content_block_stop",
      index,
    });
  const ping = () => ({ type: "ping" });
  const text = (at: number) =>
    block(
      at,
      { type: "text", text: "" },
      deltas(adds(at, "text_delta", "text"), adds(9, "text_delta", "text"), ping),
    );
  const thinking = (at: number) =>
    block(
      at,
      { type: "thinking", thinking: "" },
      deltas(adds(at, "thinking_delta", "thinking"), adds(at, "signature_delta", "signature"), ping),
    );
  const call = (at: number) =>
    block(
      at,
      { type: "tool_use", id: `call_${at}`, name: "lookup" },
      deltas(adds(at, "input_json_delta", "partial_json")),
    );
  return {
    whole: inOrder(
      { type: "message_start", message: { id: "msg_1", usage } },
      blocks(text, thinking, call),
      { type: "message_delta", delta: { stop_reason: "end_turn" }, usage },
      { type: "message_stop" },
    ),
    faults: [
      { type: "error", error: { type: "overloaded_error", message: "Overloaded" } },
      { type: "message_start", message: { id: "msg_2", usage } },
      adds("0", "text_delta", "text")("a"),
    ],
  };
}

function google() {
  const says = (part?: object, candidate?: object, more?: object) => (text: string) => ({
    candidates: [{ content: { role: "model", parts: [{ text, ...part }] }, index: 0, ...candidate }],
    usageMetadata: { promptTokenCount: 5, candidatesTokenCount: text.length },
    responseId: "reply",
    ...more,
  });
  const run = (thought?: true) => () =>
    deltas(
      says({ thought }),
      says({ thought, thoughtSignature: "signed" }),
      says({ thought }, {}, { usageMetadata: undefined }),
      says({ thought }, { finishReason: "MAX_TOKENS" }),
      (text) => says({}, { content: { parts: [{ text, thought: true }, { text }] } })(text),
    );
  const call = (at: number) =>
    inOrder(says({ text: undefined, functionCall: { id: `call_${at}`, name: "lookup", args: {} } })(""));
  return {
    whole: inOrder(blocks(run(), run(true), call), { candidates: [{ finishReason: "STOP" }] }),
    faults: [
      { error: { code: 503, message: "Busy", status: "UNAVAILABLE" } },
      { promptFeedback: { blockReason: "SAFETY" } },
      says({}, {}, { usageMetadata: { promptTokenCount: "five" } })("a"),
    ],
  };
}

function compatible() {
  const run = (field: string) => () =>
    deltas(
      (text) => ({ id: "reply", usage: null, ...chunk({ [field]: text }) }),
      (text) => chunk({ role: "assistant", content: "", [field]: text, tool_calls: [] }),
      (text) => chunk({ content: text, reasoning: text }),
      (text) => chunk({ reasoning_content: "", reasoning: "unread", [field]: text }),
      (text) => chunk({ [field]: text, refusal: "No." }),
      (text) => chunk({ [field]: text }, "length"),
      (text) => ({
        ...chunk({ [field]: text }),
        usage: { prompt_tokens: 5, completion_tokens: text.length },
      }),
    );
  const call = (index: number) => inOrder(fragment("lookup", "{}", { index, id: `call_${index}` }));
  return {
    whole: inOrder(
      blocks(run("content"), run("reasoning_content"), run("reasoning"), call),
      chunk({}, "stop"),
    ),
    faults: [
      { error: { message: "Busy", code: 503 } },
      { ...chunk({ content: "a" }), error: { message: "Busy" } },
      { ...chunk({ content: "a" }), created: "today" },
      chunk({ content: "a", role: "user" }),
    ],
  };
}

/** For each provider: the streams that end well, and events that spoil one wherever they come. */
export const streamShapes: Record<(typeof providers)[number], { whole: Events; faults: object[] }> = {
  openai: openai(),
  anthropic: anthropic(),
  google: google(),
  "openai-compatible": compatible(),
};
