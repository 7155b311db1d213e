import { beforeEach, expect, test } from "vitest";
import { DeliveryState } from "../../../src/base/contract.js";
import { serveLoopback } from "../../base/net/loopback.js";
import { never } from "../../support/model-double.js";
import { useSecretKeys } from "../../support/own-server.js";
import { spawnRota } from "../../support/process.js";
import { answering, deliveriesOf, drained, eventually, openWebhook } from "../../support/receiver.js";
import { startRota } from "../../support/rota.js";
import { scratchFolder } from "../../support/storage.js";
import { ask, refusal } from "../../support/turns.js";

const hangsOnce = (index) => (index === 0 ? never : 200);

beforeEach(() => useSecretKeys("a"));

test("a lone node that is killed in mid-attempt sends the delivery again when it starts", async () => {
  const rota = await spawnRota(answering({ webhooks: { timeout: "2m" } }), { dataDir: scratchFolder() });
  const hook = await openWebhook(rota, {}, hangsOnce);
  await ask(rota, "hello");
  await hook.received(1);
  await rota.crash();
  const [first, second] = await hook.received(2);
  expect(second).toEqual(first);
  await drained(rota);
});

test("another node takes up what a killed node was sending", async () => {
  const config = answering({ webhooks: { timeout: "3s" }, scheduler: { lease: "1s" } });
  const doomed = await spawnRota(config);
  const hook = await openWebhook(doomed, {}, hangsOnce);
  await ask(doomed, "hello");
  await hook.received(1);
  await doomed.kill();
  const heir = await startRota(config, doomed.storage);
  const [first, second] = await hook.received(2);
  expect(second).toEqual(first);
  await drained(heir);
});

test("retries go on after a kill, and the log tells of giving up without the secret or the URL", async () => {
  const config = answering({ webhooks: { retryDelays: ["2s"] }, server: { logLevel: "debug" } });
  const rota = await spawnRota(config, { dataDir: scratchFolder() });
  const hook = await openWebhook(rota, {}, () => 503);
  await ask(rota, "hello");
  await eventually(() => deliveriesOf(rota)).toMatchObject([{ attempts: 1 }]);
  await eventually(() => rota.log).toMatch(/"level":(40|"warn").*A webhook delivery failed/);
  await rota.crash();
  await eventually(() => rota.log).toContain("A webhook delivery is given up");
  expect(await deliveriesOf(rota)).toMatchObject([{ state: DeliveryState.GIVEN_UP, attempts: 2 }]);
  expect(await hook.received(2)).toHaveLength(2);
  for (const hidden of [hook.secret.slice(6), hook.url]) expect(rota.log).not.toContain(hidden);
});

test("busy nodes all heed a new webhook at once, and send each event once", async () => {
  const first = await startRota(answering());
  const second = await startRota(answering(), first.storage);
  let isMade = false;
  const keepBusy = async () => {
    while (!isMade) await ask(second, "before");
  };
  const busy = keepBusy();
  const hook = await openWebhook(first, {
    eventTypes: ["turn.queued", "turn.ended"],
    labels: { counted: "yes" },
  });
  isMade = true;
  const nodes = Array.from({ length: 60 }, (_, index) => (index % 2 ? first : second));
  await Promise.all([busy, ...nodes.map((node) => ask(node, "after", { labels: { counted: "yes" } }))]);
  await drained(first);
  const events = (await hook.received(0)).map(({ type, data }) => `${type} ${data.event.turnId}`);
  expect([events.length, new Set(events).size]).toEqual([120, 120]);
});

test("a node with no key refuses a webhook, and leaves its events for a node that has one", async () => {
  const keyed = await startRota(answering());
  const hook = await openWebhook(keyed);
  await keyed.close();
  useSecretKeys();
  const keyless = await startRota(answering(), keyed.storage);
  const url = (await serveLoopback()).urlAt("127.0.0.1");
  expect((await refusal(keyless.operator.createWebhook({ url }))).reason).toBe("NO_SECRET_KEY");
  const turn = await ask(keyless, "hello");

  useSecretKeys("b");
  await keyed.restart(answering({ webhooks: { retryDelays: [] } }));
  await eventually(() => deliveriesOf(keyed)).toMatchObject([
    { lastError: expect.stringContaining("ROTA_SECRET_KEY") },
  ]);
  useSecretKeys("b", "a");
  await keyed.restart();
  await keyless.operator.retryDelivery({ deliveryId: (await deliveriesOf(keyless))[0].id });
  expect(await hook.received(1)).toMatchObject([{ data: { event: { turnId: turn.id } } }]);
});
