import { create } from "@bufbuild/protobuf";
import { durationFromMs } from "@bufbuild/protobuf/wkt";
import OpenAI from "openai";
import { expect, inject, test } from "vitest";
import { ApprovalKind, BusyPolicy, EventSchema, TokenGrantSchema } from "../../../src/base/contract.js";
import { createRota, run } from "../../../src/client/index.js";
import { TokenView } from "../../../src/rpc/gate/token-responses.js";
import { bindings, peerOf } from "../../bridges/a2a/client.js";
import { cwd, openEditor } from "../../bridges/acp/editor.js";
import { AgUiPage, AiSdkPage } from "../../bridges/chat/pages.js";
import { hostAt } from "../../bridges/mcp/host.js";
import { filesOf, sha256Of } from "../../support/files.js";
import { holding, lock } from "../../support/keys.js";
import { shown } from "../../support/leaks.js";
import { call, never, startModelDouble } from "../../support/model-double.js";
import { nextApproval } from "../../support/payments.js";
import { permissions } from "../../support/permissions.js";
import { startRota } from "../../support/rota.js";
import { startToolDouble } from "../../support/tool-double.js";
import { all, ask, ended, messagesOf, refusal, resolve, say, submit, until } from "../../support/turns.js";

/** Each route by which a payload is planted has a marker of its own. */
const markersIn = (value) => [...new Set(shown(value).match(/(?<=PLANTED_)[a-z]+/g))].sort();
const planted =
  `argument asked childfile childpath childtext childthought delegated direct directerror directresult
  error invalid large late outage rejection result task
  checkargs expression firstpreview previewerror preview verification verified`.split(/\s+/);

/** What the model does for an input, step by step. After its last step it says "done". */
const scripts = {
  tools: [
    [
      call("shop__echo", { text: "PLANTED_argument", gives: "result" }),
      call("shop__echo", { gives: "error", fails: true }),
      call("shop__echo", { gives: "large", times: 20_000 }),
      call("shop__missing", { text: "PLANTED_invalid" }),
      call("delegate", { agent: "worker", input: "work PLANTED_task" }),
    ],
  ],
  work: [
    [
      { reasoning: "PLANTED_childthought" },
      "PLANTED_childtext",
      call("write_file", { path: "PLANTED_childpath.txt", content: "PLANTED_childfile" }),
    ],
    ["PLANTED_delegated"],
  ],
  asking: [[call("delegate", { agent: "worker", input: "note PLANTED_task" })]],
  note: [[call("shop__note", { text: "PLANTED_asked" })], ["PLANTED_delegated"]],
  rejected: [[{ status: 400, message: "Cannot read PLANTED_rejection" }]],
  previewed: [[call("shop__pay")]],
  unpreviewed: [[call("shop__pay", { fails: true })]],
  verified: [[call("shop__send", { gives: "verified" })]],
  unverified: [[call("shop__send", { gives: "verification" })]],
  lapsing: [[call("mine")]],
};

