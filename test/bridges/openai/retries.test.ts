import { expect, onTestFinished, test, vi } from "vitest";
import { TurnState } from "../../../src/base/contract.js";
import { startModelDouble } from "../../support/model-double.js";
import { spawnRota } from "../../support/process.js";
import { ended, gate, until } from "../../support/turns.js";
import { after, chatWith, openDesk, respond, sdkFor, weather } from "./desk.js";

/** A network that loses the answer to every first attempt. */
async function lossy(url, init) {
  const response = await fetch(url, init);
  if (new Headers(init.headers).get("x-stainless-retry-count") !== "0") return response;
  await response.text();
  return new Response("", { status: 502, headers: { "retry-after-ms": "1" } });
}

test("a retry after a lost answer starts nothing, wherever it is in a conversation", async () => {
  const { rota, turns, refund, model } = await openDesk();
  const openai = sdkFor(rota, undefined, { fetch: lossy });
  const chat = chatWith(openai, { user: "ann", stream: true });
  await chat.say("refund");
  expect(await chat.say("approve")).toBe("Done: refunded 7");
  await chat.say("question");
  expect(await chat.say("red")).toBe("Done: red");
  await chat.branch(4).say("fork");

  const asked = await respond(openai, "weather", { tools: [{ type: "function", ...weather }] });
  const output = { type: "function_call_output", call_id: asked.output[0].call_id, output: "sun" };
  const done = await after(openai, asked, [output, { role: "user", content: "thanks" }]);
  await after(openai, done, "hello");
  expect([(await turns()).length, refund.mock.calls.length, model.requests.length]).toEqual([5, 1, 8]);
});

test("an answer that was made for an earlier request says so", async () => {
  const { openai } = await openDesk();
  const replayed = async (count) => {
    const headers = { "x-stainless-retry-count": count };
    const response = await openai.responses.create({ model: "desk", input: "hi" }, { headers }).asResponse();
    return response.headers.get("idempotent-replayed");
  };
  expect([await replayed("0"), await replayed("1"), await replayed("0")]).toEqual([null, "true", null]);
});

/** Moves the clock of the test and its server on. */
function pass(ms) {
  if (!vi.isFakeTimers()) vi.useFakeTimers({ toFake: ["Date"], shouldAdvanceTime: true });
  onTestFinished(() => vi.useRealTimers());
  vi.setSystemTime(Date.now() + ms);
}

/** A network that never delivers a first attempt. */
async function blocking(url, init) {
  if (new Headers(init.headers).get("x-stainless-retry-count") !== "0") return fetch(url, init);
  return new Response("", { status: 502, headers: { "retry-after-ms": "1" } });
}

test.each([
  ["Responses", (openai) => respond(openai, "lookup")],
  ["Chat Completions", (openai) => chatWith(openai).say("lookup")],
  ["a stream", (openai) => chatWith(openai, { stream: true }).say("lookup")],
])("in %s, a repeat whose first attempt is lost is not given the earlier answer", async (_, send) => {
  const { openai, rota, turns, lookup } = await openDesk();
  await send(openai);
  await rota.restart();
  pass(60_000);
  const error = await send(sdkFor(rota, undefined, { fetch: blocking })).catch((thrown) => thrown);
  expect([error.status, error.code, lookup.mock.calls.length]).toEqual([409, "ambiguous_retry", 1]);
  expect(error.headers.get("rota-turn-id")).toBe((await turns())[0].id);

  const earlier = await sdkFor(rota).responses.retrieve(/resp_[\w-]+/.exec(error.message)[0]);
  expect(earlier.output_text).toContain("Done: secret-ledger");
  await send(sdkFor(rota));
  expect(lookup).toHaveBeenCalledTimes(2);
  pass(16 * 60_000);
  await send(sdkFor(rota, undefined, { fetch: blocking }));
  expect(lookup).toHaveBeenCalledTimes(3);
});

