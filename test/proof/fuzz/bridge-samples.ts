/**
 * Valid requests to each bridge. A sample is a function of `{ id, ask }` that returns `[path, body, headers]`. `id` is
 * new for each case, and `ask` sends a valid request and returns the answer's text, for a sample that follows one up.
 */

const base64 = Buffer.from("A note.").toString("base64");
const dataUrl = `data:text/plain;base64,${base64}`;
const parameters = {
  type: "object",
  properties: { city: { type: "string", pattern: "^[A-Z]" }, days: { $ref: "#/$defs/days" } },
  required: ["city"],
  $defs: { days: { type: "integer", minimum: 1 } },
};
const weather = { name: "weather", description: "Gives the weather.", parameters };
const lastOf = (text, pattern) => [...text.matchAll(pattern)].at(-1)[1];

export const config = {
  models: {
    main: {
      provider: "scripted",
      replies: [
        { when: { input: "^refund$" }, toolCalls: [{ name: "refund", arguments: { order: 7 } }] },
        { when: { input: "^weather$" }, toolCalls: [{ name: "weather", arguments: { city: "Oslo" } }] },
        { text: '{"city":"Oslo"}' },
      ],
    },
  },
  agents: {
    desk: {
      model: "main",
      functions: {
        refund: { description: "Refunds an order.", run: () => "Refunded." },
        lookup: { description: "Finds an order.", run: () => "Found." },
      },
      tools: { refund: { approval: "required" }, lookup: { approval: "never" } },
    },
  },
};

const chat = (id, messages, rest = {}) => [
  "/v1/chat/completions",
  { model: "desk", user: id, messages, ...rest },
];
const chatTools = { tools: [{ type: "function", function: weather }] };
const user = (content) => ({ role: "user", content });

export const openAiChat = [
  ({ id }) =>
    chat(id, [{ role: "system", content: "Be kind." }, user("Hi")], {
      temperature: 1,
      max_tokens: 50,
      n: 1,
      modalities: ["text"],
      metadata: { a: "b" },
    }),
  ({ id }) =>
    chat(
      id,
      [
        user([
          { type: "text", text: "Read it." },
          { type: "file", file: { filename: "a.txt", file_data: dataUrl } },
        ]),
      ],
      {
        stream: true,
        stream_options: { include_usage: true },
      },
    ),
  ({ id }) =>
    chat(id, [user("Hi")], {
      response_format: { type: "json_schema", json_schema: { name: "w", schema: parameters } },
    }),
  ({ id }) => {
    const call = { id: "c1", type: "function", function: { name: "weather", arguments: '{"city":"Oslo"}' } };
    const history = [
      user("Oslo?"),
      { role: "assistant", tool_calls: [call] },
      { role: "tool", tool_call_id: "c1", content: "Sun" },
    ];
    return chat(id, [...history, { role: "assistant", content: "Sunny." }, user("Thanks")], {
      ...chatTools,
      tool_choice: "auto",
    });
  },
  async ({ id, ask }) => {
    const [{ message }] = JSON.parse(await ask(chat(id, [user("weather")], chatTools))).choices;
    return chat(
      id,
      [user("weather"), message, { role: "tool", tool_call_id: message.tool_calls[0].id, content: "Sun" }],
      chatTools,
    );
  },
];

const respond = (input, rest = {}) => ["/v1/responses", { model: "desk", input, ...rest }];
const responseTools = { tools: [{ type: "function", ...weather }] };

export const openAiResponses = [
  ({ id }) =>
    respond("Hi", {
      instructions: "Be kind.",
      user: id,
      include: [],
      max_output_tokens: 50,
      metadata: { a: "b" },
      background: false,
    }),
  () =>
    respond(
      [
        user([
          { type: "input_text", text: "Read it." },
          { type: "input_file", filename: "a.txt", file_data: dataUrl },
        ]),
      ],
      { stream: true },
    ),
  () =>
    respond([{ role: "assistant", content: "Hello." }, user("Hi")], {
      text: { format: { type: "json_schema", name: "w", schema: parameters } },
    }),
  async ({ ask }) => {
    const { id, output } = JSON.parse(await ask(respond("weather", responseTools)));
    return respond([{ type: "function_call_output", call_id: output.at(-1).call_id, output: "Sun" }], {
      previous_response_id: id,
      ...responseTools,
    });
  },
  async ({ ask }) => {
    const { id, output } = JSON.parse(await ask(respond("refund")));
    const decision = {
      type: "mcp_approval_response",
      approval_request_id: output.at(-1).id,
      approve: false,
      reason: "No.",
    };
    return respond([decision], { previous_response_id: id });
  },
];

