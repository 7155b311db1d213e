/**
 * The contract with mem0. It runs against a stand-in, or against the server that ROTA_TEST_MEM0_URL and
 * ROTA_TEST_MEM0_KEY name. That server needs an LLM that returns each user message as one fact, and an embedder that
 * goes by shared words. The tests leave memories there, under ids that begin with `test-`.
 *
 * They pass against mem0 2.0.18 (commit 8d5b7865) with authentication on, on Python 3.12, PostgreSQL 18.6 and
 * pgvector 0.8.1, without spaCy, and with stubs for the unused imports `slowapi` and `qdrant_client`.
 */
import { randomUUID } from "node:crypto";
import { describe, expect, onTestFinished, test, vi } from "vitest";
import { openMem0 } from "../../../src/features/memory/search/mem0.js";
import type { Space } from "../../../src/features/memory/store/queries.js";
import { scopes } from "../../../src/features/memory/store/space.js";
import { serveLoopback } from "../../base/net/loopback.js";
import { startMem0 } from "../../support/mem0.js";

const { signal } = new AbortController();
const ada: Space = { tenant: "acme", scope: scopes.user, scopeId: "ada" };

const saying = (content: string, reply = "Noted.") => ({
  sessionId: "session-1",
  turnId: "turn-1",
  messages: [
    { role: "user" as const, content },
    { role: "assistant" as const, content: reply },
  ],
});

/** The real server if one is named, where a fresh prefix keeps each test to itself; otherwise the stand-in. */
async function target(changes = {}) {
  const { ROTA_TEST_MEM0_URL: url, ROTA_TEST_MEM0_KEY: key = "" } = process.env;
  const config = url ? { url, headers: { "X-API-Key": key } } : (await startMem0()).config;
  const mem0 = openMem0({ ...config, prefix: `test-${randomUUID().slice(0, 8)}`, ...changes });
  const recall = async (space: Space, query: string, limit = 8) =>
    (await mem0.recall(space, query, limit, signal)).map(({ content }) => content);
  return { config, mem0, recall };
}

describe("the contract with mem0", () => {
  test("a turn given twice is recalled once, with where and when it came from", async () => {
    const { mem0 } = await target();
    await mem0.check(signal);
    await mem0.ingest(ada, saying("I drink green tea"), signal);
    await mem0.ingest(ada, saying("I drink green tea"), signal);
    expect(await mem0.recall(ada, "Which tea?", 8, signal)).toEqual([
      {
        id: expect.any(String),
        content: "I drink green tea",
        sessionId: "session-1",
        turnId: "turn-1",
        createMs: expect.closeTo(Date.now(), -5),
      },
    ]);
  });

  test("recall gives the best first, up to the limit", async () => {
    const { mem0, recall } = await target();
    for (const fact of ["green door", "hot green tea", "iced green tea"]) {
      await mem0.ingest(ada, saying(fact), signal);
    }
    expect(await recall(ada, "hot green tea", 2)).toEqual(["hot green tea", "iced green tea"]);
  });

  test("each space is recalled and erased alone, whatever its ids hold", async () => {
    const { config, mem0, recall } = await target();
    const ids = ["*", "ada", " ada", "Ada", "a da", " ", "%", "ada&user_id=*", "\0", "\ud800", "\ufffd"];
    const spaces = [
      ...ids.map((scopeId) => ({ ...ada, scopeId })),
      { ...ada, tenant: "*" },
      { ...ada, tenant: "acmea", scopeId: "da" },
      { ...ada, scope: scopes.agent },
      { tenant: "", scope: scopes.tenant, scopeId: "" },
    ];
    for (const [index, space] of spaces.entries()) await mem0.ingest(space, saying(`tea ${index}`), signal);
    expect(await openMem0({ ...config, prefix: "test-other" }).recall(ada, "tea", 8, signal)).toEqual([]);
    for (const [index, space] of spaces.entries()) {
      expect(await recall(space, "tea")).toEqual([`tea ${index}`]);
      await mem0.erase(space, signal);
      expect(await recall(space, "tea")).toEqual([]);
    }
    await mem0.erase(ada, signal);
  });

  test("text that is blank, malformed or very long is no failure", async () => {
    const { mem0, recall } = await target();
    await mem0.ingest(ada, saying(" ", "\n"), signal);
    await mem0.ingest(ada, saying("чай\0tea \ud800", "茶".repeat(100_000)), signal);
    expect(await recall(ada, " \u001f\u0085\n")).toEqual([]);
    expect(await recall(ada, "чай\0\ud800 ".repeat(50_000))).toEqual(["чай tea \ufffd"]);
  });

  test("a wrong key fails the check", async () => {
    const { mem0 } = await target({ headers: { "X-API-Key": "not-the-key" } });
    await expect(mem0.check(signal)).rejects.toThrow(/GET http.*\/memories: HTTP 401 Invalid API key/);
  });
});

