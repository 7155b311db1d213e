import { timestampMs } from "@bufbuild/protobuf/wkt";
import { Webhook } from "standardwebhooks";
import { beforeEach, expect, test } from "vitest";
import { DeliveryState, TurnState, WebhookState } from "../../../src/base/contract.js";
import { actingFor } from "../../support/keys.js";
import { call, never } from "../../support/model-double.js";
import { useSecretKeys } from "../../support/own-server.js";
import {
  answering,
  deliveriesOf,
  drained,
  eventually,
  hooked,
  openWebhook,
  webhooksOf,
} from "../../support/receiver.js";
import { startRota } from "../../support/rota.js";
import { callsThenDone, openShop } from "../../support/shop.js";
import { inStore } from "../../support/storage.js";
import { all, ask, ended, refusal, resolve, submit } from "../../support/turns.js";

const { PENDING, GIVEN_UP } = DeliveryState;
const bySequence = (a, b) => a.data.event.sequence - b.data.event.sequence;
const start = (webhooks = {}, rest = {}) => startRota(answering({ webhooks, ...rest }));

beforeEach(() => useSecretKeys("a"));

test("an approval, its decision and the turn's end arrive signed, with tenant and labels", async () => {
  const { rota } = await openShop(callsThenDone(call("shop__refund", { order: 7 })), hooked);
  const acme = actingFor(rota, "acme");
  const [hook, foreign] = await Promise.all([openWebhook(acme), openWebhook(rota)]);
  const newSession = { userId: "ann", labels: { team: "é\0" } };
  const turn = await submit(acme, "refund", { newSession, labels: { ticket: "1" } });
  const [asked] = await hook.received(1);
  const { approval } = asked.data.event.approvalRequested;
  expect(approval.toolCall.argumentsJson).toBe('{"order":7}');
  expect(Date.parse(asked.timestamp)).toBe(Date.parse(asked.data.event.createTime));
  await resolve(acme, approval, "approve");

  const payloads = (await hook.received(3)).sort(bySequence);
  expect(payloads.map(({ type }) => type)).toEqual([
    "approval.requested",
    "approval.resolved",
    "turn.completed",
  ]);
  expect(payloads[2].data).toMatchObject({
    tenant: "acme",
    userId: "ann",
    sessionLabels: newSession.labels,
    turnLabels: { ticket: "1" },
    event: { turnId: turn.id, turnCompleted: { outputText: "done" } },
    truncated: false,
  });
  const [{ body, headers }] = hook.requests;
  expect(() => new Webhook(foreign.secret).verify(body, headers)).toThrow("signature");
  await Promise.all([drained(acme), drained(rota)]);
  expect([hook.requests.length, foreign.requests.length]).toEqual([3, 0]);
  expect(await webhooksOf(acme)).toMatchObject([{ state: WebhookState.ACTIVE, lastSuccessTime: {} }]);
});

test("a label filter goes by the session, the turn and, for a child at any depth, its root", async () => {
  const respond = ({ input, step }) =>
    step > 0 || input === "0" ? ["done"] : [call("delegate", { agent: "support", input: `${input - 1}` })];
  const { rota } = await openShop(respond, { ...hooked, agent: { delegates: ["support"] } });
  const hook = await openWebhook(rota, { eventTypes: ["turn.ended"], labels: { team: "a", ticket: "1" } });
  await ask(rota, "0", { labels: { ticket: "1" } });
  const root = await submit(rota, "2", { newSession: { labels: { team: "a" } }, labels: { ticket: "1" } });
  await ended(rota, root);
  await drained(rota);
  const roots = (await hook.received(3)).flatMap(({ data }) => data.root ?? []);
  const labels = { sessionLabels: { team: "a" }, turnLabels: { ticket: "1" } };
  expect(roots).toEqual(Array(2).fill({ sessionId: root.sessionId, turnId: root.id, ...labels }));
  expect(hook.requests).toHaveLength(3);
});

test("a large event is sent in outline, and what a fork copies is not sent again", async () => {
  const long = "x".repeat(70_000);
  const respond = ({ step }) => (step === 0 ? [call("shop__post", { long })] : [long]);
  const { rota } = await openShop(respond, { ...hooked, tools: { post: {} } });
  const hook = await openWebhook(rota, {
    eventTypes: ["approval.requested", "turn.ended", "message.completed"],
  });
  const turn = await ask(rota, "post");
  await resolve(rota, turn.pendingApprovals[0], "reject");
  await ended(rota, turn);
  await rota.sessions.forkSession({ sessionId: turn.sessionId });
  await drained(rota);
  const payloads = await hook.received(6);
  expect(payloads).toHaveLength(6);
  const dataOf = (wanted) => payloads.find(({ type }) => type === wanted).data;
  expect(dataOf("turn.completed")).toMatchObject({
    truncated: true,
    event: { turnId: turn.id, turnCompleted: {} },
  });
  expect(dataOf("approval.requested").event.approvalRequested.approval.id).toBe(turn.pendingApprovals[0].id);
  expect(Math.max(...hook.requests.map(({ body }) => body.length))).toBeLessThan(2000);
});