async function open() {
  const model = await startModelDouble(({ input, step }) => scripts[input.split(" ")[0]]?.[step] ?? ["done"]);
  const down = await startModelDouble(() => [{ status: 503, message: "Choked on PLANTED_outage" }]);
  const echo = ({ gives, fails, times = 1 }) => {
    if (fails) throw new Error(`PLANTED_${gives}`);
    return `PLANTED_${gives} `.repeat(times);
  };
  let previews = 0;
  const look = ({ fails }) =>
    echo({ fails, gives: fails ? "previewerror" : previews++ ? "preview" : "firstpreview" });
  const shop = await startToolDouble({
    echo: { run: echo },
    look: { run: look },
    send: { run: () => never },
    note: {},
    pay: {},
  });
  const checked = {
    shop__pay: {
      approval: "required",
      approveWhen: "approver.id != 'PLANTED_approvers'",
      preview: {
        tool: "shop__look",
        args: "{'text': 'PLANTED_checkargs', 'fails': has(args.fails)}",
        compare: "[result, 'PLANTED_expression']",
      },
    },
    shop__send: {
      timeout: "500ms",
      verify: {
        tool: "shop__echo",
        args: "{'text': 'PLANTED_checkargs', 'gives': args.gives}",
        happenedWhen: "result.contains('verified') || result == 'PLANTED_expression'",
        after: "10ms",
      },
    },
  };
  const shared = { model: "main", mcpServers: ["shop"], approval: "never" };
  const rota = await startRota({
    models: { main: model.config, down: down.config },
    mcpServers: { shop: { url: shop.url } },
    agents: {
      support: { ...shared, delegates: ["worker"], tools: checked },
      worker: { ...shared, builtins: ["files"], tools: { shop__note: { approval: "required" } } },
      stuck: { model: "down" },
    },
    limits: { requestsPerSecond: 100_000, perUser: { requestsPerSecond: 100_000 } },
  });
  const backend = await (await lock(rota)).as("admin");
  const mint = async (grant = {}) =>
    holding(rota, (await backend.operator.createToken({ grant: { userId: "ann", ...grant } })).secret);
  return { rota, backend, mint };
}

const attachment = Buffer.alloc(1100_000, "a");

/** Gives the user a session for each route, and returns the ids of all that there then is. */
async function plant(backend) {
  const newSession = { userId: "ann" };
  const begin = (text, rest = {}) => submit(backend, text, { newSession, ...rest });
  const direct = async (args) => {
    const toolCall = { name: "shop__echo", argumentsJson: JSON.stringify(args) };
    return ended(backend, (await backend.turns.submitTurn({ newSession, toolCall })).turn);
  };
  const fork = ({ sessionId }) => backend.sessions.forkSession({ sessionId });

  const main = await ended(backend, await begin("tools"));
  const [child] = (await backend.sessions.listSessions({ parentSessionId: main.sessionId })).sessions;
  await fork({ sessionId: (await fork({ sessionId: child.id })).session.id });
  await direct({ text: "PLANTED_direct", gives: "directerror", fails: true });
  await fork(await direct({ text: "PLANTED_direct", gives: "directresult" }));
  const gone = await direct({ text: "PLANTED_direct", gives: "directresult" });
  await fork(gone);
  await backend.sessions.deleteSession({ sessionId: gone.sessionId });
  await ended(backend, await begin("rejected"));
  const file = {
    name: "a.bin",
    contentType: "application/zip",
    content: { case: "data", value: attachment },
  };
  await ended(
    backend,
    await begin("", { input: [{ kind: { case: "file", value: file } }, ...say("hello")] }),
  );

  const tools = [{ name: "mine", timeout: durationFromMs(1000) }];
  const lapsing = await begin("lapsing", { newSession: { ...newSession, tools } });
  const { approval } = (await until(backend, lapsing, "approvalRequested")).findLast(
    ({ payload }) => payload.case === "approvalRequested",
  ).payload.value;
  const late = { turnId: lapsing.id, toolCallId: approval.toolCall.id, content: say("PLANTED_late") };
  await backend.turns.submitToolResult(late);
  await ended(backend, lapsing);

  await until(backend, await begin("hello", { agentId: "stuck" }), "turnRequeued");
  await ended(backend, await begin("verified"));
  const previewed = await begin("previewed");
  const first = await nextApproval(backend, previewed);
  await resolve(backend, first, "approve", {}, { actor: "meg", groups: ["PLANTED_approvers"] });
  for (const text of ["unpreviewed", "unverified", "asking"]) await begin(text);
  await expect
    .poll(() => all(backend.approvals.listApprovals, "approvals"), { timeout: 20_000 })
    .toHaveLength(6);

  const sessions = await all(backend.sessions.listSessions, "sessions");
  return {
    main,
    sessions,
    turns: await all(backend.turns.listTurns, "turns"),
    approvals: await all(backend.approvals.listApprovals, "approvals"),
    files: (await Promise.all(sessions.map(({ id }) => filesOf(backend, { sessionId: id })))).flat(),
  };
}

