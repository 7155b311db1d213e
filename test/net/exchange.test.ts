import { once } from "node:events";
import { createServer, type RequestListener, type ServerResponse } from "node:http";
import type { AddressInfo } from "node:net";
import { text } from "node:stream/consumers";
import { brotliCompressSync, deflateSync, gzipSync } from "node:zlib";
import { Agent } from "undici";
import { expect, onTestFinished, test } from "vitest";
import { exchange } from "../../src/net/exchange.js";
import { responseOf } from "../../src/net/lazy-response.js";

async function serve(listener?: RequestListener) {
  const [server, agent] = [createServer(listener), new Agent()];
  await once(server.listen(0, "127.0.0.1"), "listening");
  onTestFinished(async () => {
    await agent.destroy();
    server.close().closeAllConnections();
  });
  const url = `http://127.0.0.1:${(server.address() as AddressInfo).port}/path?query=1`;
  return {
    send: async (init?: RequestInit) => responseOf(await exchange(agent, url, init)),
    asked: async () => (await once(server, "request"))[1] as ServerResponse,
  };
}

test("the request arrives whole, and the response has its status and every header", async () => {
  const { send } = await serve(async (request, response) => {
    const { method, url, headers } = request;
    response.writeHead(418, "Short and stout", { "x-twice": ["a", "b"] });
    response.end(JSON.stringify({ method, url, headers, body: await text(request) }));
  });
  const response = await send({ method: "POST", headers: { Accept: "text/plain" }, body: "é😀" });
  expect(response).toMatchObject({ ok: false, status: 418, statusText: "Short and stout" });
  expect(response.headers.get("x-twice")).toBe("a, b");
  expect(await response.json()).toMatchObject({
    method: "POST",
    url: "/path?query=1",
    headers: { accept: "text/plain", "user-agent": "rota" },
    body: "é😀",
  });
});

test.each([
  ["gzip", gzipSync],
  ["deflate", deflateSync],
  ["br", brotliCompressSync],
])("a large body in %s is inflated", async (encoding, compress) => {
  const body = "words ".repeat(500_000);
  const { send } = await serve((_, response) =>
    response.writeHead(200, { "content-encoding": encoding }).end(compress(body)),
  );
  expect(await (await send()).text()).toBe(body);
});

test("an abort before the headers gives its reason, and closes the request", async () => {
  const { send, asked } = await serve();
  const stop = new AbortController();
  const sent = send({ signal: stop.signal });
  const held = await asked();
  stop.abort(new Error("enough"));
  await Promise.all([expect(sent).rejects.toThrow("enough"), once(held, "close")]);
});

test("a request that is aborted while it connects is never sent", async () => {
  const methods: unknown[] = [];
  const { send } = await serve((request, response) => response.end(String(methods.push(request.method))));
  const stop = new AbortController();
  const sent = send({ method: "POST", signal: stop.signal });
  stop.abort(new Error("enough"));
  await expect(sent).rejects.toThrow("enough");
  await send();
  expect(methods).toEqual(["GET"]);
});

test.each([{}, { "content-encoding": "gzip" }])(
  "cancelling a body with %j closes the request",
  async (headers) => {
    const { send, asked } = await serve((_, response) => response.writeHead(200, headers).flushHeaders());
    const [response, held] = await Promise.all([send(), asked()]);
    await Promise.all([response.body?.cancel(), once(held, "close")]);
  },
);

test("a body that breaks off is an error, and not a short body", async () => {
  const { send, asked } = await serve((_, response) => response.write("half"));
  const [response, held] = await Promise.all([send(), asked()]);
  held.destroy();
  await expect(response.text()).rejects.toThrow("terminated");
});
