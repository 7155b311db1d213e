import { once } from "node:events";
import { connect, createServer } from "node:net";
import { setTimeout as sleep } from "node:timers/promises";
import { expect, onTestFinished, test } from "vitest";
import { KeyRole } from "../../src/base/contract.js";
import { newAuthority } from "../support/certificates.js";
import { call, startModelDouble } from "../support/model-double.js";
import { spawnRota } from "../support/process.js";
import { secureClients } from "../support/secure-clients.js";
import { freshStorage } from "../support/storage.js";
import { startToolDouble } from "../support/tool-double.js";
import { button, refusedCalls, replies, send, shown, signIn, visit } from "./visit.js";

const words = Array.from({ length: 30 }, (_, index) => `word${index}`);

async function* reply({ step }) {
  if (step === 0) return yield call("shop__refund", { order: 7 });
  for (const word of words) yield await sleep(100, `${word} `);
}

/** A TCP load balancer with a slow line, which sends each connection to the first of the nodes that takes it. */
async function balance(nodes) {
  const sockets = new Set();
  const pass = (from, to) => {
    sockets.add(from);
    from.on("data", (bytes) => setTimeout(() => to.write(bytes), 40));
    from.on("error", () => {}).on("close", () => setTimeout(() => to.destroy(), 40));
  };
  const server = createServer(async (client) => {
    client.on("error", () => {});
    for (const { url } of nodes) {
      const node = connect(Number(new URL(url).port), "127.0.0.1");
      if (await once(node, "connect").catch(() => false)) return [pass(client, node), pass(node, client)];
    }
    client.destroy();
  });
  await once(server.listen(0, "127.0.0.1"), "listening");
  onTestFinished(() => {
    server.close();
    for (const socket of sockets) socket.destroy();
  });
  return { url: `https://127.0.0.1:${server.address().port}` };
}

test("two people on two nodes under TLS see one approval and one answer, through the loss of the node that runs it", async () => {
  const authority = newAuthority();
  const model = await startModelDouble(reply);
  const shop = await startToolDouble({ refund: {} });
  const storage = await freshStorage({ migrated: true });
  const config = {
    server: { tls: authority.issue() },
    models: { main: model.config },
    mcpServers: { shop: { url: shop.url } },
    agents: { support: { model: "main", mcpServers: ["shop"] } },
    scheduler: { lease: "2s" },
  };
  // The second node has no slots at first, so the turn is sure to run on the first.
  const [first, second] = await Promise.all([
    spawnRota(config, storage),
    spawnRota({ ...config, scheduler: { slots: 0 } }, storage),
  ]);
  const { operator } = secureClients["Connect on HTTP/1.1"](first, authority.ca);
  const root = (await operator.createKey({ role: KeyRole.OPERATOR })).secret;
  const asRoot = { headers: { authorization: `Bearer ${root}` } };
  const open = async (nodes, role) => {
    const { secret } = await operator.createKey({ role }, asRoot);
    const page = await visit(await balance(nodes), "/", { ignoreHTTPSErrors: true, tolerate: refusedCalls });
    await signIn(page, secret);
    return page;
  };
  const writer = await open([first, second], KeyRole.RUNNER);
  const approver = await open([second, first], KeyRole.APPROVER);
  expect(await writer.evaluate(() => performance.getEntriesByType("navigation")[0].nextHopProtocol)).toBe(
    "h2",
  );

  await writer.getByRole("link", { name: "New session" }).first().click();
  await send(writer, "Refund order 7");
  await approver
    .getByRole("link", { name: /refund/ })
    .first()
    .click();
  await button(approver, "Approve").click();
  await shown(writer, "word3");
  await first.kill("SIGKILL");
  await second.crash(config);

  await approver.goto(new URL(new URL(writer.url()).pathname, approver.url()).href);
  for (const page of [writer, approver])
    await expect
      .poll(async () => (await replies(page).allTextContents()).join("").trim(), { timeout: 60_000 })
      .toBe(words.join(" "));
  expect(shop.calls).toHaveLength(1);
});
