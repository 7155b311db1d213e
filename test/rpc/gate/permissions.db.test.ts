/** Walks the service descriptors, so that no RPC can be added without being held to all of this. */
import { readdirSync } from "node:fs";
import { Code } from "@connectrpc/connect";
import { expect, test } from "vitest";
import { put, sha256Of } from "../../support/files.js";
import { holding, lock } from "../../support/keys.js";
import { call } from "../../support/model-double.js";
import { useSecretKeys } from "../../support/own-server.js";
import { permissions } from "../../support/permissions.js";
import { plainGrpc } from "../../support/plain-grpc.js";
import { hooked, openWebhook } from "../../support/receiver.js";
import { startRota } from "../../support/rota.js";
import { openShop } from "../../support/shop.js";
import { ask, say } from "../../support/turns.js";
import { save } from "../../support/versions.js";
import { skillMd, zipOf } from "../../support/zip.js";

const generated = new URL("../../../gen/rota/v1/", import.meta.url);
const modules = await Promise.all(
  readdirSync(generated).map((name) => import(new URL(name, generated).href)),
);
const methods = modules
  .flatMap(Object.values)
  .flatMap((each) => (each.kind === "service" ? each.methods : []));
const nameOf = ({ parent, name }) => `${parent.name}/${name}`;

/** The first answer to a call: `{ response }`, or `{ code }`. */
async function attempt(clients, method, request = {}) {
  const service = method.parent.name.replace("Service", "").replace(/^./, (first) => first.toLowerCase());
  const leave = new AbortController();
  const started = (clients[service] ?? clients[`${service}s`])[method.localName](request, {
    signal: leave.signal,
  });
  try {
    return {
      response: await (method.methodKind === "unary"
        ? started
        : started[Symbol.asyncIterator]()
            .next()
            .then(({ value }) => value)),
    };
  } catch (error) {
    return { code: error.code, message: error.message };
  } finally {
    leave.abort();
  }
}

/** The RPCs whose answer passes `isIt`. */
async function those(clients, isIt, requestOf = () => ({})) {
  const names = [];
  for (const method of methods)
    if (isIt(await attempt(clients, method, requestOf(method)))) names.push(method.name);
  return names.sort();
}

const everyName = methods.map(({ name }) => name).sort();
const words = (text) => text.trim().split(/\s+/);

// Written out again, so that a slip in the table is not also a slip in its test.
const viewer =
  words(`GetSession ListSessions ListMessages ReadBlob GetTurn WaitTurn ListTurns ListApprovals GetApproval
  ListGrants StreamEvents ListEvents WatchSessions WatchActivity ListAgents GetAgent RouteAgent ListArtifacts ReadArtifact
  ListArtifactVersions ListCheckpoints CreateArtifactLink GetAsset ListAssets ReadAsset GetSkill ListSkills GetOverview ListUsage ListUserUsage GetTenant
  Recall ListMemories ListFormations GetCaller ExportTurn ExportSession ExportEvaluation WaitReplay ListSignIns
  GetAgentVersion ListAgentVersions ListModels GetSchedule ListSchedules ListScheduleRuns
  GetModelRequest ListRatings GetRatingTotals WatchEvents`);
const approver = [...viewer, "ResolveApproval", "RevokeGrant", "RateTurn"];
const runner = approver.concat(
  words(`CreateSession UpdateSession ForkSession RestartSession DeleteSession SetMcpHeaders SubmitTurn
  RunTurn CancelTurn PauseTurn ResumeTurn SendSignal AcknowledgeTurn ClaimToolCalls ExtendToolCall SubmitToolResult PutArtifact DeleteArtifact CreateUpload
  Memorize UpdateMemory DeleteMemory EraseUserMemories PutSignIn CompleteSignIn RevokeSignIn EraseUserSignIns
  CompleteUpload PutAsset DeleteAsset PutSkill DeleteSkill CreateToken RevokeToken ReplayEvaluation
  CreateSchedule UpdateSchedule DeleteSchedule RunSchedule EraseUserSchedules`),
);
const admin = runner.concat(
  words(
    "CreateKey ListKeys RevokeKey CreateWebhook ListWebhooks UpdateWebhook RotateWebhookSecret DeleteWebhook ListDeliveries RetryDelivery",
  ),
  words("TestRules CreateAgentVersion PublishAgentVersion ArchiveAgent SetModelKey DeleteModelKey EraseUser"),
);
const keysOnly =
  /Asset|Skill|Token|Export|Replay|Memor|Recall|Formations|AgentVersion|Model|Schedule|^(GetRatingTotals|WatchEvents|RouteAgent|TestRules|GetOverview|ListUsage|ListUserUsage|GetTenant|SetMcpHeaders|SendSignal|PutSignIn|EraseUserSignIns)$/;

