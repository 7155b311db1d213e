import { setImmediate } from "node:timers/promises";
import { setFlagsFromString } from "node:v8";
import { runInNewContext } from "node:vm";
import { createConnectTransport as createNodeTransport } from "@connectrpc/connect-node";
import { createConnectTransport, createGrpcWebTransport } from "@connectrpc/connect-web";
import { expect, test, vi } from "vitest";
import { Code, createRota, ErrorReason, errorDetail, followEvents, run } from "../../src/client/index.js";
import { startRota } from "../support/rota.js";
import { deadUrl, startRelay } from "./relay.js";

const talkative = {
  server: { heartbeat: "20ms" },
  models: { main: { provider: "scripted" as const, replies: [{ text: "word ".repeat(60), delay: "10ms" }] } },
  agents: { main: { model: "main" } },
};
const input = [{ kind: { case: "text" as const, value: "Go." } }];

const clients = {
  fetch: (url: string) => createRota({ url }),
  "gRPC-Web": (baseUrl: string) => createRota({ transport: createGrpcWebTransport({ baseUrl }) }),
  "node:http": (baseUrl: string) =>
    createRota({ transport: createNodeTransport({ baseUrl, httpVersion: "1.1" }) }),
};

test.each(Object.entries(clients))(
  "over %s, cuts and silences repeat and skip nothing",
  async (_, connect) => {
    const server = await startRota(talkative);
    const relay = await startRelay(server.url);
    const { turn } = await server.turns.submitTurn({ input });
    const sequences: bigint[] = [];
    for await (const event of followEvents(connect(relay.url), { turnId: turn?.id }, { silenceMs: 200 })) {
      const count = sequences.push(event.sequence);
      if (count === 1) relay.cut();
      if (count === 10) relay.freeze();
    }
    const { events } = await server.events.listEvents({ turnId: turn?.id, pageSize: 1000 });
    expect(sequences).toEqual(events.map((event) => event.sequence));
  },
);

test("a consumer that breaks out releases its stream", async () => {
  const server = await startRota({});
  const { sessionId } = await run(createRota(server), { input: "Refund 1" });
  let signal: AbortSignal | null | undefined;
  const transport = createConnectTransport({
    baseUrl: server.url,
    fetch: (url, init) => {
      signal = init?.signal;
      return fetch(url, init);
    },
  });
  for await (const _ of followEvents(createRota({ transport }), { sessionId })) break;
  expect(signal?.aborted).toBe(true);
});

test("an abort ends an idle stream with its reason", async () => {
  const server = await startRota({});
  const { session } = await server.sessions.createSession({});
  const events = followEvents(
    createRota(server),
    { sessionId: session?.id },
    { signal: AbortSignal.timeout(50) },
  );
  await expect(events.next()).rejects.toMatchObject({ name: "TimeoutError" });
});

test("a refusal is thrown, with its reason", async () => {
  const server = await startRota({});
  const { session } = await server.sessions.createSession({});
  const events = followEvents(createRota(server), { sessionId: session?.id, afterSequence: 9n });
  expect(errorDetail(await events.next().catch((error) => error))?.reason).toBe(
    ErrorReason.CURSOR_OUT_OF_RANGE,
  );
});

test("a server that was never reached is not waited for", async () => {
  const url = await deadUrl();
  await expect(followEvents(createRota({ url }), { turnId: "any" }).next()).rejects.toMatchObject({
    code: Code.Unavailable,
    rawMessage: expect.stringContaining(`Cannot reach Rota at ${url}`),
  });
});

test("an outage is reported once, and thrown when patience runs out", async () => {
  const relay = await startRelay((await startRota({})).url);
  const rota = createRota(relay);
  const { session } = await rota.sessions.createSession({});
  relay.close();
  const onDisconnect = vi.fn();
  const events = followEvents(rota, { sessionId: session?.id }, { patienceMs: 100, onDisconnect });
  await expect(events.next()).rejects.toMatchObject({ code: Code.Unavailable });
  expect(onDisconnect).toHaveBeenCalledOnce();
});

test("a quiet stream can still be aborted after a garbage collection", async () => {
  const { url } = await startRota({ server: { heartbeat: "1m" } });
  const leave = new AbortController();
  const stream = createRota({ url }).events.watchActivity({}, { signal: leave.signal });
  const frames = stream[Symbol.asyncIterator]();
  await frames.next();
  const next = frames.next();
  // A weak reference holds on until the end of the task that made it.
  await setImmediate();
  setFlagsFromString("--expose-gc");
  runInNewContext("gc")();
  leave.abort();
  await expect(next).rejects.toMatchObject({ code: Code.Canceled });
});