/** For each RPC that a token may call, the requests to make. Those that change things come last. */
function requestsFor({ main, sessions, turns, approvals, files }) {
  const pageSize = 1000;
  const bySession = (rest = {}) => sessions.map(({ id }) => ({ sessionId: id, pageSize, ...rest }));
  const byTurn = (rest = {}) => turns.map(({ id }) => ({ turnId: id, pageSize, ...rest }));
  const byApproval = (rest = {}) => approvals.map(({ id }) => ({ approvalId: id, ...rest }));
  const own = { sessionId: main.sessionId, path: "own.txt" };
  const byFile = [own, ...files].flatMap(({ sessionId, path, id = "none" }) => [
    { sessionId, path, key: { case: "path", value: path } },
    { sessionId, path, key: { case: "artifactId", value: id } },
  ]);
  const hashes = [sha256Of(attachment), ...files.map(({ sha256 }) => sha256)];
  const input = say("hello");
  return {
    PutArtifact: [own],
    GetCaller: [{}],
    ListAgents: [{}],
    ListSignIns: [{}],
    CompleteSignIn: [{ ticket: "none" }],
    RevokeSignIn: [{ server: "shop" }],
    GetAgent: ["support", "worker"].map((agentId) => ({ agentId })),
    GetSession: sessions.map(({ id }) => ({ key: { case: "sessionId", value: id } })),
    ListSessions: [{ pageSize }],
    ListMessages: bySession(),
    ReadBlob: hashes.flatMap((sha256) => bySession({ sha256 })),
    GetTurn: byTurn(),
    WaitTurn: byTurn({ timeout: durationFromMs(1) }),
    ListTurns: [{ pageSize }],
    ListApprovals: [{ pageSize }, ...byTurn()],
    GetApproval: byApproval(),
    ListGrants: bySession(),
    ListEvents: [...bySession(), ...byTurn()],
    // One from the start, and one that has only the turn's last event to go by.
    StreamEvents: turns.flatMap(({ id, lastSequence }) =>
      [0n, lastSequence - 1n].map((afterSequence) => ({ turnId: id, afterSequence, last: lastSequence })),
    ),
    WatchSessions: sessions.map(({ id, lastSequence }) => ({
      cursors: [{ sessionId: id }],
      last: lastSequence,
    })),
    WatchActivity: [{ last: 0n }],
    ListArtifacts: [...bySession(), ...byTurn()],
    ListCheckpoints: bySession({ withPaths: true }),
    ListArtifactVersions: byFile,
    ReadArtifact: byFile,
    CreateArtifactLink: byFile,
    CreateUpload: [own, ...files],
    CompleteUpload: (answers) => answers.CreateUpload.map(({ uploadId }) => ({ uploadId })),
    CreateSession: [{}],
    UpdateSession: bySession({ title: "Mine" }),
    AcknowledgeTurn: byTurn(),
    RateTurn: byTurn({ score: 1 }),
    ListRatings: [{ pageSize }],
    PauseTurn: byTurn(),
    ResumeTurn: byTurn(),
    ClaimToolCalls: bySession({ toolNames: ["mine"], timeout: durationFromMs(1) }),
    ExtendToolCall: byTurn({ toolCallId: "none" }),
    SubmitToolResult: byTurn({ toolCallId: "none" }),
    RevokeGrant: bySession({ toolName: "shop__note" }),
    ForkSession: bySession(),
    RunTurn: [{ input: say("tools") }, { input: say("rejected") }],
    ResolveApproval: byApproval({ decision: { case: "approve", value: {} } }),
    SubmitTurn: [
      ...bySession({ input, ifBusy: BusyPolicy.STEER }),
      ...turns.map(({ id }) => ({ replaceTurnId: id })),
    ],
    CancelTurn: byTurn(),
    RestartSession: [...bySession({ input, inNewSession: true }), ...bySession({ input })],
    DeleteArtifact: byFile,
    DeleteSession: bySession(),
  };
}