test("every RPC has a row in the table, and every row an RPC", () => {
  expect(Object.keys(permissions).sort()).toEqual(methods.map(nameOf).sort());
});

test("once there is a key, every RPC refuses a call with none or a wrong one, on both ports", async () => {
  const rota = await startRota();
  await lock(rota);
  for (const clients of [rota, plainGrpc(rota.grpcAddress), holding(rota, `rota_key_${"0".repeat(64)}`)]) {
    expect(await those(clients, ({ code }) => code === Code.Unauthenticated)).toEqual(everyName);
  }
});

test("each role, and each kind of token, reaches exactly its own RPCs", async () => {
  const rota = await startRota({ limits: { perUser: { requestsPerSecond: 10_000 } } });
  const { as } = await lock(rota);
  const reached = (clients) => those(clients, ({ code }) => code !== Code.PermissionDenied);
  const roles = Object.entries({ viewer, approver, runner, admin, operator: everyName });
  const keys = await Promise.all(roles.map(([role]) => as(role)));
  for (const [index, [role, names]] of roles.entries())
    expect(await reached(keys[index]), role).toEqual(names.toSorted());

  const backend = keys[3];
  const token = async (grant) => holding(rota, (await backend.operator.createToken({ grant })).secret);
  const forTokens = (names, but = /^$/) =>
    names.filter((name) => !keysOnly.test(name) && !but.test(name)).sort();
  const { session } = await backend.sessions.createSession({});
  expect(await reached(await token({ userId: "u", readOnly: true }))).toEqual(forTokens(viewer));
  expect(await reached(await token({ userId: "u", canRunTools: true }))).toEqual(forTokens(runner));
  // With no session named, SubmitTurn and RunTurn would create one.
  expect(await reached(await token({ sessionIds: [session.id] }))).toEqual(
    forTokens(runner, /Tool|SignIn|^(Create|Fork|Delete)Session$|^(Submit|Run)Turn$/),
  );
});

const picture = Buffer.alloc(1100_000, "p");

