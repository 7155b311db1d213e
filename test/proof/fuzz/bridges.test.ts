/**
 * Fuzzes the bridges' requests, against a server in this process. Each request is served, or refused in its protocol's
 * own shape. None is an internal error or logs one, and the server still runs a turn afterwards.
 */
import assert from "node:assert/strict";
import { EventEmitter, once } from "node:events";
import { pino } from "pino";
import { onTestFinished } from "vitest";
import { serveAcp } from "../../../src/bridges/acp/serve.js";
import { createRota, TurnState } from "../../../src/client/index.js";
import { startRota } from "../../support/rota.js";
import * as samples from "./bridge-samples.js";
import { cut, mutateBody, mutateJson } from "./mutations.js";
import { fuzz } from "./run.js";

const isText = (value) => typeof value === "string" && value !== "";
const internalError = -32603;

/** These take an answer's status and its JSON values, one for each event of a stream. They return if it was served. */
const judges = {
  openAi(status, values) {
    const { error } = values.at(-1);
    if (status !== 200 || error) assert(isText(error.message) && isText(error.code), "Not OpenAI's error");
    return !error;
  },
  aiSdk(status, values, text) {
    // The SDK shows a refusal's body as it is.
    assert(status === 200 ? values.every(({ type }) => isText(type)) : isText(text), "Not the SDK's answer");
    return status === 200 && !values.some(({ type }) => type === "error");
  },
  agUi(status, values) {
    const { type, code, message } = values.at(-1);
    if (type === "RUN_FINISHED") return true;
    assert(isText(message) && (status === 200 ? type === "RUN_ERROR" : isText(code)), "Not AG-UI's error");
    return false;
  },
  jsonRpc(status, values) {
    // MCP acknowledges a notification with no body.
    if (status === 202) return true;
    const { jsonrpc, result, error } = values.at(-1);
    assert(
      jsonrpc === "2.0" && (result || (Number.isInteger(error.code) && isText(error.message))),
      "Not JSON-RPC",
    );
    assert(error?.code !== internalError, `An internal error: ${error?.message}`);
    return !error && !result.isError;
  },
};

function valuesIn(text, type) {
  if (type.includes("json")) return [JSON.parse(text)];
  if (!type.includes("event-stream")) return [];
  return [...text.matchAll(/^data: (\{[^\n]*)/gm)].map(([, json]) => JSON.parse(json));
}

async function startWatched() {
  const logged = [];
  const log = pino({ level: "error" }, { write: (line) => logged.push(JSON.parse(line)) });
  const { url, turns } = await startRota(samples.config, undefined, { log });

  async function post(path, chunks, headers = {}) {
    const response = await fetch(url + path, {
      method: "POST",
      headers: { "content-type": "application/json", ...headers },
      body: chunks.length > 1 ? ReadableStream.from(chunks) : chunks[0],
      duplex: "half",
    });
    return {
      status: response.status,
      type: response.headers.get("content-type") ?? "",
      text: await response.text(),
    };
  }
  async function ask([path, body, headers]) {
    const { status, text } = await post(path, [JSON.stringify(body)], headers);
    assert(status === 200, `A valid request was refused: ${text}`);
    return text;
  }
  function checkLog() {
    const [{ msg, err } = {}] = logged.splice(0);
    assert(!msg, `Logged: ${err?.stack ?? msg}`);
  }
  async function checkAlive() {
    assert.match(await ask(["/v1/responses", { model: "desk", input: "Hi" }]), /"status":"completed"/);
    checkLog();
    assert(!("polluted" in {}), "Object.prototype was changed");
  }
  /** Some valid requests wait for a person's decision. The newest waiting turn is cancelled, which must end them. */
  async function withoutWaiting(answer) {
    const timer = setInterval(async () => {
      const [turn] = (await turns.listTurns({ states: [TurnState.WAITING], pageSize: 1 })).turns;
      if (turn) await turns.cancelTurn({ turnId: turn.id }).catch(() => {});
    }, 2000);
    return answer.finally(() => clearInterval(timer));
  }
  // This runs before the server is closed.
  onTestFinished(checkAlive);
  return { url, post, ask, checkLog, withoutWaiting };
}

const overHttp = (requests, judge) => async () => {
  const { post, ask, checkLog, withoutWaiting } = await startWatched();
  const check = ({ status, type, text }) => {
    checkLog();
    // A 502 says that the model's answer would not do, as when it does not fit a mutated schema.
    assert(status < 500 || status === 502, `A ${status}: ${text}`);
    assert(!/"(code|errorText)":"internal/i.test(text), `An internal error: ${text}`);
    return judge(status, valuesIn(text, type), text);
  };
  for (const [at, sample] of requests.entries()) {
    const [path, body, headers] = await sample({ id: `sample${at}`, ask });
    const answer = await post(path, [JSON.stringify(body)], headers);
    assert(check(answer), `Sample ${at} is not valid: ${answer.text}`);
  }
  return async (random, note) => {
    const [path, body, headers] = await random.pick(requests)({ id: `case${random.below(2 ** 32)}`, ask });
    const bytes = mutateBody(random, body);
    note(bytes);
    const chunks = random.chance(0.1) ? cut(random, bytes) : [bytes];
    return check(await withoutWaiting(post(path, chunks, headers)));
  };
};

/** Only an editor's parameters are mutated, since the protocol's SDK reads the lines and their envelopes. */
async function overAcp() {
  const { url, checkLog } = await startWatched();
  const [up, down] = [new TransformStream(), new TransformStream()];
  const bridge = serveAcp({ rota: createRota({ url }), agentId: "desk" }, up.readable, down.writable);
  onTestFinished(() => bridge.close());
  const answers = new EventEmitter();
  // The bridge writes one message at a time.
  const write = (line) => {
    const message = JSON.parse(Buffer.from(line).toString());
    if (!message.method) answers.emit("answer", message);
  };
  down.readable.pipeTo(new WritableStream({ write })).catch(() => {});
  const writer = up.writable.getWriter();
  async function request(method, params) {
    const answered = once(answers, "answer");
    await writer.write(Buffer.from(`{"jsonrpc":"2.0","id":1,"method":"${method}","params":${params}}\n`));
    return (await answered)[0];
  }
  await request("initialize", '{"protocolVersion":1}');

  return async (random, note) => {
    const { result } = await request("session/new", '{"cwd":"/projects/shop","mcpServers":[]}');
    const [method, sample] = random.pick(samples.acp(result.sessionId));
    const params = mutateJson(random, sample);
    note(`${method} ${params}`);
    const answer = await request(method, params);
    checkLog();
    return judges.jsonRpc(200, [answer]);
  };
}

fuzz("bridges", 10, {
  "OpenAI chat": overHttp(samples.openAiChat, judges.openAi),
  "OpenAI responses": overHttp(samples.openAiResponses, judges.openAi),
  "AI SDK": overHttp(samples.aiSdk, judges.aiSdk),
  "AG-UI": overHttp(samples.agUi, judges.agUi),
  A2A: overHttp(samples.a2a, judges.jsonRpc),
  MCP: overHttp(samples.mcp, judges.jsonRpc),
  ACP: overAcp,
});
