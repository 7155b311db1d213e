import { EventEmitter, once } from "node:events";
import { createServer } from "node:http";
import { json } from "node:stream/consumers";
import { expect, onTestFinished } from "vitest";
import { compatibleRefusal, firstRefusal } from "./schema-refusals.js";

export const call = (name, args = {}) => ({ call: name, args });
export const never = new Promise(() => {});

/**
 * An OpenAI-compatible server that refuses what real providers refuse. `respond` gets the request and gives
 * the pieces of a reply: text, `{reasoning}`, `call(…)`, a promise to wait for, `{finish}`, `{status}`,
 * `{promptTokens}`, `{breaks: true}`, or `{moreArgs}` for the last call. A refused request fails the test.
 */
export async function startModelDouble(respond, { checksSchemas = true } = {}) {
  const requests = [];
  const refusals = [];
  const arrivals = new EventEmitter().setMaxListeners(0);
  const server = createServer(async (incoming, response) => {
    const body = await json(incoming).catch(() => undefined);
    if (!body) return;
    const schemas = (checksSchemas ? (body.tools ?? []) : []).map((tool) => tool.function?.parameters);
    const problem = problemWith(body.messages) ?? firstRefusal(schemas, compatibleRefusal)?.message;
    if (problem) {
      refusals.push(problem);
      return response.writeHead(400).end(JSON.stringify({ error: { message: problem } }));
    }
    const { authorization } = incoming.headers;
    const request = { ...describe(body, once(response, "close")), authorization };
    requests.push(request);
    arrivals.emit("request");
    await write(response, respond(request, requests.length - 1), requests.length);
  });
  await once(server.listen(0, "127.0.0.1"), "listening");
  onTestFinished(() => {
    server.close().closeAllConnections();
    expect(refusals).toEqual([]);
  });
  return {
    config: {
      provider: "openai-compatible",
      model: "double",
      retryDelay: "1ms",
      baseUrl: `http://127.0.0.1:${server.address().port}/v1`,
    },
    requests,
    refusals,
    async requested(count) {
      while (requests.length < count) await once(arrivals, "request");
    },
  };
}

function describe(body, closed) {
  const { messages } = body;
  const start = messages.findLastIndex(({ role }) => role === "user");
  const lastReply = messages.findLastIndex(({ role }) => role === "assistant");
  const { content } = messages[start];
  return {
    body,
    messages,
    closed,
    /** The newest user text. */
    input: typeof content === "string" ? content : content.at(-1).text,
    /** How many replies this turn has had. */
    step: messages.slice(start).filter(({ role }) => role === "assistant").length,
    /** The results of the last reply's calls. */
    results: messages.slice(lastReply + 1).flatMap(({ role, content }) => (role === "tool" ? content : [])),
  };
}

async function write(response, pieces, serial) {
  const send = async (delta, rest = {}) => {
    if (!response.headersSent) {
      response.writeHead(200, { "content-type": "text/event-stream" });
      delta.role = "assistant";
    }
    const chunk = { choices: [{ index: 0, delta, finish_reason: rest.finish ?? null }], usage: rest.usage };
    await new Promise((resolve) => response.write(`data: ${JSON.stringify(chunk)}\n\n`, resolve));
  };
  let calls = 0;
  let finish: string;
  let promptTokens = 100;
  for await (const piece of pieces) {
    if (response.destroyed) return;
    if (typeof piece === "string") await send({ content: piece });
    else if (piece?.reasoning) await send({ reasoning_content: piece.reasoning });
    else if (piece?.finish) finish = piece.finish;
    else if (piece?.promptTokens) ({ promptTokens } = piece);
    else if (piece?.moreArgs)
      await send({ tool_calls: [{ index: calls - 1, function: { arguments: piece.moreArgs } }] });
    else if (piece?.breaks) return response.destroy();
    else if (piece?.status) {
      return response
        .writeHead(piece.status, piece.headers)
        .end(JSON.stringify({ error: { message: piece.message } }));
    } else if (piece?.call) {
      const text = typeof piece.args === "string" ? piece.args : JSON.stringify(piece.args);
      const id = `call_${serial}_${calls}`;
      await send({ tool_calls: [{ index: calls++, id, function: { name: piece.call, arguments: text } }] });
    }
  }
  const usage = { prompt_tokens: promptTokens, completion_tokens: 10 };
  await send({}, { finish: finish ?? (calls > 0 ? "tool_calls" : "stop"), usage });
  response.end("data: [DONE]\n\n");
}

function problemWith(messages) {
  const seen = new Set();
  let open = [];
  for (const { role, content, tool_calls: calls = [], tool_call_id: answered } of messages) {
    if (/\\ud[89a-f]/.test(JSON.stringify([content, calls]))) return "a lone surrogate";
    if (role === "tool") {
      if (open.shift() !== answered) return `the result ${answered} does not follow its call`;
      continue;
    }
    if (open.length > 0) return `the call ${open[0]} has no result`;
    if (role !== "system" && !content?.length && calls.length === 0) return `an empty ${role} message`;
    for (const { id, function: called } of calls) {
      if (seen.has(id)) return `the call id ${id} is used twice`;
      if (!isObject(called.arguments)) return `the arguments of ${id} are not a JSON object`;
      seen.add(id);
    }
    open = calls.map(({ id }) => id);
  }
  if (open.length > 0) return `the call ${open[0]} has no result`;
  return messages.at(-1).role === "assistant" ? "the last message is the assistant's" : undefined;
}

function isObject(text) {
  try {
    return JSON.parse(text).constructor === Object;
  } catch {
    return false;
  }
}
