/**
 * The statements are those that a server sent while it had a few rows. They are then run against a store with ten
 * thousand in each table, where one that walks a table or a tenant, or sorts either, reads thousands.
 */
import { expect, test } from "vitest";
import * as contract from "../../../src/base/contract.js";
import { indexed } from "../../features/search/desk.js";
import { addCrowd, crowdSize } from "../../support/crowd.js";
import { put } from "../../support/files.js";
import { holding, lock } from "../../support/keys.js";
import { useSecretKeys } from "../../support/own-server.js";
import { inspect, searchesDuring } from "../../support/plans.js";
import { hooked, openWebhook } from "../../support/receiver.js";
import { startRota } from "../../support/rota.js";
import { ask, ended, say, submit } from "../../support/turns.js";

const {
  ApprovalState,
  DeliveryState,
  MemoryScope,
  MemoryStatus,
  RecordKind,
  SessionOrder,
  SessionState,
  TurnState,
} = contract;
const tenant = "acme";
const mostRowsRead = crowdSize / 10;
const [rare, common] = ["rare", "common"].map((kind) => ({ labels: { kind } }));

const agent = { model: "main", builtins: ["ask_user"] };
const config = {
  ...hooked,
  models: {
    main: {
      provider: "scripted",
      replies: [
        { when: { input: "ask" }, toolCalls: [{ name: "ask_user", arguments: { question: "Well?" } }] },
        { text: "done" },
      ],
    },
  },
  agents: { common: agent, rare: agent },
  scheduler: { slots: 1 },
  // A background check's queries would be taken for those of whichever list was being read.
  health: { interval: "1h" },
  limits: { perUser: { requestsPerSecond: 10_000 } },
};

/** Each List RPC's requests. A filter with an open set of values gets one that is rare, and one that is common. */
function listRequests({ sessionId, turnId, checkpointId, webhookId, scheduleId }) {
  const agents = [{ agentId: "rare" }, { agentId: "common" }];
  const states = (...lists) => lists.map((states) => ({ states }));
  const { QUEUED, RUNNING, WAITING, COMPLETED, FAILED } = TurnState;
  const { PENDING, APPROVED, EXPIRED } = ApprovalState;
  const sessionStates = states([SessionState.IDLE], [SessionState.RUNNING], [SessionState.WAITING]);
  const inSession = (...filters) => [{}, ...filters].map((filter) => ({ sessionId, ...filter }));
  return {
    "sessions.listSessions": [
      ...[
        {},
        ...agents,
        rare,
        common,
        { userId: "rare" },
        { userId: "common" },
        { parentSessionId: sessionId },
      ],
      ...[{ userId: "rare", agentId: "common", ...common }],
      ...sessionStates,
      ...[{}, ...agents, rare, common, { userId: "rare" }, ...sessionStates].map((filter) => ({
        ...filter,
        order: SessionOrder.ACTIVITY,
      })),
      ...["hello", "nowhere", "rare", sessionId].map((query) => ({ query })),
      { query: "hello", order: SessionOrder.ACTIVITY, ...common },
    ],
    "sessions.listMessages": inSession({ newestFirst: true }),
    "turns.listTurns": [
      ...[{}, ...agents, rare, common, ...inSession({ states: [QUEUED], agentId: "common" }, common)],
      { minScore: -5, maxScore: 1 },
      ...states([QUEUED], [COMPLETED], [FAILED], [QUEUED, RUNNING, WAITING]),
      ...[
        { agentId: "common", states: [FAILED] },
        { agentId: "rare", states: [COMPLETED] },
      ],
    ],
    "turns.listRatings": [
      {},
      { turnId },
      { sessionId },
      { minScore: -5, maxScore: 1 },
      { agentId: "rare" },
      { agentVersionId: "rare" },
    ],
    "approvals.listApprovals": [
      ...[{}, rare, common, { turnId }, { turnId, states: [PENDING] }, { states: [PENDING], ...common }],
      ...inSession({ states: [PENDING] }),
      ...states([PENDING], [EXPIRED], [APPROVED, EXPIRED]),
      { decidable: true, actor: "meg", groups: ["managers"] },
    ],
    "approvals.listGrants": inSession(),
    "events.listEvents": inSession({ turnId }, { afterSequence: 2n }),
    "agents.listAgents": [{}, { includeInactive: true }],
    "agents.listAgentVersions": [{ agentId: "rare" }, { agentId: "rare", published: true }],
    "artifacts.listArtifacts": inSession(
      { turnId },
      { checkpointId },
      { folder: "rare" },
      { folder: "common" },
    ),
    "artifacts.listArtifactVersions": [{ sessionId, path: "rare/a" }],
    "artifacts.listCheckpoints": inSession({ withPaths: true }),
    "library.listAssets": [{}],
    "library.listSkills": [{}],
    "memory.listMemories": [
      ...[{}, { scope: MemoryScope.USER, scopeId: "rare" }, { scope: MemoryScope.AGENT }, { turnId }],
      ...[{ statuses: [MemoryStatus.EXPIRED] }, { kind: "rare" }, { tags: ["rare"] }],
    ],
    "memory.listFormations": inSession({ turnId }),
    "signIns.listSignIns": [{}, { userId: "rare" }, { server: "rare" }],
    "operator.listUsage": [
      {},
      { tenant },
      ...agents,
      { firstDay: "2106-01-01" },
      { lastDay: "2001-01-01" },
      { byAgentVersion: true },
      { tenant, byAgentVersion: true },
      { agentVersionId: "rare" },
      { agentVersionId: "" },
    ],
    "operator.listUserUsage": [{}, { tenant }, { firstDay: "2106-01-01" }, { lastDay: "2001-01-01" }],
    "schedules.listSchedules": [{}, { sessionId }, { userId: "rare" }],
    "schedules.listScheduleRuns": [{ scheduleId }],
    "operator.listTenants": [{}, { all: true }],
    "operator.listModels": [{}],
    "operator.listKeys": [{}, { allTenants: true }],
    "operator.listWebhooks": [{}],
    "operator.listDeliveries": [
      ...[{}, { webhookId }],
      ...states([DeliveryState.PENDING], [DeliveryState.GIVEN_UP]),
    ],
    "operator.listRecords": [
      {},
      { sessionId },
      { kind: RecordKind.USAGE },
      { kind: RecordKind.EVENT_ARCHIVE },
    ],
  };
}