const uiMessage = (text, ...parts) => ({ id: "u1", role: "user", parts: [{ type: "text", text }, ...parts] });
const useChat = (id, messages, rest = {}) => [
  "/ai-sdk/desk",
  { id, messages, trigger: "submit-message", ...rest },
];
const uiTools = { tools: { weather: { description: "Gives the weather.", parameters } } };

async function answerInPage({ id, ask }, text, partOf) {
  const stream = await ask(useChat(id, [uiMessage(text)], uiTools));
  const part = {
    type: `tool-${text}`,
    toolCallId: lastOf(stream, /"toolCallId":"(.+?)"/g),
    ...partOf(stream),
  };
  const answer = { id: lastOf(stream, /"messageId":"(.+?)"/g), role: "assistant", parts: [part] };
  return useChat(id, [uiMessage(text), answer], { ...uiTools, messageId: answer.id });
}

export const aiSdk = [
  ({ id }) =>
    useChat(
      id,
      [uiMessage("Read it.", { type: "file", url: dataUrl, mediaType: "text/plain", filename: "a.txt" })],
      { system: "Be kind." },
    ),
  ({ id }) => useChat(id, [uiMessage("Hi")], uiTools),
  async ({ id, ask }) => {
    const messageId = lastOf(await ask(useChat(id, [uiMessage("Hi")])), /"messageId":"(.+?)"/g);
    return useChat(id, [uiMessage("Hi")], { trigger: "regenerate-message", messageId, branch: false });
  },
  (given) => answerInPage(given, "weather", () => ({ state: "output-available", output: { sky: "clear" } })),
  (given) =>
    answerInPage(given, "refund", (stream) => ({
      state: "approval-responded",
      approval: { id: lastOf(stream, /"approvalId":"(.+?)"/g), approved: false, reason: "No." },
    })),
];

const run = (threadId, content, rest = {}, ...later) => [
  "/ag-ui/desk",
  {
    threadId,
    runId: "r1",
    state: {},
    messages: [{ id: "u1", ...user(content) }, ...later],
    tools: [],
    context: [],
    forwardedProps: {},
    ...rest,
  },
];

