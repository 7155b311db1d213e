import { once } from "node:events";
import { writeFileSync } from "node:fs";
import { request } from "node:http";
import { join } from "node:path";
import { expect, test } from "vitest";
import { mcpLimits } from "../../src/limits.js";
import { rota as command } from "../cli/launch.js";
import { lock } from "../support/keys.js";
import { call } from "../support/model-double.js";
import { callsThenDone, openShop } from "../support/shop.js";
import { scratchFolder } from "../support/storage.js";
import { current } from "../support/turns.js";
import { accept, hostAt, hostOf, newer, older, said } from "./mcp-host.js";

const post = (url, body, headers = {}) =>
  fetch(url, {
    method: "POST",
    headers: {
      "content-type": "application/json",
      accept: "application/json, text/event-stream",
      ...headers,
    },
    body,
  });
const ping = JSON.stringify({ jsonrpc: "2.0", id: 1, method: "ping" });

/** The answer to a request whose body never comes. */
async function announce(url, bytes) {
  const sent = request(url, { method: "POST", headers: { "content-length": bytes } }).on("error", () => {});
  sent.flushHeaders();
  const [response] = await once(sent, "response");
  sent.destroy();
  return response;
}

test("a request with no key, a foreign origin, an unknown agent or too large a body is refused", async () => {
  const { rota } = await openShop(() => []);
  const url = `${rota.url}/mcp`;
  expect((await post(url, ping, { origin: "https://elsewhere.example" })).status).toBe(403);
  const unknown = await post(`${url}/nobody`, ping);
  expect([unknown.status, (await unknown.json()).error.message]).toEqual([
    404,
    expect.stringContaining("nobody"),
  ]);
  expect((await announce(url, mcpLimits.messageBytes + 1)).statusCode).toBe(413);

  await lock(rota);
  for (const path of ["", "/nobody"]) {
    const { statusCode, headers } = await announce(url + path, 100);
    expect([statusCode, headers["www-authenticate"]]).toEqual([401, "Bearer"]);
  }
});

test("a turn joins the trace that its request names", async () => {
  const { rota } = await openShop(() => ["done"]);
  const traceparent = "00-0af7651916cd43dd8448eb211c80319c-b7ad6b7169203331-01";
  const { turn_id } = await (await hostAt(rota)).use(
    "run_agent",
    { input: "Hi" },
    { _meta: { traceparent } },
  );
  expect((await current(rota, { id: turn_id })).traceparent).toBe(traceparent);
});

test("rota mcp asks an older host's user, with its key, and follows the turn across a restart", async () => {
  const { rota, shop } = await openShop(callsThenDone(call("shop__refund", { order: 7 })));
  const { secret } = await (await lock(rota)).as("admin");
  const onForm = async () => {
    await rota.restart();
    return accept({ decision: "approve" });
  };
  const host = await hostOf(["--url", rota.url], { revision: older, env: { ROTA_API_KEY: secret }, onForm });
  expect(await host.use("run_agent", { input: "Refund 7" })).toMatchObject({ output: "done" });
  expect(shop.calls).toHaveLength(1);
});

test("rota mcp --agent serves that agent's tools from a server of its own", async () => {
  const { configWith } = await openShop(() => []);
  const cwd = scratchFolder();
  writeFileSync(join(cwd, "rota.yaml"), JSON.stringify(configWith()));
  const host = await hostOf(["--agent", "support"], { cwd, revision: newer });
  expect(said(await host.call("shop__lookup"))).toBe("found");
  expect((await host.call("shop__refund", { order: 7 }))._meta["rota/outcome"]).toBe("pending");
});

test("rota mcp says on standard error that a flag is wrong, and prints nothing else", async () => {
  expect(await command({}, "mcp", "--session", "desk")).toEqual({
    code: 2,
    stdout: "",
    stderr: "error: --session goes with --agent\n",
  });
});
