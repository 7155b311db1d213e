/** What each release stored is opened by today's code: on PostgreSQL if this run has one, and else on SQLite. */
import { cpSync, readdirSync, readFileSync } from "node:fs";
import { join } from "node:path";
import { describe, expect, inject, onTestFinished, test } from "vitest";
import { startServer } from "../../src/index.js";
import { query } from "../support/postgres.js";
import { freshStorage } from "../support/storage.js";
import { post, shopConfig } from "./shop.js";

const releases = readdirSync("test/released").filter((name) => /^v\d+$/.test(name));

async function open(release, scheduler) {
  const folder = join("test/released", release, inject("postgresUrl") ? "postgres" : "sqlite");
  const storage = await freshStorage();
  cpSync(join(folder, "data"), storage.dataDir, { recursive: true });
  if (storage.databaseUrl) {
    await query(storage.databaseUrl, readFileSync(join(folder, "dump.sql"), "utf8"));
    // An upgrade keeps its database. Without this the copy would count as a restored backup, and hold its turns.
    await query(storage.databaseUrl, "delete from settings where id = 'database_identity'");
  }
  const refunds = [];
  const server = await startServer({
    ...shopConfig((order) => refunds.push(order)),
    server: { ...storage, httpPort: 0, grpcPort: 0, logLevel: "silent" },
    scheduler,
  });
  onTestFinished(() => server.close());
  const seen = JSON.parse(readFileSync(join(folder, "seen.json"), "utf8"));
  return { ...seen, refunds, url: server.url, call: (...args) => post(server.url, seen.key, ...args) };
}

test("each released format is among them", () => expect(releases).toEqual(["v1", "v2"]));

describe.each(releases)("the data of %s", (release) => {
  test("gives its key every answer that the release gave", async () => {
    const { url, call, calls } = await open(release, { slots: 0 });
    for (const { method, request, response } of calls)
      expect(await call(method, request), method).toMatchObject(response);
    await expect(post(url, "", "TurnService/ListTurns", {})).rejects.toThrow(/key/);
  });

  test("can be searched, and listed by state and by activity", async () => {
    const { call, alone, parent } = await open(release, { slots: 0 });
    const list = async (request) => (await call("SessionService/ListSessions", request)).sessions ?? [];
    const sessionOf = async (turnId) => (await call("TurnService/GetTurn", { turnId })).turn.sessionId;
    const [queued, delegating] = [await sessionOf(alone), await sessionOf(parent)];
    expect(await list({ states: ["SESSION_STATE_RUNNING"] })).toMatchObject([{ id: queued }]);
    expect(await list({ states: ["SESSION_STATE_WAITING"] })).toContainEqual(
      expect.objectContaining({ id: delegating, awaitsApproval: true }),
    );
    expect(await list({ states: ["SESSION_STATE_IDLE"] })).toMatchObject([
      { origin: { kind: "ORIGIN_KIND_FORK" } },
    ]);
    const times = (await list({ order: "SESSION_ORDER_ACTIVITY" })).map(({ updateTime }) =>
      Date.parse(updateTime),
    );
    expect(times).toHaveLength((await list({})).length);
    expect(times).toEqual(times.toSorted((a, b) => b - a));
    await expect
      .poll(() => list({ query: "refunds" }), { timeout: 20_000 })
      .toContainEqual(expect.objectContaining({ id: delegating }));
  });

  test("has its unpriced calls counted, and its usage by user adds up to its days", async () => {
    const { call } = await open(release, { slots: 0 });
    const { days } = await call("OperatorService/ListUsage", { tenant: "default" });
    const { users } = await call("OperatorService/ListUserUsage", { lastDay: days.at(-1).day });
    const sum = (rows, figure) => rows.reduce((total, row) => total + Number(row[figure]), 0);
    for (const rows of [days, users]) expect(sum(rows, "unpricedCalls")).toBe(sum(days, "modelCalls"));
  });

  test("has each version of its file", async () => {
    const { call, sessionId } = await open(release, { slots: 0 });
    const { checkpoints } = await call("ArtifactService/ListCheckpoints", { sessionId });
    const versions = checkpoints.map(async ({ id: checkpointId }) => {
      const link = { sessionId, checkpointId, path: "notes/a.txt" };
      return (await fetch((await call("ArtifactService/CreateArtifactLink", link)).url)).text();
    });
    expect(await Promise.all(versions)).toEqual(["second", "first"]);
  });

  test("has calls that rules can be tried on", async () => {
    const { call } = await open(release, { slots: 0 });
    const { agents } = shopConfig(() => {});
    const drafts = (change) => {
      const [[agentId, definitionJson], ...others] = Object.entries(agents).map(([id, agent]) => [
        id,
        JSON.stringify({ ...agent, ...change }),
      ]);
      return { agentId, definitionJson, otherDefinitionsJson: Object.fromEntries(others) };
    };
    for (const againstHistory of [false, true]) {
      const reportOn = async (change) =>
        (await call("AgentService/TestRules", { ...drafts(change), againstHistory })).report;
      expect((await reportOn({})).changes ?? []).toEqual([]);
      expect((await reportOn({ approval: "never", tools: {} })).changes).toEqual([
        { kind: "RULE_CHANGE_KIND_FEWER_APPROVALS", count: 3 },
      ]);
    }
  });

  test("finishes its waiting and queued turns, and runs each approved call once", async () => {
    const { call, refunds, waiting, parent, behind, alone } = await open(release, {});
    const { approvals } = await call("ApprovalService/ListApprovals", { states: ["APPROVAL_STATE_PENDING"] });
    expect(approvals).toHaveLength(2);
    for (const { id } of approvals)
      await call("ApprovalService/ResolveApproval", { approvalId: id, approve: {} });

    // A short wait, since a turn that is asked about again would never end.
    const ends = [waiting, parent, behind, alone].map((turnId) =>
      call("TurnService/WaitTurn", { turnId, untilTerminal: true, timeout: "20s" }),
    );
    expect((await Promise.all(ends)).map(({ turn }) => turn.outputText)).toEqual([
      "Done: refunded 2",
      "Done: Done: refunded 3",
      "Noted: behind",
      "Noted: alone",
    ]);
    expect(refunds.sort()).toEqual(["2", "3"]);
    const { sessions } = await call("SessionService/ListSessions", { states: ["SESSION_STATE_IDLE"] });
    expect(sessions).toContainEqual(
      expect.objectContaining({ lastTurnId: behind, lastTurnOutcome: "TURN_OUTCOME_COMPLETED" }),
    );
  });
});

test.each(releases.slice(1))(
  "the data of %s has a tenant's agent, rating, schedule, cap and wait",
  async (release) => {
    const { url, call, tenant } = await open(release, {});
    const own = (...args) => post(url, tenant.key, ...args);
    for (const { method, request, response } of tenant.calls)
      expect(await own(method, request), method).toMatchObject(response);
    expect((await call("OperatorService/GetTenant", { tenant: "capped" })).tenant.monthlyCostLimit).toBe(50);

    await own("TurnService/SendSignal", {
      sessionId: tenant.sessionId,
      name: "paid",
      payloadJson: '"in full"',
    });
    const { turn } = await own("TurnService/WaitTurn", {
      turnId: tenant.waiting,
      untilTerminal: true,
      timeout: "20s",
    });
    expect(turn.outputText).toContain("in full");
  },
);