export const agUi = [
  ({ id }) =>
    run(id, "Hi", {
      state: { cart: [1] },
      context: [{ description: "Page", value: "Home" }],
      forwardedProps: { branch: false },
    }),
  ({ id }) =>
    run(id, [
      { type: "text", text: "Read it." },
      {
        type: "document",
        source: { type: "data", value: base64, mimeType: "text/plain" },
        metadata: { filename: "a.txt" },
      },
    ]),
  async ({ id, ask }) => {
    const toolCallId = lastOf(await ask(run(id, "weather", { tools: [weather] })), /"toolCallId":"(.+?)"/g);
    return run(
      id,
      "weather",
      { runId: "r2", tools: [weather] },
      { id: "t1", role: "tool", toolCallId, content: "Sun" },
    );
  },
  async ({ id, ask }) => {
    const interruptId = lastOf(await ask(run(id, "refund")), /"interrupts":\[\{.*?"id":"(.+?)"/g);
    const payload = { approved: true, editedArgs: { order: 8 } };
    return run(id, "refund", { runId: "r2", resume: [{ interruptId, status: "resolved", payload }] });
  },
];

const rpc = (method, params) => ({ jsonrpc: "2.0", id: 1, method, params });
const peer = (method, params, version = "1.0") => [
  "/a2a/desk/",
  rpc(method, params),
  { "a2a-version": version },
];
const peerMessage = (messageId, parts, rest = {}) => ({
  message: { messageId, role: "ROLE_USER", parts, ...rest },
});
const taskOf = async ({ id, ask }, text) =>
  JSON.parse(await ask(peer("SendMessage", peerMessage(id, [{ text }])))).result.task;

export const a2a = [
  ({ id }) =>
    peer("SendMessage", {
      ...peerMessage(id, [
        { text: "Read it." },
        { raw: base64, mediaType: "text/plain", filename: "a.txt" },
        { data: { a: 1 } },
      ]),
      configuration: { historyLength: 2, acceptedOutputModes: ["text/plain"] },
    }),
  ({ id }) =>
    peer(
      "SendStreamingMessage",
      peerMessage(id, [{ text: "Hi" }], { contextId: id, metadata: { a: 1 }, referenceTaskIds: [] }),
    ),
  ({ id }) => {
    const file = { kind: "file", file: { bytes: base64, mimeType: "text/plain", name: "a.txt" } };
    const message = {
      kind: "message",
      messageId: id,
      role: "user",
      parts: [{ kind: "text", text: "Hi" }, file, { kind: "data", data: { a: 1 } }],
    };
    return peer("message/send", { message, configuration: { blocking: true } }, "0.3");
  },
  ({ id }) =>
    peer("ListTasks", {
      contextId: id,
      status: "TASK_STATE_COMPLETED",
      pageSize: 2,
      pageToken: "",
      statusTimestampAfter: "2020-01-01T00:00:00Z",
    }),
  async (given) => peer("GetTask", { id: (await taskOf(given, "Hi")).id, historyLength: 1 }),
  async (given) => peer("CancelTask", { id: (await taskOf(given, "refund")).id }),
  async (given) => {
    const { id: taskId, contextId } = await taskOf(given, "refund");
    return peer(
      "SendMessage",
      peerMessage(
        `${given.id}b`,
        [{ data: { decision: "approve", arguments: { order: 8 }, forSession: false } }],
        { taskId, contextId },
      ),
    );
  },
];

const host = (path, method, params) => [
  path,
  rpc(method, params),
  { accept: "application/json, text/event-stream" },
];
const tool = (name, args) => host("/mcp", "tools/call", { name, arguments: args });
const clientInfo = { name: "fuzzer", version: "1" };

export const mcp = [
  () =>
    host("/mcp", "initialize", {
      protocolVersion: "2025-11-25",
      capabilities: { elicitation: { form: {} } },
      clientInfo,
    }),
  () => tool("run_agent", { agent_id: "desk", input: "Hi", wait_seconds: 5 }),
  () => tool("list_sessions", { page_size: 2, page_token: "" }),
  ({ id }) =>
    host(`/mcp/desk?session=${id}`, "tools/call", {
      name: "lookup",
      arguments: { order: 7 },
      _meta: { "rota/requestId": id },
    }),
  async ({ ask }) => {
    const answer = await ask(tool("run_agent", { agent_id: "desk", input: "Hi" }));
    return tool("list_events", { session_id: lastOf(answer, /"session_id":"(.+?)"/g), after_sequence: 1 });
  },
  () => {
    const _meta = {
      "io.modelcontextprotocol/protocolVersion": "2026-07-28",
      "io.modelcontextprotocol/clientInfo": clientInfo,
      "io.modelcontextprotocol/clientCapabilities": { elicitation: {} },
      traceparent: `00-${"a".repeat(32)}-${"b".repeat(16)}-01`,
    };
    const [path, body, headers] = host("/mcp/desk", "tools/call", {
      name: "lookup",
      arguments: { order: 7 },
      _meta,
    });
    return [
      path,
      body,
      { ...headers, "mcp-protocol-version": "2026-07-28", "mcp-method": "tools/call", "mcp-name": "lookup" },
    ];
  },
];

/** An editor's requests, as `[method, params]`, in a session that is open. */
export const acp = (sessionId) => [
  ["session/new", { cwd: "/projects/shop", mcpServers: [] }],
  ["session/load", { sessionId, cwd: "/projects/shop", mcpServers: [] }],
  ["session/list", { cwd: "/projects/shop", cursor: null }],
  ["session/set_mode", { sessionId, modeId: "desk" }],
  [
    "session/prompt",
    {
      sessionId,
      prompt: [
        { type: "text", text: "Hi" },
        { type: "resource_link", name: "a", uri: "file:///a.txt" },
      ],
    },
  ],
  [
    "session/prompt",
    {
      sessionId,
      prompt: [
        { type: "resource", resource: { uri: "file:///a.txt", text: "A note." } },
        { type: "resource", resource: { uri: "file:///b.txt", blob: base64, mimeType: "text/plain" } },
      ],
    },
  ],
];
