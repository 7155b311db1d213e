import { randomUUID } from "node:crypto";
import { once } from "node:events";
import { createServer, type IncomingMessage } from "node:http";
import { text } from "node:stream/consumers";
import { onTestFinished } from "vitest";
import { freePort } from "./ports.js";

const apiKey = "key-of-the-mem0-stand-in";

/** The body of a `POST /memories`. */
export interface Ingested {
  messages: { role: string; content: string }[];
  user_id: string;
  metadata: Record<string, string>;
}

interface Memory extends Omit<Ingested, "messages"> {
  id: string;
  memory: string;
  created_at: string;
}

type Reply = [status: number, body: object];

const wordsOf = (sentence: string) => new Set(sentence.toLowerCase().match(/[\p{L}\p{N}]+/gu));

/**
 * Stands in for mem0's REST server until the test ends. Where that asks models, this keeps each user message
 * as a memory and finds it by shared words. What it holds outlasts `stop()`.
 */
export async function startMem0() {
  const ingested: Ingested[] = [];
  let memories: Memory[] = [];
  const heldBy = (id: string | null) => memories.filter(({ user_id }) => id === "*" || user_id === id);

  function add(request: Ingested): Reply {
    const { messages, user_id, metadata } = request;
    if (!/^\S+$/.test(user_id ?? "")) return [400, { detail: "user_id is missing or has whitespace" }];
    ingested.push(request);
    const results = messages.flatMap(({ role, content: memory }) => {
      if (role !== "user" || heldBy(user_id).some((known) => known.memory === memory)) return [];
      const id = randomUUID();
      const created_at = new Date().toISOString().replace("Z", "000+00:00");
      memories.push({ id, memory, user_id, metadata, created_at });
      return { id, memory, event: "ADD" };
    });
    return [200, { results }];
  }

  function search(request: { query: string; filters?: { user_id?: string }; top_k?: number }): Reply {
    const { query, filters, top_k = 20 } = request;
    if (!query.trim() || !filters?.user_id) return [400, { detail: "a query and a filter are required" }];
    const asked = [...wordsOf(query)];
    const results = heldBy(filters.user_id)
      .map((found) => {
        const words = wordsOf(found.memory);
        return { ...found, score: asked.filter((word) => words.has(word)).length / asked.length };
      })
      .filter(({ score }) => score > 0)
      .sort((a, b) => b.score - a.score);
    return [200, { results: results.slice(0, top_k) }];
  }

  function erase(id: string | null): Reply {
    if (!id) return [400, { detail: "an id is required" }];
    const erased = new Set(heldBy(id));
    memories = memories.filter((memory) => !erased.has(memory));
    return [200, { message: "deleted" }];
  }

  function answer({ method, url = "", headers }: IncomingMessage, body: string): Reply {
    if (headers["x-api-key"] !== apiKey) return [401, { detail: "Invalid API key." }];
    const { pathname, searchParams } = new URL(url, "http://127.0.0.1");
    const route = `${method} ${pathname}`;
    if (route === "POST /memories") return add(JSON.parse(body));
    if (route === "POST /search") return search(JSON.parse(body));
    if (route === "GET /memories") return [200, { results: heldBy(searchParams.get("user_id")) }];
    if (route === "DELETE /memories") return erase(searchParams.get("user_id"));
    return [404, { detail: "Not Found" }];
  }

  const port = await freePort();
  const http = createServer(async (request, response) => {
    const sent = await text(request).catch(() => undefined);
    if (sent === undefined) return;
    const [status, body] = answer(request, sent);
    // A kept connection would fail the first request after a quick stop and start.
    response.writeHead(status, { "content-type": "application/json", connection: "close" });
    response.end(JSON.stringify(body));
  });

  async function start() {
    if (!http.listening) await once(http.listen(port, "127.0.0.1"), "listening");
  }

  async function stop() {
    if (!http.listening) return;
    http.close().closeAllConnections();
    await once(http, "close");
  }

  await start();
  onTestFinished(stop);
  const config = { url: `http://127.0.0.1:${port}`, headers: { "X-API-Key": apiKey } };
  return { config, ingested, stop, start };
}