const tokenRpcs = Object.keys(permissions).filter((name) => permissions[name].tokens);

/** One call's answer, with what its signed URL gives. A stream is read as far as the event `last`, or to its end. */
async function answerTo(clients, rpc, { last, ...request }) {
  const [service, name] = tokenRpcs.find((each) => each.endsWith(`/${rpc}`)).split("Service/");
  const key = service[0].toLowerCase() + service.slice(1);
  const client = clients[key] ?? clients[`${key}s`];
  const leave = new AbortController();
  const started = client[name[0].toLowerCase() + name.slice(1)](request, { signal: leave.signal });
  if (!started[Symbol.asyncIterator]) {
    const response = await started;
    const init = rpc === "CreateUpload" ? { method: "PUT", body: "mine" } : {};
    return { ...response, body: response.url && (await (await fetch(response.url, init)).text()) };
  }
  const frames = [];
  for await (const frame of started) {
    frames.push(frame);
    if ((frame.events?.at(-1)?.sequence ?? 0n) >= last) break;
  }
  leave.abort();
  return frames;
}

/** Makes every call, and returns the markers by RPC, errors included, and the RPCs that never succeeded. */
async function walk(clients, world) {
  const answers = {};
  const leaks = {};
  for (const [rpc, requests] of Object.entries(requestsFor(world))) {
    const errors = [];
    answers[rpc] = [];
    for (const request of typeof requests === "function" ? requests(answers) : requests) {
      await answerTo(clients, rpc, request).then(
        (answer) => answers[rpc].push(answer),
        // A path that the test itself sent may be quoted back.
        (error) => errors.push(shown([error.message, error.details]).replaceAll(request.path ?? "\0", "")),
      );
    }
    const markers = markersIn([answers[rpc], errors]);
    if (markers.length > 0) leaks[rpc] = markers;
  }
  const refused = Object.keys(answers).filter((rpc) => answers[rpc].length === 0);
  return { leaks, seen: [...new Set(Object.values(leaks).flat())].sort(), refused };
}

test("the walk covers every RPC that a token may call", () => {
  const requests = requestsFor({ main: {}, sessions: [], turns: [], approvals: [], files: [] });
  expect(Object.keys(requests).sort()).toEqual(tokenRpcs.map((name) => name.split("/")[1]).sort());
});

test("no RPC shows a token a tool's payload, before or after a restart", async () => {
  const { rota, backend, mint } = await open();
  const world = await plant(backend);
  await rota.restart();
  const { leaks, refused } = await walk(await mint({ showReasoning: true }), world);
  expect(leaks).toEqual({});
  expect(refused).toEqual([
    "CompleteSignIn",
    "ClaimToolCalls",
    "ExtendToolCall",
    "SubmitToolResult",
    "ResolveApproval",
  ]);
}, 120_000);

test("a token that approves sees what it is asked about and what its checks found, and no other payload", async () => {
  const { backend, mint } = await open();
  const { seen, refused } = await walk(await mint({ canApprove: true }), await plant(backend));
  expect(seen).toEqual(["approvers", "asked", "firstpreview", "preview", "previewerror", "verification"]);
  expect(refused).toEqual(["CompleteSignIn", "ClaimToolCalls", "ExtendToolCall", "SubmitToolResult"]);
}, 120_000);

test("a token that is granted payloads finds every marker by the same walk", async () => {
  const { backend, mint } = await open();
  const browser = await mint({ showToolPayloads: true, showReasoning: true });
  // A stream's frames may also cut a marker short.
  expect((await walk(browser, await plant(backend))).seen).toEqual(expect.arrayContaining(planted));
}, 120_000);

