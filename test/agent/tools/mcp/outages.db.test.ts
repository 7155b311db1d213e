import { once } from "node:events";
import { createServer, request as forward } from "node:http";
import { text } from "node:stream/consumers";
import { expect, onTestFinished, test } from "vitest";
import { FailureReason, TurnState } from "../../../../src/base/contract.js";
import { startToolDouble } from "../../../support/tool-double.js";
import {
  ask,
  current,
  ended,
  gate,
  logOf,
  outcomesOf,
  payloads,
  resolve,
  submit,
  until,
} from "../../../support/turns.js";
import { openShop } from "./servers.js";

const waitOf = async (rota, turn) =>
  payloads(
    await until(rota, turn, (events) =>
      payloads(events, "turnRequeued").some(({ serverWait }) => serverWait),
    ),
    "turnRequeued",
  ).at(-1).serverWait;

test("turns wait with no slot for a server that has never been up, through a restart", async () => {
  const shop = await startToolDouble({ pay: {} });
  await shop.stop();
  const { rota, model } = await openShop({ url: shop.url }, { scheduler: { slots: 1 } });
  const turns = [await submit(rota, "pay"), await submit(rota, "pay")];
  for (const turn of turns)
    expect(await waitOf(rota, turn)).toMatchObject({
      server: "shop",
      error: expect.stringContaining("ECONNREFUSED"),
    });
  await rota.restart();
  expect(await current(rota, turns[0])).toMatchObject({
    state: TurnState.QUEUED,
    serverWait: { server: "shop" },
  });
  expect(model.requests).toEqual([]);

  await shop.start();
  for (const turn of turns) expect((await ended(rota, turn)).outputText).toBe("ok");
  expect(shop.calls).toHaveLength(2);
});

test.for([false, true])(
  "an approved call waits out an outage, and runs once (restart: %s)",
  async (restarts) => {
    const shop = await startToolDouble({ pay: {} });
    const { rota } = await openShop({ url: shop.url }, { agent: { approval: "required" } });
    const turn = await ask(rota, "pay");
    await shop.stop();
    if (restarts) await rota.restart();
    await resolve(rota, turn.pendingApprovals[0], "approve");
    await waitOf(rota, turn);
    await shop.start();
    expect((await ended(rota, turn)).outputText).toBe("ok");
    const log = await logOf(rota, turn);
    expect(payloads(log, "approvalRequested")).toHaveLength(1);
    expect(new Set(payloads(log, "toolStarted").map(({ attempt }) => attempt))).toEqual(new Set([1]));
    expect(shop.calls).toHaveLength(1);
  },
);

test("a turn fails when its patience has run out, or is cancelled, and its call is known not to have run", async () => {
  const shop = await startToolDouble({ pay: {} });
  const { rota, config } = await openShop({ url: shop.url });
  await ask(rota, "pay");
  await shop.stop();
  const cancelled = await submit(rota, "pay");
  await waitOf(rota, cancelled);
  await rota.turns.cancelTurn({ turnId: cancelled.id });
  expect((await ended(rota, cancelled)).state).toBe(TurnState.CANCELLED);
  expect(await outcomesOf(rota, cancelled)).toEqual(["CANCELLED"]);

  await rota.restart({ ...config, mcpServers: { shop: { url: shop.url, patience: "300ms" } } });
  expect((await ended(rota, await submit(rota, "pay"))).failure).toMatchObject({
    reason: FailureReason.TOOL_SERVER_UNAVAILABLE,
    retryable: true,
  });
});

test("a turn goes on as soon as its server is back, though another's call is still in flight", async () => {
  const held = gate();
  let isUp = true;
  let refusedLists = 0;
  const shop = await startToolDouble({ report: { run: () => held.opened }, pay: {} });
  // A balancer that takes no new request for a while, and lets those in flight finish.
  const balancer = createServer(async (request, response) => {
    const { method, headers } = request;
    if (isUp)
      return request.pipe(
        forward(shop.url, { method, headers }, (answer) =>
          answer.pipe(response.writeHead(answer.statusCode, answer.headers)),
        ).on("error", () => response.destroy()),
      );
    if ((await text(request)).includes("tools/list")) refusedLists++;
    return response.writeHead(503).end();
  });
  await once(balancer.listen(0, "127.0.0.1"), "listening");
  onTestFinished(() => balancer.close().closeAllConnections());
  const { rota } = await openShop({ url: `http://127.0.0.1:${balancer.address().port}/mcp` });
  const long = await submit(rota, "report");
  await shop.called(1);

  isUp = false;
  shop.setTools({ report: {}, pay: {} });
  await expect.poll(() => refusedLists).toBeGreaterThan(0);
  const turn = await submit(rota, "pay");
  await waitOf(rota, turn);
  isUp = true;
  await expect.poll(async () => (await current(rota, turn)).outputText).toBe("ok");
  expect((await current(rota, long)).state).toBe(TurnState.RUNNING);
  held.open();
  expect((await ended(rota, long)).outputText).toBe("ok");
});
