// Writes test/released/<name>: what this version promises to every later one. Run it once, for a release.
import { execFileSync } from "node:child_process";
import { existsSync, mkdirSync, rmSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { startServer } from "rota";
import { startPostgres } from "../../bench/postgres.js";
import { withScope } from "../../bench/scope.js";
import { post, shopConfig } from "./shop.js";
import { surface } from "./surface.js";

const folder = join("test/released", process.argv[2] ?? "");
if (existsSync(folder)) throw new Error("Name a release that has not been recorded, such as v2.");
mkdirSync(folder);

const writeJson = (path, value) => writeFileSync(join(folder, path), `${JSON.stringify(value, null, 1)}\n`);
const say = (text) => [{ text }];

async function withServer(server, scheduler, work) {
  const settings = { ...server, httpPort: 0, grpcPort: 0, logLevel: "error" };
  const rota = await startServer({ ...shopConfig(() => {}), server: settings, scheduler });
  return work(rota.url).finally(() => rota.close());
}

/** Gives the turns that are left open, by what each waits for. */
async function fill(call) {
  const ask = async (text, rest) => {
    const { turn } = await call("TurnService/SubmitTurn", { input: say(text), ...rest });
    return (await call("TurnService/WaitTurn", { turnId: turn.id })).turn;
  };
  const memory = { scope: "MEMORY_SCOPE_USER", scopeId: "u-1", content: "Prefers café vouchers to refunds" };
  await call("MemoryService/Memorize", { ...memory, tags: ["refunds"] });
  await call("LibraryService/PutAsset", { name: "terms.txt", content: btoa("Thirty days.") });

  const newSession = { userId: "u-1", externalId: "ticket-7", title: "Ticket 7", labels: { desk: "north" } };
  const { sessionId } = await ask("Vouchers, 谢谢 🙂", { newSession, labels: { kind: "remark" } });
  for (const text of ["first", "second"])
    await call("ArtifactService/PutArtifact", { sessionId, path: "notes/a.txt", content: btoa(text) });
  const approved = await ask("refund 1", { sessionId });
  const approvalId = approved.pendingApprovals[0].id;
  await call("ApprovalService/ResolveApproval", { approvalId, actor: "desk", approve: {} });
  await call("TurnService/WaitTurn", { turnId: approved.id, untilTerminal: true });
  await call("SessionService/ForkSession", { sessionId });
  await call("OperatorService/Sweep", {});

  const waiting = await ask("refund 2", { sessionId });
  const parent = await ask("delegate refund 3");
  const { turns } = await call("TurnService/ListTurns", { agentId: "clerk" });
  await call("TurnService/WaitTurn", { turnId: turns[0].id });
  return { sessionId, waiting: waiting.id, parent: parent.id };
}

/**
 * Fills a second tenant with what v2 added, and returns its key, its waiting turn, and the answers that read it all.
 * Nothing in it falls due, so it reads the same whenever it is opened.
 */
async function fillTenant(url, operatorKey) {
  const operate = (method, request) =>
    post(url, operatorKey, `OperatorService/${method}`, { tenant: "acme", ...request });
  await operate("UpdateTenant", { tenant: "capped", monthlyCostLimit: 50 });
  const { secret: key } = await operate("CreateKey", { role: "KEY_ROLE_ADMIN", name: "desk" });
  const call = (...args) => post(url, key, ...args);
  const settled = async ({ turn }) => (await call("TurnService/WaitTurn", { turnId: turn.id })).turn;

  const agentId = "cashier";
  const definitionJson = JSON.stringify({ model: "main", builtins: ["wait_for_signal"] });
  const { version } = await call("AgentService/CreateAgentVersion", { agentId, definitionJson });
  await call("AgentService/PublishAgentVersion", { agentId, versionId: version.id });
  const newSession = { userId: "u-2", history: [{ role: "ROLE_USER", parts: say("Imported") }] };
  const rated = await settled(
    await call("TurnService/SubmitTurn", { agentId, newSession, input: say("hello") }),
  );
  const { sessionId } = rated;
  await call("TurnService/RateTurn", { turnId: rated.id, score: -1, comment: "Too curt", rater: "u-2" });
  await call("ArtifactService/PutArtifact", { sessionId, path: "a.txt", content: btoa("signed") });
  const timing = { cron: "0 9 * * 1", timeZone: "Europe/Oslo", paused: true };
  const { schedule } = await call("ScheduleService/CreateSchedule", {
    ...timing,
    agentId,
    input: say("weekly"),
  });
  await settled(await call("ScheduleService/RunSchedule", { scheduleId: schedule.id }));
  await call("TurnService/SendSignal", { sessionId, name: "shipped", payloadJson: "1" });
  const waiting = await settled(await call("TurnService/SubmitTurn", { sessionId, input: say("wait") }));

  const reads = [
    ["AgentService/ListAgentVersions", { agentId }],
    ["TurnService/ListRatings", {}],
    ["TurnService/ListTurns", {}],
    ["EventService/ListEvents", { sessionId, pageSize: 1000 }],
    ["ArtifactService/ListArtifactVersions", { sessionId, path: "a.txt" }],
    ["ScheduleService/ListSchedules", {}],
    ["ScheduleService/ListScheduleRuns", { scheduleId: schedule.id }],
  ];
  const calls = [];
  for (const [method, request] of reads)
    calls.push({ method, request, response: await call(method, request) });
  return { key, sessionId, waiting: waiting.id, calls };
}

/** Every call that reads what is stored, with its answer. */
async function readAll(call, repeat) {
  const seen = [];
  const read = async (method, request = {}) => {
    seen.push({ method, request, response: await call(method, request) });
    return seen.at(-1).response;
  };
  for (const { id: sessionId } of (await read("SessionService/ListSessions")).sessions) {
    await read("EventService/ListEvents", { sessionId, pageSize: 1000 });
    await read("SessionService/ListMessages", { sessionId });
    const { checkpoints = [] } = await read("ArtifactService/ListCheckpoints", { sessionId });
    for (const { id: checkpointId } of checkpoints)
      await read("ArtifactService/ListArtifacts", { sessionId, checkpointId });
  }
  await read("SessionService/GetSession", { externalId: "ticket-7" });
  await read("SessionService/ListSessions", { labels: { desk: "north" } });
  await read("MemoryService/Recall", { scope: "MEMORY_SCOPE_USER", scopeId: "u-1", query: "a voucher" });
  await read("TurnService/SubmitTurn", repeat);
  const lists = {
    TurnService: ["Turns"],
    ApprovalService: ["Approvals"],
    MemoryService: ["Memories"],
    LibraryService: ["Assets"],
    OperatorService: ["Keys", "Usage", "Records"],
  };
  for (const [service, names] of Object.entries(lists))
    for (const name of names) await read(`${service}/List${name}`);
  return seen;
}

async function record(name, databaseUrl) {
  const server = { dataDir: join(folder, name, "data"), databaseUrl };
  mkdirSync(server.dataDir, { recursive: true });
  const { key, open } = await withServer(server, {}, async (url) => {
    const { secret } = await post(url, "", "OperatorService/CreateKey", { role: "KEY_ROLE_OPERATOR" });
    const open = await fill((...args) => post(url, secret, ...args));
    return { key: secret, open: { ...open, tenant: await fillTenant(url, secret) } };
  });
  await withServer(server, { slots: 0 }, async (url) => {
    const call = (...args) => post(url, key, ...args);
    const behind = await call("TurnService/SubmitTurn", { sessionId: open.sessionId, input: say("behind") });
    const repeat = { requestId: "request-1", input: say("alone") };
    const alone = await call("TurnService/SubmitTurn", repeat);
    const turns = { ...open, behind: behind.turn.id, alone: alone.turn.id };
    writeJson(`${name}/seen.json`, { key, ...turns, calls: await readAll(call, repeat) });
  });
  rmSync(join(server.dataDir, "rota.lock"), { force: true });
}

execFileSync("npx", ["buf", "build", "--exclude-source-info", "-o", join(folder, "contract.binpb")]);
writeJson("surface.json", await surface());
await record("sqlite");
await withScope(async (scope) => {
  const { url } = await (await startPostgres(scope)).createDatabase(scope);
  await record("postgres", url);
  const dump = execFileSync("pg_dump", ["--no-owner", "--inserts", url], { encoding: "utf8" });
  // Without psql's own commands, any client can run it.
  writeFileSync(join(folder, "postgres/dump.sql"), dump.replace(/^\\(un)?restrict .*\n/gm, ""));
});