test("a late retry still joins its turn with a key, after a long backoff, or while the turn is open", async () => {
  const { openai, turns } = await openDesk();
  const idOf = async (input, count, more) => {
    const headers = { "x-stainless-retry-count": `${count}`, ...more };
    return (await openai.responses.create({ model: "desk", input }, { headers })).id;
  };
  const key = { "idempotency-key": "k1" };
  const first = [await idOf("keyed", 0, key), await idOf("plain", 0), await idOf("refund", 0)];
  pass(60_000);
  expect([await idOf("keyed", 1, key), await idOf("plain", 20), await idOf("refund", 1)]).toEqual(first);
  expect(await turns()).toHaveLength(3);
});

test("a deliberate repeat starts a turn, even beside the first", async () => {
  const { openai, turns, held, model } = await openDesk();
  const both = Promise.all([respond(openai, "slow"), respond(openai, "slow")]);
  await model.requested(2);
  held.open();
  const ids = [...(await both), await respond(openai, "slow")].map(({ id }) => id);
  expect([new Set(ids).size, (await turns()).length]).toEqual([3, 3]);
});

test("a client that does not count its attempts joins only a turn that it has left", async () => {
  const { rota, turns, held, model } = await openDesk();
  const post = (input, rest = {}) =>
    fetch(`${rota.url}/v1/responses`, {
      method: "POST",
      body: JSON.stringify({ model: "desk", input }),
      ...rest,
      headers: { "content-type": "application/json", ...rest.headers },
    }).then((response) => response.json());
  const left = post("slow");
  await model.requested(1);
  await rota.restart();
  expect((await left).error.code).toBe("shutting_down");
  held.open();
  await ended(rota, (await turns())[0]);
  const joined = await post("slow");
  expect(await turns()).toHaveLength(1);
  expect((await post("slow")).id).not.toBe(joined.id);

  const headers = { "idempotency-key": "k1" };
  const keyed = await Promise.all([post("hello", { headers }), post("hello", { headers })]);
  expect(keyed[0].id).toBe(keyed[1].id);
  expect((await post("other", { headers })).error.code).toBe("idempotency_key_reused");
});

test("a repeat that was rate-limited is not given the earlier answer", async () => {
  const { openai, rota, turns, held, model } = await openDesk({
    limits: { runningTurns: 1, queuedTurns: 1 },
  });
  const first = await respond(openai, "hello");
  await respond(openai, "slow", { background: true });
  await model.requested(2);
  await respond(openai, "queued", { background: true });
  const refusals = [];
  async function makingRoom(url, init) {
    const response = await fetch(url, init);
    if (response.ok) return response;
    refusals.push([response.status, response.headers.get("x-should-retry")]);
    held.open();
    await ended(rota, (await turns())[0]);
    return response;
  }
  const repeat = await respond(sdkFor(rota, undefined, { fetch: makingRoom }), "hello");
  expect(refusals).toEqual([[429, "true"]]);
  expect(repeat.id).not.toBe(first.id);
});

test("a retry through a kill of the server gets the one turn's answer", async () => {
  const held = gate();
  const model = await startModelDouble(() => ["First half, ", held.opened, "second half."]);
  const rota = await spawnRota({ models: { main: model.config }, agents: { desk: { model: "main" } } });
  const isBack = gate();
  const afterRestart = (url, init) =>
    fetch(url, init).catch((error) => isBack.opened.then(() => Promise.reject(error)));
  const answer = chatWith(sdkFor(rota, undefined, { fetch: afterRestart })).say("hello");
  await model.requested(1);
  await until(rota, (await rota.turns.listTurns({})).turns[0], "textDelta");
  await rota.crash();
  isBack.open();
  held.open();
  expect(await answer).toBe("First half, second half.");
  expect((await rota.turns.listTurns({})).turns).toMatchObject([{ state: TurnState.COMPLETED }]);
});