test("long messages share the room that short ones leave", async () => {
  const { config, ingested } = await startMem0();
  const { messages, ...ids } = saying("a".repeat(9000), "茶".repeat(9000));
  await openMem0(config).ingest(
    ada,
    { ...ids, messages: [...messages, ...saying("b", "").messages] },
    signal,
  );
  expect(ingested[0]?.messages.map(({ content }) => Buffer.byteLength(content))).toEqual([3981, 3981, 1]);
});

test("a server that is down is named, and serves again when it is back", async () => {
  const { config, stop, start } = await startMem0();
  const mem0 = openMem0(config);
  await mem0.ingest(ada, saying("tea"), signal);
  await stop();
  await expect(mem0.check(signal)).rejects.toThrow(`GET ${config.url}/memories: connect ECONNREFUSED`);
  await start();
  expect(await mem0.recall(ada, "tea", 8, signal)).toHaveLength(1);
});

test("a request ends when its signal does", async () => {
  const stop = new AbortController();
  const { urlAt } = await serveLoopback(() => stop.abort(new Error("no answer in time")));
  await expect(openMem0({ url: urlAt("127.0.0.1") }).check(stop.signal)).rejects.toThrow("no answer in time");
});

test.each([
  [502, { detail: "open-sesame was refused" }, "HTTP 502 [redacted] was refused"],
  [422, { detail: [{ loc: ["body", "top_k"], msg: "not whole" }] }, "HTTP 422 body.top_k: not whole"],
  [307, "", "HTTP 307 Temporary Redirect"],
  [200, "<html>", "the server's message is not valid JSON"],
  [200, { results: [{ id: "1" }] }, "the answer cannot be used: results.0.memory:"],
  [200, { results: [{ id: "1", memory: "tea", user_id: "bo" }] }, "a memory of another user_id"],
])("an answer of %i %j is an error that says why", async (status, body, cause) => {
  vi.stubEnv("MEM0_KEY", "open-sesame");
  onTestFinished(() => void vi.unstubAllEnvs());
  const requests: unknown[] = [];
  const { urlAt } = await serveLoopback(({ url, headers }, response) => {
    requests.push([url, headers["x-api-key"]]);
    response
      .writeHead(status, { location: "/moved" })
      .end(typeof body === "string" ? body : JSON.stringify(body));
  });
  const mem0 = openMem0({ url: `${urlAt("127.0.0.1")}mem0/`, headers: { "X-API-Key": `\${MEM0_KEY}` } });
  await expect(mem0.recall(ada, "tea", 8, signal)).rejects.toThrow(cause);
  expect(requests).toEqual([["/mem0/search", "open-sesame"]]);
});

test("a memory that holds the server's key is recalled without it", async () => {
  const { config, mem0, recall } = await target();
  const [key] = Object.values(config.headers);
  await mem0.ingest(ada, saying(`tea ${key} ${Buffer.from(key).toString("hex")}`), signal);
  expect(await recall(ada, "tea")).toEqual(["tea [redacted] [redacted]"]);
});