const settled = (work) => work.catch((error) => error.message);

async function throughMcp(rota, key, { sessions, turns, approvals, files }) {
  const host = await hostAt(rota, { key });
  const places = [
    { input: "tools" },
    ...sessions.map(({ id }) => ({ session_id: id })),
    ...turns.map(({ id }) => ({ turn_id: id })),
    ...approvals.map(({ id }) => ({ approval_id: id })),
    ...files
      .filter(({ path }) => !path.includes("PLANTED"))
      .map(({ sessionId, path }) => ({ session_id: sessionId, path })),
    {},
  ];
  const answers = [];
  for (const { name, inputSchema } of host.tools.filter(({ name }) => !/^(wait|cancel)_/.test(name))) {
    const { properties = {}, required = [] } = inputSchema;
    const fits = (args) =>
      Object.keys(args).every((key) => key in properties) && required.every((key) => key in args);
    for (const args of places.filter(fits)) answers.push(await settled(host.call(name, args)));
  }
  for (const { id } of turns.filter(({ endTime }) => endTime))
    for (const name of ["wait_turn", "cancel_turn"]) answers.push(await host.call(name, { turn_id: id }));
  return answers;
}

async function throughA2a(rota, secret, binding, { turns }) {
  const peer = await peerOf(rota, binding, { secret });
  const answers = [];
  for (const text of ["tools", "rejected", "verified"])
    for await (const update of peer.stream(text)) answers.push(update);
  for (const turn of turns) answers.push(await settled(peer.get(turn, 100)));
  return [
    answers,
    await peer.send("asking"),
    await settled(peer.list({ includeArtifacts: true, historyLength: 100 })),
  ];
}

async function throughAcp(rota, apiKey, { sessions }) {
  const editor = await openEditor(rota, { apiKey });
  const { sessionId } = await editor.request("session/new", { cwd, mcpServers: [] });
  const answers = [];
  for (const text of ["tools", "rejected", "verified"])
    answers.push(
      await settled(editor.request("session/prompt", { sessionId, prompt: [{ type: "text", text }] })),
    );
  for (const { id } of sessions.filter(({ activeTurnId }) => !activeTurnId))
    answers.push(await settled(editor.request("session/load", { sessionId: id, cwd, mcpServers: [] })));
  return [answers, await editor.request("session/list", {}), editor.notifications];
}

/** A token for a session takes its id for a chat's, so this also reads the sessions that no page began. */
async function throughChat(rota, secret, Page, { sessions }, backend) {
  const page = new Page(rota, { secret });
  for (const text of ["tools", "rejected", "asking"]) await page.send(text);
  const { grant } = await holding(rota, secret).operator.getCaller({});
  const sessionIds = sessions.map(({ id }) => id);
  const bound = await backend.operator.createToken({ grant: { ...grant, userId: "", sessionIds } });
  const answers = [page.received, await page.history()];
  for (const { id, entryAgentId: agent } of sessions) {
    const reader = new Page(rota, { id, agent, secret: bound.secret });
    answers.push(await reader.history());
    // That agent's turn never ends.
    if (agent !== "stuck") await reader.resume();
    answers.push(reader.received);
  }
  return answers;
}

async function throughOpenAi(rota, apiKey) {
  const answers = [];
  const keep = async (url, init) => {
    const response = await fetch(url, init);
    answers.push(await response.clone().text());
    return response;
  };
  const { chat, responses } = new OpenAI({ baseURL: `${rota.url}/v1`, apiKey, maxRetries: 0, fetch: keep });
  const model = "support";
  const both = async (input) => {
    await settled(chat.completions.create({ model, messages: [{ role: "user", content: input }] }));
    await settled(responses.create({ model, input, stream: true }));
  };
  await Promise.all(["tools", "rejected", "asking"].map(both));
  const ids = new Set(answers.join().match(/resp_[\w-]+/g));
  expect(ids.size).toBe(3);
  for (const id of ids) await responses.retrieve(id);
  return answers;
}