test("a delivery keeps its id through retries, follows no redirect, is given up, and can be retried", async () => {
  const rota = await start({ retryDelays: ["1ms", "1ms"] });
  const elsewhere = await openWebhook(rota, { eventTypes: ["turn.paused"] });
  const hook = await openWebhook(
    rota,
    {},
    (index) => [500, 404, [307, { location: elsewhere.url }]][index] ?? 200,
  );
  const { sessionId } = await ask(rota, "hello");
  await eventually(() => deliveriesOf(rota)).toMatchObject([{ state: GIVEN_UP, attempts: 3, sessionId }]);
  const [{ id, lastError }] = await deliveriesOf(rota, { webhookId: hook.webhookId, states: [GIVEN_UP] });
  expect(lastError).toBe("HTTP 307, and redirects are not followed.");
  expect(await deliveriesOf(rota, { states: [PENDING] })).toEqual([]);
  expect((await webhooksOf(rota))[1]).toMatchObject({
    state: WebhookState.FAILING,
    givenUpCount: 1,
    lastError,
  });

  const other = actingFor(rota, "other");
  expect(await deliveriesOf(other)).toEqual([]);
  expect((await refusal(other.operator.retryDelivery({ deliveryId: id }))).reason).toBe("WEBHOOK_NOT_FOUND");
  expect((await refusal(other.operator.deleteWebhook(hook))).reason).toBe("WEBHOOK_NOT_FOUND");

  await rota.operator.retryDelivery({ deliveryId: id });
  await drained(rota);
  expect((await hook.received(4)).map((payload) => payload.id)).toEqual(Array(4).fill(id));
  expect(elsewhere.sockets).toEqual([]);
});

test("Retry-After holds back the whole webhook, across a restart, until someone retries", async () => {
  const rota = await start({ retryDelays: ["1ms"] });
  const hook = await openWebhook(rota, {}, (index) => (index === 0 ? [429, { "retry-after": "3600" }] : 200));
  await ask(rota, "first");
  await eventually(() => deliveriesOf(rota)).toMatchObject([{ state: PENDING, attempts: 1 }]);
  await rota.restart();
  const witness = await openWebhook(rota);
  await ask(rota, "second");
  await witness.received(1);
  const [first, second] = await deliveriesOf(rota, { webhookId: hook.webhookId });
  expect(timestampMs(first.nextAttemptTime) - timestampMs(first.lastAttemptTime)).toBe(3_600_000);
  expect(second.nextAttemptTime).toEqual(second.createTime);
  await rota.operator.retryDelivery({ deliveryId: first.id });
  await drained(rota);
  expect(hook.requests).toHaveLength(3);
});

test("410 disables a webhook and gives up its deliveries, and a retry enables it", async () => {
  const rota = await start({ retryDelays: ["1h"] });
  const hook = await openWebhook(rota, {}, (index) => [500, 410][index] ?? 200);
  await ask(rota, "first");
  await eventually(() => deliveriesOf(rota)).toMatchObject([{ attempts: 1 }]);
  const [{ id, nextAttemptTime, lastAttemptTime }] = await deliveriesOf(rota);
  expect(
    Math.abs(timestampMs(nextAttemptTime) - timestampMs(lastAttemptTime) - 3_600_000),
  ).toBeLessThanOrEqual(360_000);
  await ask(rota, "second");
  await eventually(() => webhooksOf(rota)).toMatchObject([{ state: WebhookState.DISABLED }]);
  await ask(rota, "unheard");
  expect(await webhooksOf(rota)).toMatchObject([{ pendingCount: 0, givenUpCount: 2 }]);
  await rota.operator.retryDelivery({ deliveryId: id });
  await ask(rota, "heard");
  await hook.received(4);
  await eventually(() => webhooksOf(rota)).toMatchObject([{ state: WebhookState.ACTIVE, givenUpCount: 1 }]);
});

test("a receiver that never answers holds up no other, and a stopping node hands back its attempts", async () => {
  const rota = await start({ concurrency: 4, timeout: "2m" });
  const [stuck, quick] = await Promise.all([openWebhook(rota, {}, () => never), openWebhook(rota)]);
  await Promise.all(Array.from({ length: 6 }, () => ask(rota, "hello")));
  await Promise.all([quick.received(6), stuck.received(2)]);
  await eventually(() => deliveriesOf(rota, { webhookId: quick.webhookId })).toEqual([]);
  expect(stuck.requests).toHaveLength(2);

  await rota.restart(answering({ webhooks: { timeout: "100ms", retryDelays: ["1h"] } }));
  const outcome = { attempts: 1, lastError: "No answer within 100 ms." };
  const filter = { webhookId: stuck.webhookId };
  await eventually(() => deliveriesOf(rota, filter)).toMatchObject(Array(6).fill(outcome));
  await rota.operator.deleteWebhook(filter);
  await drained(rota);
  expect(await webhooksOf(rota)).toMatchObject([{ id: quick.webhookId }]);
});

