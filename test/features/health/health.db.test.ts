import { rmSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { Code } from "@connectrpc/connect";
import { pino } from "pino";
import { expect, onTestFinished, test } from "vitest";
import { HealthStatus, ModelWaitReason } from "../../../src/base/contract.js";
import { startServer } from "../../../src/index.js";
import { clientsFor } from "../../support/clients.js";
import { checksOf, healthOf } from "../../support/health.js";
import { actingFor, lock } from "../../support/keys.js";
import { call, never, startModelDouble } from "../../support/model-double.js";
import { startRota } from "../../support/rota.js";
import { callsThenDone, openShop } from "../../support/shop.js";
import { inStore, objectsIn, scratchFolder } from "../../support/storage.js";
import { all, ask, refusal, stopped, submit } from "../../support/turns.js";

const { OK, DEGRADED, FAILING } = HealthStatus;
const patience = { timeout: 20_000 };

/** With time enough for a probe on a busy machine. */
const openPatiently = (respond, { health, ...rest } = {}) =>
  openShop(respond, { ...rest, health: { timeout: "20s", ...health } });

test("a well node passes every check, and its probe leaves no object", async () => {
  const { rota } = await openPatiently(() => ["hello"]);
  await ask(rota, "hi");
  await rota.operator.sweep({});
  const objects = await objectsIn(rota.storage);

  const { health } = await rota.operator.getHealth({});
  expect(health.status).toBe(OK);
  expect(checksOf(health)).toMatchObject({
    database: { status: OK },
    blobs: { status: OK },
    slots: { status: OK },
    queue: { status: OK },
    turns: { status: OK },
    sweeper: { status: OK, message: expect.stringContaining("last sweep ended") },
    "mcpServers.shop": { status: OK, message: "It lists 2 tools." },
    "models.main": { status: OK, modelCalls: { calls: 1, errors: 0, medianLatency: expect.anything() } },
  });
  expect(await objectsIn(rota.storage)).toEqual(objects);
});

test("a model that fails and recovers is published at each change, and the stream ends with its node", async () => {
  const { rota, model, configWith } = await openPatiently(({ input }) =>
    input === "fail" ? [{ status: 500, message: "boom" }] : ["ok"],
  );
  await rota.restart({ ...configWith(), models: { main: { ...model.config, retries: 3 } } });
  const frames = rota.operator.watchHealth({})[Symbol.asyncIterator]();
  const next = async () => (await frames.next()).value.health;
  expect((await next()).status).toBe(OK);

  await ask(rota, "fail");
  expect(checksOf(await next())["models.main"].status).toBe(DEGRADED);
  const failed = await next();
  expect(failed.status).toBe(DEGRADED);
  expect(checksOf(failed)["models.main"]).toMatchObject({
    status: FAILING,
    message: expect.stringContaining("boom"),
  });
  await ask(rota, "work");
  expect(checksOf(await next())["models.main"]).toMatchObject({
    status: DEGRADED,
    modelCalls: { calls: 5, errors: 4 },
  });

  const ending = refusal(frames.next());
  await rota.close();
  expect(await ending).toMatchObject({ code: Code.Unavailable, reason: "SHUTTING_DOWN" });
});

test("an MCP server that has gone is failing until it is back, though its tools are remembered", async () => {
  const { rota, shop } = await openPatiently(() => ["ok"], { health: { interval: "50ms" } });
  const status = async () => (await healthOf(rota))["mcpServers.shop"].status;
  expect(await status()).toBe(OK);
  await shop.stop();
  await expect.poll(status, patience).toBe(FAILING);
  await shop.start();
  await expect.poll(status, patience).toBe(OK);
});

test("a blob store that takes no writes is found unasked, and each change is logged once", async () => {
  const dataDir = scratchFolder();
  const lines = [];
  const log = pino({}, { write: (line) => lines.push(JSON.parse(line)) });
  const config = { server: { dataDir, httpPort: 0, grpcPort: 0 }, health: { interval: "50ms" } };
  writeFileSync(join(dataDir, "objects"), "a file where the folder should be");
  const server = await startServer(config, { log });
  onTestFinished(() => server.close());
  const rota = clientsFor(server.url);
  const changes = () => lines.flatMap(({ check, status }) => (check ? `${check} ${status}` : []));

  await expect.poll(changes, patience).toEqual(["blobs failing"]);
  await ask(rota, "refund 7");
  await refusal(rota.operator.sweep({}));
  const { health } = await rota.operator.getHealth({});
  expect(health.status).toBe(FAILING);
  expect(checksOf(health).blobs.message).toMatch(/ENOTDIR.*permissions/);
  await expect.poll(changes, patience).toEqual(["blobs failing", "sweeper failing"]);

  rmSync(join(dataDir, "objects"));
  await expect.poll(changes, patience).toHaveLength(3);
  await rota.operator.sweep({});
  await expect
    .poll(changes, patience)
    .toEqual(["blobs failing", "sweeper failing", "blobs ok", "sweeper ok"]);
});

test("full slots, a long wait and a silent turn each say what to do", async () => {
  const options = { scheduler: { slots: 1 }, health: { queueAge: "1h", stuckAfter: "1h" } };
  const { rota, model } = await openPatiently(() => [never], options);
  const [silent] = [await submit(rota, "one"), await submit(rota, "two")];
  await model.requested(1);
  expect(await healthOf(rota)).toMatchObject({
    slots: { status: DEGRADED, message: expect.stringContaining("raise scheduler.slots") },
    queue: { status: OK },
    turns: { status: OK },
  });

  await inStore(rota.storage, "update sessions set update_time = update_time - 7200000");
  expect(await healthOf(rota)).toMatchObject({
    queue: { status: DEGRADED, message: expect.stringContaining("the longest for 2h") },
    turns: { status: DEGRADED, stuckTurns: [{ turnId: silent.id, tenant: "default" }] },
  });
});

test("a lease that has run out with no node to take it over is a stuck turn", async () => {
  const rota = await startRota({ scheduler: { slots: 0 } });
  const turn = await submit(rota, "hi");
  await inStore(rota.storage, "update runnable set ready = 0, owner = 'gone', wake_time = 1, format = 99");
  expect((await healthOf(rota)).turns).toMatchObject({
    status: DEGRADED,
    message: expect.stringContaining("no node has seen to"),
    stuckTurns: [{ turnId: turn.id, node: "gone" }],
  });
});

test("an overview counts and lists the turns of its tenant that wait for a model", async () => {
  const down = await startModelDouble(() => [{ status: 429, headers: { "retry-after": "600" } }]);
  const busy = await startModelDouble(() => [never]);
  const rota = await startRota({
    models: { down: down.config, busy: { ...busy.config, concurrency: 1 } },
    agents: { support: { model: "down" }, slow: { model: "busy" } },
    health: { timeout: "20s" },
  });
  const acme = actingFor(rota, "acme");
  await submit(rota, "first", { agentId: "slow" });
  await busy.requested(1);
  await submit(rota, "second", { agentId: "slow" });
  const turn = await submit(acme, "go", { agentId: "support", newSession: { title: "Late parcel" } });
  const outage = {
    tenant: "acme",
    sessionId: turn.sessionId,
    sessionTitle: "Late parcel",
    turnId: turn.id,
    modelWait: { reason: ModelWaitReason.OUTAGE, models: ["down"] },
  };

  await expect
    .poll(() => rota.operator.getOverview({}), patience)
    .toMatchObject({
      workload: { queuedTurns: 2n, outageTurns: 1n, concurrencyTurns: 1n },
      awaitingTurns: [outage, { tenant: "default", modelWait: { reason: ModelWaitReason.CONCURRENCY } }],
    });
  expect((await healthOf(rota))["models.busy"].message).toContain("1 call in flight");
  const { as } = await lock(rota);
  expect(await (await as("viewer")).operator.getOverview({})).toMatchObject({
    workload: { outageTurns: 1n, concurrencyTurns: 0n },
    awaitingTurns: [outage],
  });
});

test("every tenant that is in use is listed once, and no other name is known", async () => {
  const rota = await startRota({ tenants: { Configured: { runningTurns: 1 } } });
  for (const tenant of ["a-b", "ab", "ab", "Zeta"]) await actingFor(rota, tenant).sessions.createSession({});
  for (const tenant of ["Capped", "ab"]) await rota.operator.updateTenant({ tenant, monthlyCostLimit: 5 });
  const { root, as } = await lock(rota);
  await as("viewer", "keyed");
  const names = ["Capped", "Configured", "Zeta", "a-b", "ab", "default", "keyed"];

  for (const pageSize of [1, 3, 50]) {
    const tenants = await all(root.operator.listTenants, "tenants", { all: true, pageSize });
    expect(tenants.map(({ name }) => name).sort()).toEqual(names);
    expect(tenants.find(({ name }) => name === "ab").monthlyCostLimit).toBe(5);
  }
  const isKnown = async (tenant) => (await root.operator.getTenant({ tenant })).known;
  for (const name of names) expect(await isKnown(name), name).toBe(true);
  expect(await isKnown("zeta")).toBe(false);
});

test("an overview counts every tenant for an operator, and only its own for anyone else", async () => {
  const refund = callsThenDone(call("shop__refund", { order: 1 }));
  const { rota, model } = await openPatiently((request) =>
    request.input === "refund" ? refund(request) : [never],
  );
  const acme = actingFor(rota, "acme");
  await stopped(acme, await submit(acme, "refund"));
  const { sessionId } = await submit(rota, "run");
  await submit(rota, "behind it", { sessionId });
  await model.requested(2);
  const { root, as } = await lock(rota);

  expect(await root.operator.getOverview({})).toMatchObject({
    tenant: "",
    workload: {
      queuedTurns: 1n,
      runningTurns: 1n,
      waitingTurns: 1n,
      cancellingTurns: 0n,
      pendingApprovals: 1n,
    },
    health: { status: OK },
    cluster: {
      nodeCount: 1,
      slots: 64n,
      slotsInUse: 1n,
      nodes: [{ version: expect.stringMatching(/^\d/), slotsInUse: 1 }],
    },
  });
  const workload = { queuedTurns: 0n, runningTurns: 0n, waitingTurns: 1n, pendingApprovals: 1n };
  expect(await root.operator.getOverview({ tenant: "acme" })).toMatchObject({ workload });

  const admin = await as("admin");
  const own = await admin.operator.getOverview({});
  expect(own).toMatchObject({ tenant: "acme", workload });
  expect([own.health, own.cluster]).toEqual([undefined, undefined]);
  expect((await refusal(admin.operator.getOverview({ tenant: "default" }))).code).toBe(Code.PermissionDenied);
});
