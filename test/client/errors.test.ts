import { once } from "node:events";
import { createServer } from "node:http";
import { Code, ConnectError } from "@connectrpc/connect";
import { expect, onTestFinished, test } from "vitest";
import { createRota, isTransient, upload } from "../../src/client/index.js";
import { startRota } from "../support/rota.js";

test("a socket that fails under a request is worth a retry, and the server's own fault is not", () => {
  const brokenPipe = Object.assign(new Error("write EPIPE"), { code: "EPIPE", syscall: "write" });
  expect(isTransient(ConnectError.from(brokenPipe, Code.Internal))).toBe(true);
  expect(isTransient(new ConnectError("The server met a fault", Code.Internal))).toBe(false);
});

test.each([undefined, "", "localhost:7410"])("the url %j is refused before any call", (url) => {
  expect(() => createRota({ url })).toThrow("url must start with http://");
});

test("a client that is given the gRPC port is told to use the other", async () => {
  const { grpcAddress } = await startRota();
  const rota = createRota({ url: `http://${grpcAddress}` });
  await expect(rota.agents.listAgents({})).rejects.toThrow("give the HTTP port");
});

test("an upload of a string says what to pass", async () => {
  const rota = createRota(await startRota());
  await expect(upload(rota, { asset: true, path: "a.txt" }, "text")).rejects.toThrow("new Blob([text])");
});

test("a redirect is not followed, so a key goes nowhere else", async () => {
  const paths = [];
  const proxy = createServer((request, response) => {
    paths.push(request.url);
    response.writeHead(307, { location: "/elsewhere" }).end();
  });
  await once(proxy.listen(0, "127.0.0.1"), "listening");
  onTestFinished(() => void proxy.close());
  const rota = createRota({ url: `http://127.0.0.1:${proxy.address().port}` });
  await expect(rota.agents.listAgents({})).rejects.toThrow("unexpected redirect");
  expect(paths).toEqual(["/rota.v1.AgentService/ListAgents"]);
});
