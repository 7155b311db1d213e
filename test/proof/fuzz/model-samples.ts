/** Valid responses in each format, as `{ whole, events }`. Between them they have every field that a reader uses. */
import { messageOf, written } from "../../agent/models/responses.js";

const text = ["It is ", "süß 😀", " today."];
const calls = [
  { name: "lookup", args: '{"order":7}' },
  { name: "lookup", args: '{"note":"é"}' },
];
const page = { url: "https://example.com/a", title: "A page" };
const failure = {
  error: { type: "overloaded_error", code: 529, message: "Busy.", metadata: { raw: "Full." } },
};

/** The writers stand a mark in for arguments that are sent as an object. */
const withArguments = (sample) =>
  JSON.parse(
    JSON.stringify(sample).replace(/"verbatim:(\w*)"/g, (_, hex) => Buffer.from(hex, "hex").toString()),
  );

const common = (provider) => [
  withArguments(written(provider, { reasoning: ["Let me ", "see."], text, calls })),
  withArguments(written(provider, { calls })),
  written(provider, { text, atLimit: true }),
];

function chat(...deltas) {
  const message = Object.assign({}, ...deltas);
  const ending = { choices: [{ delta: {}, finish_reason: "stop" }] };
  return {
    whole: { choices: [{ message }] },
    events: [...deltas.map((delta) => ({ choices: [{ delta }] })), ending],
  };
}

function responses(...output) {
  const whole = { status: "completed", output };
  const done = output.map((item, output_index) => ({
    type: "response.output_item.done",
    output_index,
    item,
  }));
  return { whole, events: [...done, { type: "response.completed", response: { status: "completed" } }] };
}

function gemini(parts, rest = {}) {
  const whole = { candidates: [{ content: { parts }, finishReason: "STOP", ...rest }] };
  return { whole: [whole], events: [whole] };
}

const citation = { type: "web_search_result_location", ...page, cited_text: "Sunny." };
const annotations = [
  { type: "url_citation", ...page, start_index: 0, end_index: 3 },
  { type: "file_citation", filename: "a.txt" },
];
const parallel = '{"tool_uses":[{"recipient_name":"functions.lookup","parameters":{"order":7}}]}';
const failing = { whole: failure, events: [failure] };

const run = (...events) => ({
  events: [{ type: "RUN_STARTED", threadId: "t", runId: "r" }, ...events],
});
const finished = (rest = {}) => ({ type: "RUN_FINISHED", threadId: "t", runId: "r", ...rest });
const toolCall = (toolCallId, toolCallName) => [
  { type: "TOOL_CALL_START", toolCallId, toolCallName, parentMessageId: "m1" },
  { type: "TOOL_CALL_ARGS", toolCallId, delta: '{"order":7}' },
  { type: "TOOL_CALL_END", toolCallId },
];
const responseSchema = { type: "object", properties: { size: { enum: ["S", "M"] } }, required: ["size"] };

export const samples = {
  "openai-compatible": [
    ...common("openai-compatible"),
    chat(...["<thi", "nk>Hmm", "</think>", "One", "Two"].map((content) => ({ content }))),
    chat(
      { reasoning: "Hm", reasoning_details: [{ type: "reasoning.text", index: 0, text: "Hm" }] },
      { reasoning_details: [{ type: "reasoning.text", index: 0, signature: "s" }] },
      {
        content: [
          { type: "thinking", thinking: [{ type: "text", text: "m." }] },
          { type: "text", text: "Yes" },
        ],
      },
      { refusal: "No.", tool_calls: [{ id: "c", function: { name: "lookup", arguments: { order: 7 } } }] },
    ),
    failing,
  ],
  openai: [
    ...common("openai"),
    responses(
      { type: "web_search_call", id: "ws", status: "completed", action: { query: "q" }, results: [page] },
      { type: "message", id: "m", content: [{ type: "output_text", text: "Sunny.", annotations }] },
    ),
    responses(
      { type: "reasoning", id: "rs", summary: [], content: [{ type: "reasoning_text", text: "Hm." }] },
      {
        type: "function_call",
        id: "fc",
        call_id: "c",
        name: "parallel",
        namespace: "n",
        arguments: parallel,
      },
    ),
    failing,
  ],
  anthropic: [
    ...common("anthropic"),
    messageOf(
      [
        [{ type: "server_tool_use", id: "s", name: "web_search", input: { query: "q" } }],
        [{ type: "web_search_tool_result", tool_use_id: "s", is_error: false, content: [page] }],
        [
          { type: "text", text: "Sunny.", citations: [citation] },
          { citations: [] },
          [{ type: "citations_delta", citation }],
        ],
      ],
      "end_turn",
    ),
    messageOf(
      [
        [{ type: "redacted_thinking", data: "r" }],
        [{ type: "fallback" }],
        [{ type: "compaction", content: "So far." }, {}, [{ type: "compaction_delta", content: "So far." }]],
      ],
      "pause_turn",
    ),
    failing,
  ],
  google: [
    ...common("google"),
    gemini([{ text: "Sunny." }], {
      groundingMetadata: {
        webSearchQueries: ["q"],
        groundingChunks: [{ web: { uri: page.url, title: page.title } }],
        groundingSupports: [{ segment: { text: "Sunny" }, groundingChunkIndices: [0] }],
      },
    }),
    gemini(
      [
        { executableCode: { code: "1" } },
        { codeExecutionResult: { outcome: "OUTCOME_OK", output: "1" } },
        { toolCall: { id: "g", toolType: "GOOGLE_SEARCH_WEB", args: { q: "q" } } },
        { toolResponse: { id: "g", response: page } },
      ],
      { finishReason: "CONTINUATION", continuationToken: "more" },
    ),
    failing,
  ],
  "ag-ui": [
    run(
      { type: "REASONING_MESSAGE_CONTENT", messageId: "r1", delta: "Hm." },
      { type: "REASONING_ENCRYPTED_VALUE", subtype: "message", entityId: "r1", encryptedValue: "e" },
      { type: "TEXT_MESSAGE_START", messageId: "m1", role: "assistant" },
      ...text.map((delta) => ({ type: "TEXT_MESSAGE_CONTENT", messageId: "m1", delta })),
      ...toolCall("c1", "search"),
      { type: "TOOL_CALL_RESULT", messageId: "m2", toolCallId: "c1", content: '{"found":1}' },
      ...toolCall("c2", "lookup"),
      finished({ usage: [{ inputTokens: 5, outputTokens: 9 }] }),
    ),
    run(
      { type: "STATE_SNAPSHOT", snapshot: { cart: [1] } },
      {
        type: "STATE_DELTA",
        delta: [
          { op: "add", path: "/cart/-", value: 2 },
          { op: "copy", from: "/cart", path: "/old" },
        ],
      },
      {
        type: "MESSAGES_SNAPSHOT",
        messages: [
          { id: "u", role: "user", content: "Hi" },
          { id: "m", role: "assistant", content: "Hello" },
        ],
      },
      finished({ result: { total: 3 } }),
    ),
    run(
      { type: "TEXT_MESSAGE_CHUNK", messageId: "m1", delta: "Wait." },
      { type: "TOOL_CALL_CHUNK", toolCallId: "c1", toolCallName: "refund", delta: "{}" },
      finished({
        outcome: {
          type: "interrupt",
          interrupts: [
            { id: "i1", reason: "tool_call", toolCallId: "c1", metadata: { risk: 1 } },
            { id: "i2", reason: "input_required", message: "Which?", responseSchema },
          ],
        },
      }),
    ),
    run({ type: "RUN_ERROR", message: "It broke.", code: "E1" }),
  ],
};