/** Two of everything, so that each list has a second page; and the id that each field of a request takes. */
async function furnish(owner, operator) {
  const file = { name: "a.png", contentType: "image/png", content: { case: "data", value: picture } };
  const tools = ["one", "two"].map((name) => ({ name }));
  let ids = {};
  for (const name of ["a", "b"]) {
    const { webhookId } = await openWebhook(owner, {}, () => 500);
    const turn = await ask(owner, "", {
      input: [...say("go"), { kind: { case: "file", value: file } }],
      newSession: { userId: "owner", externalId: name, tools },
    });
    const { sessionId } = turn;
    await owner.turns.rateTurn({ turnId: turn.id, score: 1 });
    for (const { id } of turn.pendingApprovals.slice(1)) {
      await owner.approvals.resolveApproval({
        approvalId: id,
        decision: { case: "approve", value: { forSession: true } },
      });
    }
    await put(owner, turn, "other", "x");
    await put(owner, turn, "file", "earlier");
    const artifact = await put(owner, turn, "file", "x");
    await owner.library.putAsset({ content: name === "a" ? Buffer.from("a") : picture });
    await owner.library.putSkill({ zip: zipOf({ "SKILL.md": skillMd(name) }) });
    const { memory } = await owner.memory.memorize({ scope: 1, scopeId: sessionId, content: "hello" });
    const { deliveries } = await owner.operator.listDeliveries({ webhookId });
    const { id: versionId } = await save(owner, "support", {});
    const { schedule } = await owner.schedules.createSchedule({
      timing: filler.timing,
      input: say("go"),
      paused: true,
    });
    for (const _ of [1, 2]) {
      const { turn } = await owner.schedules.runSchedule({ scheduleId: schedule.id });
      await owner.turns.waitTurn({ turnId: turn.id });
    }
    ids = {
      scheduleId: schedule.id,
      versionId,
      agentVersionId: versionId,
      callsVersionId: versionId,
      baseVersionId: versionId,
      sessionId,
      externalId: name,
      turnId: turn.id,
      replaceTurnId: turn.id,
      throughTurnId: turn.id,
      parentSessionId: sessionId,
      approvalId: turn.pendingApprovals[0].id,
      checkpointId: artifact.checkpointId,
      artifactId: artifact.id,
      sha256: sha256Of(picture),
      uploadId: (await owner.artifacts.createUpload({ sessionId, path: "up" })).uploadId,
      tokenId: (await owner.operator.createToken({ grant: { userId: "owner" } })).tokenId,
      keyId: owner.key.id,
      recordId: (await operator.operator.archiveSession({ sessionId })).record.id,
      memoryId: memory.id,
      scopeId: sessionId,
      webhookId,
      deliveryId: deliveries[0].id,
    };
  }
  return ids;
}

/** What else a request needs, to get as far as looking for what it names. */
const filler = {
  input: say("hello"),
  path: "file",
  title: "taken",
  decision: { case: "reject", value: {} },
  toolName: "one",
  toolNames: ["one"],
  toolCallId: "call",
  server: "crm",
  sha256: sha256Of(picture),
  timeout: {},
  scope: 1,
  query: "hello",
  timing: { case: "cron", value: "@daily" },
};

/** Fields that end in `_id` and name nothing that another tenant could own. */
const notOwned = words("requestId agentId expectedVersionId userId projectId toolCallId");

/** For each id that a request can carry, a request with that one of the owner's, and else the caller's own. */
function* requestsFor(method, theirs, ownSessionId) {
  const fields = method.input.fields;
  const set = (request, name, value) => {
    const field = fields.find(({ localName }) => localName === name);
    return field
      ? {
          ...request,
          ...(field.oneof ? { [field.oneof.localName]: { case: name, value } } : { [name]: value }),
        }
      : request;
  };
  const base = {
    ...Object.entries(filler).reduce((request, [name, value]) => set(request, name, value), {}),
    decision: filler.decision,
    timing: filler.timing,
    ...(method.name === "UpdateSchedule" && { updateMask: { paths: ["paused"] } }),
    ...(method.name === "SendSignal" && { name: "paid" }),
    ...(/^(GetAgent|PublishAgentVersion)$/.test(method.name) && { agentId: "support" }),
    ...(method.name === "CreateAgentVersion" && { agentId: "support", definitionJson: "{}" }),
    ...(method.name === "ReplayEvaluation" && { bundle: { formatVersion: 1, input: say("hello") } }),
    ...(method.name === "Memorize" && { content: "hello", scopeId: ownSessionId }),
  };
  for (const { localName: name } of fields) {
    const isCreated =
      method.name === "CreateSession" || (name === "sha256" && method.name === "CreateUpload");
    if (isCreated || notOwned.includes(name) || !/Id$|^sha256$/.test(name)) continue;
    expect(theirs, `${method.name} has a kind of id that this test must be taught`).toHaveProperty(name);
    // It reads its bundle first, and then finds a version as SubmitTurn does.
    if (method.name === "ReplayEvaluation" && name === "agentVersionId") continue;
    const needsSession =
      /^(throughTurnId|checkpointId|artifactId|sha256)$/.test(name) ||
      (method.name === "ListFormations" && name === "turnId");
    yield [name, set(needsSession ? set(base, "sessionId", ownSessionId) : base, name, theirs[name])];
    if (needsSession && fields.some(({ localName }) => localName === "sessionId")) {
      yield [name, set(set(base, "sessionId", theirs.sessionId), name, theirs[name])];
    }
  }
  if (/^(Get|Delete)Skill$/.test(method.name)) yield ["name", { name: "a" }];
  if (method.name === "CreateToken") yield ["grant", { grant: { sessionIds: [theirs.sessionId] } }];
}

