import { Code } from "@connectrpc/connect";
import { expect, test } from "vitest";
import { ApprovalState, KeyRole } from "../../../src/base/contract.js";
import { actingFor, holding, lock } from "../../support/keys.js";
import { call, never } from "../../support/model-double.js";
import { startRota } from "../../support/rota.js";
import { callsThenDone, openShop } from "../../support/shop.js";
import { inStore } from "../../support/storage.js";
import { all, ask, collect, ended, refusal, resolve, submit, until } from "../../support/turns.js";

test("a server is open until its first key, which ends open streams, and stays closed when that is revoked", async () => {
  const rota = await startRota();
  const { sessionId } = await ask(holding(rota, "anything"), "hello");
  const stream = refusal(rota.events.streamEvents({ sessionId }));
  const { key, secret } = await rota.operator.createKey({ role: KeyRole.ADMIN });
  expect((await refusal(rota.sessions.listSessions({}))).code).toBe(Code.Unauthenticated);
  expect((await stream).reason).toBe("UNAUTHENTICATED");
  const admin = holding(rota, secret);
  expect([key.tenant, (await admin.sessions.listSessions({})).sessions.length]).toEqual(["default", 1]);
  expect(JSON.stringify(await inStore(rota.storage, "select * from credentials"))).not.toContain(
    secret.slice(-16),
  );

  await admin.operator.revokeKey({ keyId: key.id });
  await rota.restart();
  for (const clients of [rota, admin])
    expect((await refusal(clients.sessions.listSessions({}))).code).toBe(Code.Unauthenticated);
});

test("revoking a key ends its streams and waits, and its tokens', and the turn goes on", async () => {
  const { rota } = await openShop(() => ["so far", never]);
  const { as, root } = await lock(rota);
  const [runner, viewer] = await Promise.all([as("runner"), as("viewer")]);
  const browser = holding(rota, (await runner.operator.createToken({ grant: { userId: "u" } })).secret);
  const turn = await submit(browser, "go");
  await until(viewer, turn, "textDelta");
  const open = [
    runner.events.streamEvents({ turnId: turn.id }),
    runner.turns.waitTurn({ turnId: turn.id }),
    browser.events.watchActivity({}),
  ].map(refusal);
  const kept = collect(viewer.events.streamEvents({ turnId: turn.id }));
  await root.operator.revokeKey({ keyId: runner.key.id });
  expect((await Promise.all(open)).map(({ reason }) => reason)).toEqual(Array(3).fill("UNAUTHENTICATED"));
  expect((await refusal(browser.sessions.listSessions({}))).reason).toBe("UNAUTHENTICATED");
  await holding(rota, root.secret, { "rota-tenant": "acme" }).turns.cancelTurn({ turnId: turn.id });
  expect((await kept).at(-1).events.at(-1).payload.case).toBe("turnCancelled");
});

test("a runner answers a question and cannot approve; an approval records who decided and when", async () => {
  const { rota, shop } = await openShop(
    callsThenDone(call("ask_user", { question: "Which?" }), call("shop__refund", { order: 1 })),
    {
      agent: { builtins: ["ask_user"] },
    },
  );
  const { as } = await lock(rota);
  const [runner, approver] = await Promise.all([as("runner"), as("approver")]);
  const turn = await ask(runner, "go");
  const [question, refund] = turn.pendingApprovals;
  expect((await resolve(runner, question, "answer", { text: "That" })).credentialId).toBe(runner.key.id);
  for (const decision of ["approve", "reject"]) {
    expect(await refusal(resolve(runner, refund, decision))).toMatchObject({
      code: Code.PermissionDenied,
      message: expect.stringContaining("approver, admin, operator"),
    });
  }
  expect(
    await refusal(runner.operator.createToken({ grant: { userId: "me", canApprove: true } })),
  ).toMatchObject({
    metadata: { field: "grant.can_approve" },
    message: expect.stringContaining("roles: admin, operator."),
  });
  expect(shop.calls).toEqual([]);
  expect(await resolve(approver, refund, "approve", {}, { actor: "dana" })).toMatchObject({
    state: ApprovalState.APPROVED,
    actor: "dana",
    credentialId: approver.key.id,
    resolveTime: expect.anything(),
  });
  expect((await ended(runner, turn)).outputText).toBe("done");
});