// A bridge has only the RPCs, and those are walked on both databases.
if (!inject("postgresUrl"))
  test("no bridge shows a token a tool's payload, though each shows some to one that is granted them", async () => {
    const { rota, backend, mint } = await open();
    const world = await plant(backend);
    const bridges = {
      MCP: (secret) => throughMcp(rota, secret, world),
      ACP: (secret) => throughAcp(rota, secret, world),
      "AG-UI": (secret) => throughChat(rota, secret, AgUiPage, world, backend),
      "AI SDK": (secret) => throughChat(rota, secret, AiSdkPage, world, backend),
      OpenAI: (secret) => throughOpenAi(rota, secret),
      ...Object.fromEntries(
        bindings.map((each) => [`A2A ${each}`, (secret) => throughA2a(rota, secret, each, world)]),
      ),
    };
    const [plain, granted] = [await mint({ showReasoning: true }), await mint({ showToolPayloads: true })];
    for (const [name, through] of Object.entries(bridges)) {
      expect(markersIn(await through(plain.secret)), name).toEqual([]);
      const shownToo = ["AG-UI", "AI SDK"].includes(name) ? ["argument", "result", "asked", "direct"] : [];
      expect(markersIn(await through(granted.secret)), name).toEqual(
        expect.arrayContaining(["rejection", ...shownToo]),
      );
    }
  }, 240_000);

test("a provider's own calls, its quotations and a summary's effects are payloads too", async () => {
  const parts = [
    { kind: { case: "providerCall", value: { argumentsJson: "PLANTED_a", resultJson: "PLANTED_b" } } },
    { kind: { case: "citation", value: { url: "https://example.com", sourceText: "PLANTED_c" } } },
  ];
  const effects = { effects: [{ arguments: "PLANTED_d", result: "PLANTED_e" }] };
  const payloads = [
    { case: "messageCompleted", value: { message: { parts } } },
    { case: "contextCompacted", value: { summary: "PLANTED_f", effects } },
    { case: "modelFellBack", value: { error: "PLANTED_g" } },
  ];
  // These are found by their types wherever they stand, so the view needs no store to look in.
  const seenWith = async (grant) => {
    const view = new TokenView(undefined, "acme", create(TokenGrantSchema, grant), {});
    return markersIn(await Promise.all(payloads.map((payload) => view.of(EventSchema, { payload }))));
  };
  expect(await seenWith({})).toEqual([]);
  expect(await seenWith({ showToolPayloads: true })).toEqual([..."abcdefg"]);
});

test("the client follows a turn through a child with a token, and decides the child's approval", async () => {
  const { rota, mint } = await open();
  const browser = await mint({ canApprove: true });
  const [asked, childEvents] = [[], []];
  const turn = await run(
    createRota({ url: rota.url, apiKey: browser.secret }),
    { input: "asking" },
    {
      onChildEvent: (event) => childEvents.push(event),
      onApproval(approval) {
        asked.push(approval);
        return { case: "approve", value: {} };
      },
    },
  );
  expect(turn.outputText).toBe("done");
  expect(asked).toMatchObject([{ kind: ApprovalKind.TOOL_CALL, toolCall: { name: "shop__note" } }]);
  expect(markersIn(childEvents)).toEqual(["asked"]);
  expect((await refusal(browser.sessions.forkSession({ sessionId: asked[0].sessionId }))).reason).toBe(
    "NOT_PERMITTED",
  );
});

test("a user's own words are shown, even if they read like a call", async () => {
  const browser = await (await open()).mint();
  const turn = await ask(browser, "Call me with the news");
  expect(shown(await messagesOf(browser, turn))).toContain("Call me with the news");
});
