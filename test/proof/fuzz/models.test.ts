/**
 * Fuzzes the readers of model responses. Whatever the bytes, a call ends in a reply that can be stored and sent back to
 * the model, or in a `ModelError` that says what was wrong, and where the bytes were cut makes no difference.
 */
import assert from "node:assert/strict";
import { Readable } from "node:stream";
import { create, toBinary } from "@bufbuild/protobuf";
import { onTestFinished, vi } from "vitest";
import { openModel } from "../../../src/agent/models/clients/open.js";
import { ProviderClient } from "../../../src/agent/models/http/client.js";
import { ModelError } from "../../../src/agent/models/model.js";
import { toBuffer } from "../../../src/agent/models/request/json.js";
import { MessageSchema, Role } from "../../../src/base/contract.js";
import { callsOf, textPart } from "../../../src/base/parts.js";
import { configSchema } from "../../../src/config/schema.js";
import { bodyOf, modelOf, written } from "../../agent/models/responses.js";
import { frames } from "../../agent/models/wire-server.js";
import { samples } from "./model-samples.js";
import { cut, mutateBody, mutateBytes, mutateJson } from "./mutations.js";
import { fuzz } from "./run.js";

const tools = [{ name: "lookup", description: "Finds an order.", inputSchema: { type: "object" } }];
const question = create(MessageSchema, { id: "u", role: Role.USER, parts: [textPart("Hi")] });
const uuid = /[\da-f]{8}(-[\da-f]{4}){3}-[\da-f]{12}/g;
/** The words of JavaScript's own errors, which tell an operator nothing. */
const internalWords = /Cannot (read|convert|use|create|destructure)|is not (a function|iterable)|call stack/;

function mutatedStream(random, events) {
  const { below, pick, chance } = random;
  const texts = events.map((event) => JSON.stringify(event));
  const at = below(events.length);
  const inBytes = chance(0.25);
  if (chance(0.2)) texts.splice(below(texts.length), below(2), ...(chance(0.7) ? [texts[at]] : []));
  else if (!inBytes) texts[at] = mutateJson(random, events[at]);
  const lineEnd = pick(["\n", "\n", "\r\n", "\r"]);
  const before = pick(["", "", `: ping${lineEnd}`, `event: message${lineEnd}`]);
  const bytes = Buffer.from(texts.map((text) => `${before}data: ${text}${lineEnd}${lineEnd}`).join(""));
  return inBytes ? mutateBytes(random, bytes) : bytes;
}

/** Returns a function that makes a model call whose response comes in exactly these chunks, which no socket promises. */
async function openCaller(provider) {
  const settings = { provider, model: modelOf[provider], baseUrl: "http://127.0.0.1:1/v1" };
  const { main } = configSchema.parse({ models: { main: JSON.parse(JSON.stringify(settings)) } }).models;
  const model = await openModel("main", { ...main, apiKey: "sk-test-0123456789abcdef" });
  const plain = Buffer.from(
    provider === "ag-ui"
      ? frames(...samples[provider][1].events)
      : bodyOf(written(provider, { text: ["ok"] }), true),
  );
  const post = vi.spyOn(ProviderClient.prototype, "post");
  onTestFinished(() => post.mockRestore());

  return async (messages, chunks = [plain]) => {
    // A reply that the provider pauses is continued by a plain one.
    const responses = [chunks];
    post.mockClear().mockImplementation(async ({ body }) => {
      JSON.parse(toBuffer(body).toString());
      return Readable.from(responses.shift() ?? [plain]);
    });
    const run = {
      ...{
        threadId: "t",
        runId: "r",
        state: {},
        context: {},
        forwardedProps: {},
        resume: [],
        heldCallIds: [],
      },
      record: { branch: "", sessionState: "" },
      isRotaTool: (name) => name === "lookup",
      progress: { stage: "unsent" },
    };
    const heard = { text: "", reasoning: "" };
    const listen = (kind, text) => {
      assert.equal(typeof text, "string", "A delta is not text");
      if (typeof kind === "string") heard[kind] += text;
    };
    const request = { model: main.model, instructions: "", messages, tools, run };
    return model.reply(request, listen, new AbortController().signal).then(
      (reply) => ({ reply, heard }),
      (error) => {
        assert(error instanceof ModelError, `Not a ModelError: ${error}`);
        assert(!internalWords.test(error.message), `An internal error: ${error.message}`);
        return { failure: `${error.kind}: ${error.message}`, heard };
      },
    );
  };
}

/** Returns the conversation with the reply and a result for each of its calls, as the next step would send it. */
function continued(provider, { parts }) {
  const named = parts.map((part, at) =>
    part.kind.case === "toolCall"
      ? { ...part, kind: { ...part.kind, value: { ...part.kind.value, id: `c${at}` } } }
      : part,
  );
  const answer = create(MessageSchema, {
    id: "a",
    role: Role.ASSISTANT,
    provider,
    model: modelOf[provider],
    parts: named,
  });
  const results = callsOf(named).map(({ id, name }) => {
    const kind = { case: "toolResult", value: { toolCallId: id, name, content: [textPart("Done.")] } };
    return create(MessageSchema, { id: `r${id}`, role: Role.TOOL, parts: [{ kind }] });
  });
  return [question, answer, ...(results.length > 0 ? results : [{ ...question, id: "u2" }])];
}

function checkReply({ parts, usage }, heard) {
  // The library checks the type of every field that it writes.
  toBinary(MessageSchema, create(MessageSchema, { parts, usage }));
  for (const { kind } of parts)
    for (const [field, value] of typeof kind.value === "object" ? Object.entries(kind.value) : [])
      if (/^(name|url|title|.*Text|.*Json)$/.test(field))
        assert(typeof value === "string", `${field} is not text`);
  for (const [name, text] of Object.entries(heard)) {
    const kept = parts.flatMap(({ kind }) => (kind.case === name ? kind.value : [])).join("");
    assert(kept.length === text.length, `The reply's ${name} is not what was streamed`);
  }
}

const comparable = (outcome) =>
  JSON.stringify(outcome, (_, value) => (typeof value === "bigint" ? String(value) : value)).replace(
    uuid,
    "id",
  );

const targetFor = (provider) => async () => {
  const call = await openCaller(provider);
  return async (random, note) => {
    const { whole, events } = random.pick(samples[provider]);
    const bytes = whole && random.chance(0.3) ? mutateBody(random, whole) : mutatedStream(random, events);
    note(bytes);
    const outcome = await call([question], [bytes]);
    const [inOne, inMany] = [outcome, await call([question], cut(random, bytes))].map(comparable);
    if (inOne !== inMany) {
      const from = Math.max(0, inOne.split("").findIndex((each, at) => each !== inMany[at]) - 80);
      const [before, after] = [inOne, inMany].map((text) => text.slice(from, from + 160));
      assert.fail(`The chunks changed the result, from ${before} to ${after}`);
    }
    assert(!("polluted" in {}), "Object.prototype was changed");
    if (!outcome.reply) return false;
    checkReply(outcome.reply, outcome.heard);
    const { failure } = await call(continued(provider, outcome.reply));
    assert(!failure, `The reply cannot be sent back: ${failure}`);
    return true;
  };
};

fuzz("models", 80, {
  "Chat Completions": targetFor("openai-compatible"),
  Responses: targetFor("openai"),
  Messages: targetFor("anthropic"),
  Gemini: targetFor("google"),
  "AG-UI": targetFor("ag-ui"),
});