test("no RPC gives or changes anything by another tenant's ids or page tokens, or another user's ids", async () => {
  useSecretKeys("a");
  const { rota } = await openShop(() => [call("shop__refund", { order: 1 }), call("one"), call("two")], {
    agent: { approval: "required" },
    ...hooked,
    limits: { perUser: { requestsPerSecond: 10_000 } },
    webhooks: { retryDelays: ["1h"] },
  });
  const { as, root } = await lock(rota);
  const [owner, outsider] = await Promise.all([as("admin", "acme"), as("admin", "other")]);
  const [ownerOperator, outsideOperator] = ["acme", "other"].map((tenant) =>
    holding(rota, root.secret, { "rota-tenant": tenant }),
  );
  const theirs = await furnish(owner, ownerOperator);
  const grant = { userId: "stranger", canApprove: true, canRunTools: true };
  const stranger = holding(rota, (await owner.operator.createToken({ grant })).secret);
  const before = await owner.sessions.listSessions({});

  const leaks = [];
  let tried = 0;
  for (const [who, clients] of Object.entries({ outsider, stranger })) {
    const { session } = await clients.sessions.createSession({});
    for (const method of methods) {
      const { needs, tokens } = permissions[nameOf(method)];
      if (clients === stranger && !tokens) continue;
      for (const [field, request] of requestsFor(method, theirs, session.id)) {
        const { code, message, response } = await attempt(
          needs === "operate" ? outsideOperator : clients,
          method,
          request,
        );
        // A filter that matches nothing is as good as a refusal.
        const isEmpty =
          response &&
          /^(List|Claim|Recall)/.test(method.name) &&
          Object.values(response).filter(Array.isArray).flat().length === 0;
        const isForKeys =
          clients === stranger && field === "agentVersionId" && code === Code.PermissionDenied;
        if (code !== Code.NotFound && !isEmpty && !isForKeys)
          leaks.push(`${who}: ${method.name} by ${field}: ${message ?? "answered"}`);
        tried++;
      }
    }
    const cursors = [{ sessionId: theirs.sessionId }];
    for await (const frame of clients.events.watchSessions({ cursors })) {
      expect(frame.events).toEqual([]);
      if (frame.missingSessionIds.length > 0) break;
    }
    await clients.sessions.deleteSession({ sessionId: session.id });
  }
  expect([leaks, tried > 100]).toEqual([[], true]);
  expect(await owner.sessions.listSessions({})).toEqual(before);

  await as("viewer", "acme");
  for (const method of methods.filter(
    ({ input }) =>
      input.field.pageToken && !/Agents|Models|Usage|Tenants|Formations|SignIns/.test(input.name),
  )) {
    const isOperators = permissions[nameOf(method)].needs === "operate";
    const needsSession = /Messages|Events|Grants|Artifact|Checkpoints/.test(method.name);
    const request = {
      pageSize: 1,
      path: "file",
      scheduleId: theirs.scheduleId,
      ...(needsSession && { sessionId: theirs.sessionId }),
    };
    const { nextPageToken: pageToken } = (await attempt(isOperators ? ownerOperator : owner, method, request))
      .response;
    expect(pageToken, `${method.name} has no second page`).not.toBe("");
    const { code } = await attempt(isOperators ? outsideOperator : outsider, method, {
      ...request,
      pageToken,
    });
    expect([Code.InvalidArgument, Code.NotFound], method.name).toContain(code);
    const { response = {} } = await attempt(isOperators ? outsideOperator : outsider, method, request);
    const listed = Object.values(response).filter(Array.isArray).flat();
    expect(
      listed.filter((item) => item.tenant !== "other"),
      method.name,
    ).toEqual([]);
  }
});