test("a private address that the operator has not allowed sees no connection, by number or by name", async () => {
  const rota = await start({ retryDelays: [] }, { network: {} });
  const hooks = await Promise.all(
    ["127.0.0.1", "localhost"].map((host) => openWebhook(rota, {}, () => 200, host)),
  );
  await ask(rota, "hello");
  const refused = { state: GIVEN_UP, lastError: expect.stringContaining("network.allowPrivate") };
  await eventually(() => deliveriesOf(rota)).toMatchObject([refused, refused]);
  expect(hooks.flatMap(({ sockets }) => sockets)).toEqual([]);
});

test("a full backlog drops its oldest, and what is given up goes with its session or with time", async () => {
  const settings = { retryDelays: [], backlog: 2 };
  const rota = await start(settings, { retention: { interval: "100ms" } });
  const hook = await openWebhook(rota, {}, () => 500);
  const sessions = [];
  for (const count of [1, 2, 3]) {
    sessions.push({ sessionId: (await ask(rota, "hello")).sessionId });
    await hook.received(count);
  }
  await eventually(async () => (await webhooksOf(rota))[0].pendingCount).toBe(0);
  await rota.restart();
  await eventually(() => webhooksOf(rota)).toMatchObject([{ givenUpCount: 2, droppedCount: 1n }]);
  expect(await all(rota.operator.listDeliveries, "deliveries", { pageSize: 1 })).toMatchObject(
    sessions.slice(1),
  );
  await rota.sessions.deleteSession(sessions[1]);
  expect(await deliveriesOf(rota)).toMatchObject([sessions[2]]);
  await rota.restart(answering({ webhooks: { keepGivenUp: "1ms" } }));
  await drained(rota);
});

test("the metrics count each attempt by how it ended, and each delivery that is dropped", async () => {
  const rota = await start({ retryDelays: ["10ms"], backlog: 1 }, { retention: { interval: "100ms" } });
  const counts = async () => {
    const text = await (await fetch(`${rota.url}/metrics`)).text();
    const series = text.matchAll(/^rota_webhook_deliveries_total\{outcome="(\w+)"\} (\d+)$/gm);
    return Object.fromEntries([...series].map(([, outcome, count]) => [outcome, Number(count)]));
  };
  expect(await counts()).toEqual({ delivered: 0, retrying: 0, given_up: 0, dropped: 0 });
  let status = 200;
  await openWebhook(rota, {}, () => status);
  await ask(rota, "hello");
  await drained(rota);
  status = 500;
  await ask(rota, "hello");
  await eventually(counts).toEqual({ delivered: 1, retrying: 1, given_up: 1, dropped: 0 });
  await ask(rota, "hello");
  await eventually(counts).toEqual({ delivered: 1, retrying: 2, given_up: 2, dropped: 1 });
});

test("a webhook is made once, within its limits, and its secret is stored only sealed", async () => {
  const rota = await start();
  const { url, webhookId, secret } = await openWebhook(rota, { requestId: "one" });
  const create = (request) => rota.operator.createWebhook({ url, ...request });
  expect(secret).toMatch(/^whsec_[A-Za-z0-9+/]{43}=$/);
  expect(await create({ requestId: "one" })).toMatchObject({ webhook: { id: webhookId }, secret: "" });
  const [row] = await inStore(rota.storage, "select * from webhooks");
  expect(Object.values(row).join()).not.toContain(secret.slice(6));
  expect((await refusal(rota.operator.deleteWebhook({ webhookId: secret }))).message).not.toContain(secret);

  const mistakes = [
    [{ url: "" }, "url"],
    [{ url: url.replace("http", "ftp") }, "url"],
    [{ url: url.replace("//", "//me:word@") }, "url"],
    [{ url: url + "é".repeat(400) }, "url"],
    [{ eventTypes: ["turn.ended", "text.delta"] }, "event_types[1]"],
    [{ labels: { "": "x" } }, "labels"],
  ];
  for (const [request, field] of mistakes)
    expect((await refusal(create(request))).metadata).toEqual({ field });

  const crowd = await Promise.allSettled(Array.from({ length: 17 }, () => create({})));
  expect(crowd.filter(({ status }) => status === "rejected")).toHaveLength(2);
  expect((await refusal(create({}))).reason).toBe("LIMIT_EXCEEDED");
  expect(await all(rota.operator.listWebhooks, "webhooks", { pageSize: 5 })).toHaveLength(16);
});

test("the commits of a tenant that has no webhook read no webhooks", async () => {
  const rota = await start();
  await openWebhook(actingFor(rota, "acme"));
  await ask(rota, "hello");
  await inStore(rota.storage, "alter table webhooks rename to out_of_reach");
  expect((await ask(rota, "hello")).state).toBe(TurnState.COMPLETED);
});