/** The lists that read more than a page, and of which tables. */
const exceptions = [
  // Few turns are rated, so ratings have no index in order for an agent or a version.
  [/^listRatings {agent/, "ratings"],
  // With no state to go by, it reads every session and turn that has the label.
  [/^listApprovals {labels:{kind:common}} with a key/, "labels", "turns", "approvals"],
  // One session's files.
  [/^listArtifacts .*turnId/, "files"],
  // A row for each of a tenant's agents and days.
  [/^listUsage {agentId:rare}/, "usage_days"],
  // Users are ranked by their sums, so all of the tenant's days in the range are read.
  [/^listUserUsage {(tenant.*|firstDay.*)?}/, "usage_days", "usage_user_days"],
  // Memories have an index for a scope's id and for a turn, and none for these.
  [/^listMemories {(scope:\d}|statuses|kind|tags)/, "memories"],
];

/** Counts that a setting bounds: `limits.queuedTurns` the first, and `webhooks.backlog` the second. */
const counts = [
  /^select count\(\*\) as "total" from \(select 1 as "one" from "turns" where "state" = \d and "tenant" =/,
  /\(select count\(\*\) from jobs where lane =/,
  // The health monitor's, which runs on a timer and so may fall within any list's statements.
  /^select \(select count\(\*\) from runnable where ready = 1/,
  // Once at start-up, and when the clock has been set back.
  /from "runnable" inner join "sessions" .* and "update_time" > /,
];

const show = (request) =>
  JSON.stringify(request, (_, value) => (typeof value === "bigint" ? Number(value) : value)).replace(
    /"[\da-f-]{36}"|"/g,
    (text) => (text.length > 1 ? "…" : ""),
  );

/** A server with a few of everything, so that lists have a second page. */
async function openTenant() {
  useSecretKeys("a");
  const rota = await startRota(config);
  const { root } = await lock(rota);
  const key = holding(rota, root.secret, { "rota-tenant": tenant });
  const { webhookId } = await openWebhook(key);
  const newSession = { userId: "rare", agentId: "rare", ...rare };
  const { sessionId, id: turnId } = await ask(key, "hello", { newSession, ...rare });
  const { checkpointId } = await put(key, { sessionId }, "rare/a", "a");
  await put(key, { sessionId }, "rare/b", "b");
  await ask(key, "hello", { sessionId, ...rare });
  for (const _ of [1, 2]) await ask(key, "ask", { newSession, ...rare });
  const { schedule } = await key.schedules.createSchedule({
    timing: { case: "cron", value: "0 0 29 2 *" },
    timeZone: "UTC",
    input: say("hello"),
  });
  await indexed(rota);
  return { rota, key, ids: { sessionId, turnId, checkpointId, webhookId, scheduleId: schedule.id } };
}

async function crowded(rota, { sessionId, webhookId }) {
  await rota.close();
  const store = await inspect(rota.storage);
  await addCrowd(store, { tenant, long: sessionId, webhookId });
  return store;
}

/** For each table that any of these statements reads too much of, the statement and its plan. */
async function walks(store, statements) {
  const found = {};
  for (const statement of new Map(statements.map((each) => [JSON.stringify(each), each])).values()) {
    const { plan, read } = await store.explain(statement);
    for (const [table, rows] of Object.entries(read))
      if (rows > mostRowsRead) found[table] = [`${rows} rows`, statement.text, ...plan].join("\n");
  }
  return found;
}

test("every List RPC, and each of its filters, has a request here", () => {
  const requests = listRequests({});
  const methods = Object.values(contract)
    .flatMap((each) => (each?.kind === "service" ? each.methods : []))
    .filter(({ name }) => name.startsWith("List"));
  expect(methods).toHaveLength(Object.keys(requests).length);
  for (const { localName, input } of methods) {
    const [, tried] = Object.entries(requests).find(([name]) => name.endsWith(`.${localName}`));
    const fields = new Set(["pageSize", "pageToken", ...tried.flatMap(Object.keys)]);
    expect(fields, localName).toEqual(new Set(Object.keys(input.field)));
  }
});

test("no list, claim or search for due work walks a table or a tenant", { timeout: 120_000 }, async () => {
  const { rota, key, ids } = await openTenant();
  const token = async (grant) => holding(rota, (await key.operator.createToken({ grant })).secret);
  const tokens = {
    "a user's token": await token({ userId: "rare" }),
    "a session's token": await token({ sessionIds: [ids.sessionId] }),
  };
  const searches = new Map();
  const record = async (name, work) => searches.set(name, await searchesDuring(work));

  for (const [rpc, requests] of Object.entries(listRequests(ids))) {
    const [service, method] = rpc.split(".");
    const callers = {
      "a key": key,
      ...(!/^(library|memory|operator|schedules|signIns)\.|AgentVersions/.test(rpc) && tokens),
    };
    for (const [caller, clients] of Object.entries(callers)) {
      for (const request of requests) {
        await record(`${method} ${show(request)} with ${caller}`, async () => {
          const list = clients[service][method];
          await list(request);
          const { nextPageToken: pageToken } = await list({ ...request, pageSize: 1 });
          if (pageToken) await list({ ...request, pageSize: 1, pageToken });
        });
      }
    }
  }
  for (const request of [
    {},
    { toolNames: ["rare"] },
    { toolNames: ["rare", "common"] },
    { sessionId: ids.sessionId },
  ]) {
    await record(`claimToolCalls ${show(request)}`, () =>
      key.turns.claimToolCalls({ toolNames: ["common"], timeout: { nanos: 1e6 }, ...request }),
    );
  }
  for (const [name, limits] of [
    ["claims", {}],
    ["claims under a cap", { runningTurns: 5 }],
  ]) {
    await rota.restart({ ...config, scheduler: { slots: 0 } });
    const first = await submit(key, "hello");
    const second = await submit(key, "hello", { sessionId: first.sessionId });
    await record(name, async () => {
      await rota.restart({ ...config, limits });
      await ended(key, second);
    });
  }
  await record("a token's submit", () => submit(tokens["a user's token"], "hello"));

  const sent = [...searches.values()]
    .flat()
    .map(({ text }) => text)
    .join("\n");
  for (const mark of [
    /timer_time"? <=/,
    /wake_time"? <=/,
    /"?lane"? = /,
    /offered_calls/,
    /min\(due_time\)/,
    /queue_order/,
  ])
    expect(sent).toMatch(mark);

  const store = await crowded(rota, ids);
  const unexpected = [];
  for (const [name, statements] of searches) {
    const allowed = exceptions.flatMap(([pattern, ...tables]) => (pattern.test(name) ? tables : []));
    const found = await walks(
      store,
      statements.filter(({ text }) => !counts.some((count) => count.test(text))),
    );
    for (const [table, how] of Object.entries(found))
      if (!allowed.includes(table)) unexpected.push(`${name}: ${table}: ${how}`);
  }
  expect(unexpected.join("\n\n")).toBe("");
});

test("a list that has lost its index is caught", async () => {
  const { rota, key, ids } = await openTenant();
  const statements = await searchesDuring(() => key.sessions.listSessions({ agentId: "rare" }));
  const store = await crowded(rota, ids);
  expect(await walks(store, statements)).toEqual({});
  await store.run("drop index sessions_by_agent");
  expect(Object.keys(await walks(store, statements))).toEqual(["sessions"]);
});
