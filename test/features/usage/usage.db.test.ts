import { Code } from "@connectrpc/connect";
import { expect, test } from "vitest";
import { actingFor, lock } from "../../support/keys.js";
import { call, startModelDouble } from "../../support/model-double.js";
import { startRota } from "../../support/rota.js";
import { inStore } from "../../support/storage.js";
import { all, ask, ended, refusal, submit } from "../../support/turns.js";
import { publish, save } from "../../support/versions.js";

/** Each call takes 100 tokens in and 10 out, and costs 1. */
async function openTeam(rest = {}) {
  const model = await startModelDouble(({ input, step }) =>
    input === "delegate" && step === 0 ? [call("delegate", { agent: "worker", input: "work" })] : ["done"],
  );
  return startRota({
    models: { main: { ...model.config, prices: { input: 10_000, output: 0 } } },
    agents: { lead: { model: "main", delegates: ["worker"] }, worker: { model: "main" } },
    ...rest,
  });
}

const rowsOf = async (rota, request = {}) =>
  (await all(rota.operator.listUsage, "days", request)).map(
    ({ day, tenant, agentId, modelCalls }) => `${day} ${tenant} ${agentId} ${modelCalls}`,
  );

/** Moves the calls that are still in the outbox to a day. */
const backdate = (rota, day) =>
  inStore(rota.storage, `update usage_outbox set call_time = '${day}' || substr(call_time, 11)`);

test("each call counts once, for its own agent, at once and after its session and its chunk have gone", async () => {
  const rota = await openTeam({ retention: { lifetimes: { usage: "1ms" } } });
  const turn = await ended(rota, await submit(rota, "delegate"));
  await backdate(rota, "2030-01-01");
  const { days } = await rota.operator.listUsage({});
  expect(days).toMatchObject([
    {
      agentId: "lead",
      modelCalls: 2n,
      usage: { inputTokens: 200n, outputTokens: 20n, cost: 2, estimated: false },
    },
    { agentId: "worker", modelCalls: 1n, usage: { inputTokens: 100n, outputTokens: 10n, cost: 1 } },
  ]);
  expect(turn.usage.cost).toBe(3);

  await rota.sessions.forkSession({ sessionId: turn.sessionId });
  await rota.sessions.deleteSession({ sessionId: turn.sessionId });
  expect((await rota.operator.sweep({})).usageLines).toBe(3n);
  await expect.poll(async () => (await rota.operator.sweep({})).expired, { timeout: 20_000 }).toBe(1n);
  expect((await rota.operator.listUsage({})).days).toEqual(days);

  await ask(rota, "more");
  await backdate(rota, "2030-01-01");
  await inStore(rota.storage, "update usage_outbox set estimated = 1");
  const { days: later } = await rota.operator.listUsage({});
  expect(later[0]).toMatchObject({ modelCalls: 3n, usage: { cost: 3, estimated: true } });
  await rota.operator.sweep({});
  expect((await rota.operator.listUsage({})).days).toEqual(later);
});

test("usage is paged and filtered, and a tenant sees only its own", async () => {
  const rota = await openTeam();
  const acme = actingFor(rota, "acme");
  await Promise.all([ask(rota, "hi"), ask(acme, "hi"), ask(acme, "hi", { agentId: "worker" })]);
  await backdate(rota, "2030-01-31");
  await rota.operator.sweep({});
  await Promise.all([ask(rota, "hi"), ask(acme, "hi")]);
  await backdate(rota, "2030-02-01");

  const rows = [
    "2030-01-31 acme lead 1",
    "2030-01-31 acme worker 1",
    "2030-01-31 default lead 1",
    "2030-02-01 acme lead 1",
    "2030-02-01 default lead 1",
  ];
  expect(await rowsOf(rota, { pageSize: 2 })).toEqual(rows);
  expect(await rowsOf(rota, { firstDay: "2030-02-01" })).toEqual(rows.slice(3));
  expect(await rowsOf(rota, { lastDay: "2030-01-31", tenant: "default" })).toEqual([rows[2]]);
  expect(await rowsOf(actingFor(rota, "default"))).toEqual([rows[2], rows[4]]);
  expect(await rowsOf(acme, { agentId: "lead" })).toEqual([rows[0], rows[3]]);
  for (const request of [{ firstDay: "2030-02-30" }, { firstDay: "2030-02-02", lastDay: "2030-02-01" }])
    expect((await refusal(rota.operator.listUsage(request))).code).toBe(Code.InvalidArgument);

  const { nextPageToken: pageToken } = await rota.operator.listUsage({ pageSize: 1 });
  const viewer = await (await lock(rota)).as("viewer");
  expect(await rowsOf(viewer)).toEqual(rows.filter((row) => row.includes("acme")));
  expect((await refusal(viewer.operator.listUsage({ tenant: "default" }))).code).toBe(Code.PermissionDenied);
  expect((await refusal(viewer.operator.listUsage({ pageToken }))).reason).toBe("INVALID_PAGE_TOKEN");
});

