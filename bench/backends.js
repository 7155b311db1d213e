// An instant Chat Completions model and MCP server on loopback. They use no SDK, so that the cost is Rota's.
import { createServer } from "node:http";
import { json } from "node:stream/consumers";
import { deltas } from "./workload.js";

const usage = { prompt_tokens: 20, completion_tokens: 20, total_tokens: 40 };
let calls = 0;

function complete({ messages, tools }, response) {
  const send = (choice, rest) => {
    const chunk = { id: "reply", model: "instant", choices: [{ index: 0, ...choice }], ...rest };
    response.write(`data: ${JSON.stringify(chunk)}\n\n`);
  };
  response.writeHead(200, { "content-type": "text/event-stream" });
  if (messages.at(-1).role === "tool") {
    for (const content of deltas) send({ delta: { content } });
    send({ delta: {}, finish_reason: "stop" }, { usage });
  } else {
    const call = { name: tools[0].function.name, arguments: "{}" };
    send({ delta: { tool_calls: [{ index: 0, id: `call_${calls++}`, type: "function", function: call }] } });
    send({ delta: {}, finish_reason: "tool_calls" }, { usage });
  }
  response.end("data: [DONE]\n\n");
}

const mcpResults = {
  initialize: {
    protocolVersion: "2025-11-25",
    capabilities: { tools: {} },
    serverInfo: { name: "instant", version: "1" },
  },
  ping: {},
  "tools/list": { tools: [{ name: "noop", description: "Does nothing", inputSchema: { type: "object" } }] },
  "tools/call": { content: [{ type: "text", text: "ok" }] },
};

function answerMcp({ id, method }, response) {
  if (id === undefined) return response.writeHead(202).end();
  const result = mcpResults[method];
  const outcome = result ? { result } : { error: { code: -32_601, message: "Method not found" } };
  response.setHeader("content-type", "application/json");
  response.end(JSON.stringify({ jsonrpc: "2.0", id, ...outcome }));
}

const server = createServer(async (request, response) => {
  if (request.method !== "POST") return response.writeHead(405).end();
  (request.url === "/mcp" ? answerMcp : complete)(await json(request), response);
});
server.listen(0, "127.0.0.1", () => process.send(`http://127.0.0.1:${server.address().port}`));
process.on("disconnect", () => process.exit());