test("an admin manages its own tenant's keys, and cannot rise above itself", async () => {
  const rota = await startRota();
  const { as, root } = await lock(rota);
  const [admin, operator] = await Promise.all([as("admin"), as("operator")]);
  const asked = { requestId: "r", role: KeyRole.VIEWER, name: "reports" };
  const made = await admin.operator.createKey(asked);
  expect(await admin.operator.createKey(asked)).toMatchObject({ key: made.key, secret: "" });
  expect((await all(admin.operator.listKeys, "keys")).map(({ id }) => id)).toEqual([
    admin.key.id,
    made.key.id,
  ]);
  expect(await all(root.operator.listKeys, "keys", { allTenants: true })).toHaveLength(4);
  const overreach = [
    admin.operator.createKey({ role: KeyRole.OPERATOR }),
    admin.operator.createKey({ role: KeyRole.VIEWER, tenant: "other" }),
    admin.operator.listKeys({ allTenants: true }),
    holding(rota, admin.secret, { "rota-tenant": "other" }).sessions.listSessions({}),
  ].map(refusal);
  expect((await Promise.all(overreach)).map(({ reason }) => reason)).toEqual(Array(4).fill("NOT_PERMITTED"));
  expect((await refusal(admin.operator.revokeKey({ keyId: operator.key.id }))).code).toBe(Code.NotFound);
  expect((await refusal(admin.operator.revokeKey({ keyId: made.secret }))).message).not.toContain(
    made.secret,
  );
  expect(
    (await refusal(root.operator.createKey({ role: KeyRole.VIEWER, tenant: "a b" }))).metadata.field,
  ).toBe("tenant");
});

test("to other tenants, an agent that is limited to some does not exist", async () => {
  const models = { main: { provider: "scripted", replies: [{ text: "done" }] } };
  const agents = { private: { model: "main", tenants: ["acme"] }, public: { model: "main" } };
  const rota = await startRota({ models, agents, routes: [{ when: "input == 'routed'", agent: "private" }] });
  const [acme, other] = ["acme", "other"].map((tenant) => actingFor(rota, tenant));
  const used = async (clients) => [
    (await ask(clients, "hello")).agentId,
    (await ask(clients, "routed")).agentId,
  ];
  expect([await used(acme), await used(other)]).toEqual([
    ["private", "private"],
    ["public", "public"],
  ]);
  expect((await other.agents.listAgents({})).agents).toMatchObject([{ id: "public", isDefault: true }]);
  const asked = { agentId: "private" };
  const attempts = [
    submit(other, "hi", asked),
    other.sessions.createSession(asked),
    other.agents.getAgent(asked),
    other.agents.routeAgent(asked),
  ].map(refusal);
  expect((await Promise.all(attempts)).map(({ reason }) => reason)).toEqual(Array(4).fill("AGENT_NOT_FOUND"));
  const leaky = { ...agents, public: { model: "main", delegates: ["private"] } };
  await expect(startRota({ models, agents: leaky })).rejects.toThrow(
    /agents\.public\.delegates.*"private" is for fewer/,
  );
});

test("with a key, the server binds beyond loopback unasked", async () => {
  const rota = await startRota();
  const wide = { server: { host: "0.0.0.0" } };
  await expect(rota.restart(wide)).rejects.toThrow(/rota keys create.*--allow-unauthenticated/);
  await rota.restart({});
  const { root } = await lock(rota);
  await rota.restart(wide);
  expect((await root.agents.listAgents({})).agents).toHaveLength(1);
});