test("usage is grouped and filtered by agent version, swept or not, and is otherwise one row for all versions", async () => {
  const rota = await openTeam();
  const a = (await save(rota, "lead", { instructions: "a" })).id;
  const b = (await save(rota, "lead", { instructions: "b" })).id;
  const child = (await publish(rota, "worker", { instructions: "child" })).id;
  const versionsOf = async (request) =>
    (await all(rota.operator.listUsage, "days", { agentId: "lead", pageSize: 1, ...request })).map(
      ({ agentVersionId, modelCalls, usage }) => `${agentVersionId}:${modelCalls}:${usage.cost}`,
    );
  await ask(rota, "hi", { agentVersionId: a });
  await backdate(rota, "2030-01-01");
  await rota.operator.sweep({});
  expect(await versionsOf({ byAgentVersion: true })).toEqual([`${a}:1:1`]);

  for (const agentVersionId of [a, b, ""]) await ask(rota, "hi", { agentVersionId });
  await ended(rota, await submit(rota, "delegate", { agentVersionId: b }));
  await backdate(rota, "2030-01-01");
  for (const _ of ["in the outbox", "swept"]) {
    expect(await versionsOf({})).toEqual([":6:6"]);
    expect(await versionsOf({ byAgentVersion: true })).toEqual([":1:1", ...[`${a}:2:2`, `${b}:3:3`].sort()]);
    expect(await versionsOf({ agentVersionId: b })).toEqual([`${b}:3:3`]);
    expect(await versionsOf({ agentVersionId: "" })).toEqual([":1:1"]);
    expect(await versionsOf({ agentId: "worker", byAgentVersion: true })).toEqual([`${child}:1:1`]);
    await rota.operator.sweep({});
  }
});

test("users are ranked by cost and add up to the days, swept or not, and unpriced calls are counted", async () => {
  const model = await startModelDouble(() => ["done"]);
  const rota = await openTeam({
    models: { main: { ...model.config, prices: { input: 10_000, output: 0 } }, local: model.config },
    agents: { lead: { model: "main" }, local: { model: "local" } },
    retention: { lifetimes: { usage: "3650d" } },
  });
  const askAs = async (userId, agentId = "lead", clients = rota) => {
    const { session } = await clients.sessions.createSession({ userId, agentId });
    await ask(clients, "hi", { sessionId: session.id });
  };
  const usersOf = async (request = {}, clients = rota) =>
    (await all(clients.operator.listUserUsage, "users", { pageSize: 1, ...request })).map(
      ({ userId, modelCalls, unpricedCalls, usage, lastDayCost }) =>
        `${userId}: ${modelCalls} calls, ${unpricedCalls} unpriced, ${usage.cost}, ${lastDayCost} last`,
    );
  await askAs("expired");
  await backdate(rota, "2001-01-01");
  await rota.operator.sweep({});
  await Promise.all([askAs("Zoë"), askAs("ann"), askAs("ann", "local")]);
  await backdate(rota, "2030-01-01");
  await rota.operator.sweep({});
  await Promise.all([
    askAs("Zoë"),
    askAs("bob", "local"),
    askAs(""),
    askAs("eve", "lead", actingFor(rota, "acme")),
  ]);
  await backdate(rota, "2030-01-02");

  const range = { firstDay: "2030-01-01", lastDay: "2030-01-02" };
  const ranked = [
    "Zoë: 2 calls, 0 unpriced, 2, 1 last",
    ": 1 calls, 0 unpriced, 1, 1 last",
    "ann: 2 calls, 1 unpriced, 1, 0 last",
    "bob: 1 calls, 1 unpriced, 0, 0 last",
  ];
  expect(await usersOf(range)).toEqual(ranked);
  await rota.operator.sweep({});
  expect(await usersOf(range)).toEqual(ranked);
  expect(await usersOf({ lastDay: "2001-01-01" })).toEqual([": 1 calls, 0 unpriced, 1, 1 last"]);
  const { days } = await rota.operator.listUsage({ ...range, tenant: "default" });
  expect(days.map(({ unpricedCalls }) => unpricedCalls)).toEqual([0n, 1n, 0n, 1n]);

  await rota.operator.eraseUser({ userId: "Zoë" });
  expect(await usersOf(range)).toEqual([": 3 calls, 0 unpriced, 3, 2 last", ...ranked.slice(2)]);

  const viewer = await (await lock(rota)).as("viewer");
  expect(await usersOf(range, viewer)).toEqual(["eve: 1 calls, 0 unpriced, 1, 1 last"]);
  await expect(usersOf({ tenant: "default" }, viewer)).rejects.toMatchObject({ code: Code.PermissionDenied });
  await expect(usersOf({ firstDay: "May" }, viewer)).rejects.toMatchObject({ code: Code.InvalidArgument });
});
