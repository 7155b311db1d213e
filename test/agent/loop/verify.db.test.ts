import { describe, expect, test, vi } from "vitest";
import { ApprovalKind, TurnState } from "../../../src/base/contract.js";
import { call } from "../../support/model-double.js";
import {
  findingsOf,
  idempotencyArg,
  nextApproval,
  openPayments,
  toolKinds,
  verify,
} from "../../support/payments.js";
import { spawnRota } from "../../support/process.js";
import { current, ended, kinds, logOf, outcomesOf, payloads, resolve, until } from "../../support/turns.js";

const unasked = { approval: "never", timeout: "400ms" };
const safe = { ...unasked, idempotencyArg, verify };
const foundNothing = (events) => kinds(events).filter((kind) => kind === "checkRequested").length === 2;

describe.each(toolKinds)("a %s tool", (kind) => {
  // A worker's lease replaces the rule's timeout, which then only has to outlast the claim.
  const rule = kind === "caller" ? { ...safe, timeout: "20s" } : safe;

  test("gets the call's id as its key, which the model neither sees nor chooses", async () => {
    const script = ({ step }) => (step === 0 ? [call("pay__refund", { order: 7, key: "mine" })] : ["done"]);
    const { rota, service, model, begin } = await openPayments(rule, { kind, script });
    const turn = await ended(rota, await begin());
    const [{ toolCall }] = payloads(await logOf(rota, turn), "toolStarted");
    expect(service.received).toEqual([{ order: 7, key: toolCall.id }]);
    expect(
      JSON.stringify(
        model.requests[0].body.tools.find((tool) => JSON.stringify(tool).includes("pay__refund")),
      ),
    ).not.toContain("key");
    expect(service.checks).toEqual([]);
  });

  test("whose answer is lost is found to have run, and is not sent again", async () => {
    const { rota, service, model, begin } = await openPayments(rule, {
      kind,
      faults: ["answer lost"],
      dedupes: false,
    });
    const turn = await ended(rota, await begin());
    expect(turn.outputText).toMatch(/answer was lost.*pay__find.*\n\{"found":true\}/);
    expect(await outcomesOf(rota, turn)).toEqual(["SUCCEEDED"]);
    expect(service.received).toHaveLength(1);
    expect(model.requests.map(({ results }) => results.length)).toEqual([0, 1]);
  });

  test("whose request is lost is sent again with the same key, after a second check", async () => {
    const { rota, service, begin } = await openPayments(rule, { kind, faults: ["request lost"] });
    const turn = await ended(rota, await begin());
    expect(turn.outputText).toBe("refunded");
    expect(await findingsOf(rota, turn)).toEqual(["NOT_HAPPENED", "NOT_HAPPENED"]);
    expect(service.received).toEqual([service.refunds[0], service.refunds[0]]);
    expect(service.refunds).toHaveLength(1);
  });
});

test("a write that lands within `after` is found, and the turn waits for that with no slot and through a restart", async () => {
  const rule = { ...safe, verify: { ...verify, after: "2s" } };
  const { rota, service, begin } = await openPayments(rule, { faults: ["late"], dedupes: false });
  const turn = await begin();
  await until(rota, turn, foundNothing);
  service.landLate();
  expect((await current(rota, turn)).state).toBe(TurnState.QUEUED);
  await rota.restart();
  await ended(rota, turn);
  expect(await findingsOf(rota, turn)).toEqual(["NOT_HAPPENED", "HAPPENED"]);
  expect(service.received).toHaveLength(1);
});

test("with no key, a call that left no trace goes to a person, who sees that; retry: safe sends it again", async () => {
  const script = ({ step }) => (step === 0 ? [call("pay__refund", { order: 7, key: "k" })] : ["done"]);
  const rule = { ...unasked, verify: { ...verify, args: "{'key': args.key}" } };
  const { rota, service, begin, configWith } = await openPayments(rule, {
    script,
    faults: ["request lost", "request lost"],
  });
  const approval = await nextApproval(rota, await begin());
  expect(approval).toMatchObject({
    kind: ApprovalKind.UNKNOWN_OUTCOME,
    reason: expect.stringContaining("no answer within 400ms"),
    verification: expect.stringMatching(/found no effect.*\n\{"found":false\}/),
  });
  expect(service.received).toHaveLength(1);

  await rota.restart(configWith({ ...rule, retry: "safe" }));
  expect((await ended(rota, await begin())).outputText).toBe("done");
  expect(service.received).toHaveLength(3);
});

test.each([
  ["answers with an error", {}, "the ledger is locked"],
  ["cannot be read", { happenedWhen: "result.exists" }, "result.exists could not be evaluated"],
  ["has arguments that cannot be worked out", { args: "{'key': args.nothing}" }, "could not be evaluated"],
  ["has arguments that do not fit", { args: "{'id': callId}" }, "must have required property 'key'"],
  ["names no tool", { tool: "pay__fnd" }, 'there is no tool "pay__fnd"'],
])("if the check %s, a person is asked and nothing is sent again", async (name, change, why) => {
  const { rota, service, begin } = await openPayments(
    { ...safe, verify: { ...verify, ...change } },
    { faults: ["answer lost"] },
  );
  service.isBroken = name.includes("error");
  const approval = await nextApproval(rota, await begin());
  expect(JSON.parse(approval.toolCall.argumentsJson)).toEqual(service.received[0]);
  expect(approval.verification).toContain("could not say");
  expect(approval.verification).toContain(why);
  expect(service.received).toHaveLength(1);
});

test.each([
  [{ "pay__f*": { approval: "deny" } }, "rules do not allow pay__find"],
  [{ pay__find: { denyWhen: "true" } }, "rules do not allow pay__find when true"],
  [{ pay__find: { askWhen: "true" } }, "require approval for pay__find when true"],
])("a check is not a way round the rule %j", async (rules, why) => {
  const { rota, service, begin } = await openPayments(safe, { rules, faults: ["answer lost"] });
  expect((await nextApproval(rota, await begin())).verification).toContain(why);
  expect(service.checks).toEqual([]);
});

test("a check reads the key that was sent, and never one that the model wrote", async () => {
  const script = ({ step, results }) =>
    step === 0 ? [call("pay__refund", { order: 7, key: "old" })] : results;
  const rule = { ...safe, verify: { ...verify, args: "{'key': args.key}" } };
  const { rota, service, begin } = await openPayments(rule, { script, faults: ["request lost"] });
  service.refunds.push({ key: "old" });
  expect((await ended(rota, await begin())).outputText).toBe("refunded");
  expect(service.checks).toEqual([service.received[0].key, service.received[0].key]);
});

test("a repeat that its server's outage has held up is judged again before it goes out", async () => {
  const rule = { approval: "never", idempotencyArg };
  const { rota, service, server, begin, configWith } = await openPayments(rule, { faults: ["request lost"] });
  const turn = await begin();
  await server.called(1);
  await server.stop();
  await until(rota, turn, "turnRequeued");
  await rota.close();
  await server.start();
  await rota.restart(configWith({ ...rule, retry: "unsafe" }));
  expect((await nextApproval(rota, turn)).kind).toBe(ApprovalKind.UNKNOWN_OUTCOME);
  expect(service.received).toHaveLength(1);
});

test("an agent that is told of unknown outcomes is told what the check found", async () => {
  const agent = { onUnknownOutcome: "tell" };
  const { rota, begin } = await openPayments(
    { ...safe, retry: "unsafe" },
    { agent, faults: ["request lost"] },
  );
  expect((await ended(rota, await begin())).outputText).toMatch(/outcome is unknown.*found no effect/s);
});

test("a key alone has a lost call sent again, and a call that never answers is not sent for ever", async () => {
  const faults = ["answer lost", undefined, ...Array(20).fill("request lost")];
  const rule = { ...unasked, timeout: "150ms", idempotencyArg };
  const { rota, service, begin, configWith } = await openPayments(rule, { faults, kind: "function" });
  expect((await ended(rota, await begin())).outputText).toBe("refunded");
  expect(service.refunds).toHaveLength(1);
  await rota.restart(configWith({ ...rule, verify }));
  expect((await nextApproval(rota, await begin())).kind).toBe(ApprovalKind.UNKNOWN_OUTCOME);
  expect(service.received).toHaveLength(2 + 8);
});

test("a key that the tool's schema does not list is not relied on", async () => {
  const script = ({ step }) => (step === 0 ? [call("pay__refund", { order: 7, key: "k" })] : ["done"]);
  const { rota, service, begin } = await openPayments(
    { ...unasked, idempotencyArg: "kye" },
    { script, faults: ["answer lost"] },
  );
  expect((await nextApproval(rota, await begin())).kind).toBe(ApprovalKind.UNKNOWN_OUTCOME);
  expect(service.received).toEqual([{ order: 7, key: "k" }]);
});

test("a key is not relied on once its server may have forgotten it", async ({ onTestFinished }) => {
  const rule = { ...safe, verify: { ...verify, after: "3s" } };
  const { rota, service, begin } = await openPayments(rule, { faults: ["request lost"] });
  const turn = await begin();
  await until(rota, turn, foundNothing);
  const now = Date.now.bind(Date);
  onTestFinished(() => vi.restoreAllMocks());
  vi.spyOn(Date, "now").mockImplementation(() => now() + 23.1 * 3_600_000);
  await rota.restart();
  expect((await nextApproval(rota, turn)).kind).toBe(ApprovalKind.UNKNOWN_OUTCOME);
  expect(service.received).toHaveLength(1);
});

test("cancelling during a check leaves the outcome unknown, and the session usable", async () => {
  const { rota, begin } = await openPayments(
    { ...safe, verify: { ...verify, after: "1h" } },
    { faults: ["request lost"] },
  );
  const turn = await begin();
  await until(rota, turn, foundNothing);
  await rota.turns.cancelTurn({ turnId: turn.id });
  expect(await findingsOf(rota, await ended(rota, turn))).toEqual(["NOT_HAPPENED", "FAILED"]);
  await ended(rota, await begin("again", { sessionId: turn.sessionId }));
  expect(await outcomesOf(rota, turn)).toEqual(["UNKNOWN", "SUCCEEDED"]);
});

test("a regenerated turn's call has another key, so it is asked about", async () => {
  const { rota, service, begin } = await openPayments(safe);
  const first = await ended(rota, await begin());
  const second = await begin("", { sessionId: first.sessionId, input: [], replaceTurnId: first.id });
  expect((await nextApproval(rota, second)).reason).toContain("has already made this call");
  expect(service.received).toHaveLength(1);
});

test("after a kill and an outage of the tool's server, the outcome settles itself", async () => {
  const rule = { ...safe, timeout: "1m" };
  const { rota, service, server, begin } = await openPayments(rule, {
    start: spawnRota,
    faults: ["answer lost"],
    dedupes: false,
  });
  const turn = await begin();
  await server.called(1);
  await rota.kill();
  await server.stop();
  await rota.start();
  await until(rota, turn, "turnRequeued");
  await server.start();
  expect((await ended(rota, turn)).outputText).toContain("had its effect");
  expect(service.refunds).toHaveLength(1);
});

test("a key that the first attempt did not carry does not make a second safe", async () => {
  const script = ({ step }) => (step === 0 ? [call("pay__refund", { order: 7, key: "k" })] : ["done"]);
  const rule = { approval: "never" };
  const { rota, service, server, begin, configWith } = await openPayments(rule, {
    script,
    start: spawnRota,
    faults: ["answer lost"],
  });
  const turn = await begin();
  await server.called(1);
  await rota.crash(configWith({ ...rule, idempotencyArg }));
  const approval = await nextApproval(rota, turn);
  await resolve(rota, approval, "answer", { text: "it did" });
  await ended(rota, turn);
  expect(service.received).toHaveLength(1);
});

test("a person's retry is checked once more, so a write that landed after they were asked is not repeated", async () => {
  const { rota, service, begin } = await openPayments(
    { ...safe, retry: "unsafe" },
    { faults: ["late"], dedupes: false },
  );
  const turn = await begin();
  const approval = await nextApproval(rota, turn);
  service.landLate();
  await resolve(rota, approval, "retry");
  await ended(rota, turn);
  expect(await findingsOf(rota, turn)).toEqual(["NOT_HAPPENED", "NOT_HAPPENED", "HAPPENED"]);
  expect(service.refunds).toHaveLength(1);
});

test("a tool whose server says that it has effects is no check, unless its rule says that it only reads", async () => {
  const rule = { ...unasked, idempotencyArg, verify, retry: "unsafe" };
  const { rota, service, server, begin, configWith } = await openPayments(rule, {
    faults: ["answer lost", "answer lost"],
  });
  server.setTools({
    ...service.tools,
    find: { ...service.tools.find, annotations: { destructiveHint: true } },
  });
  await rota.restart();
  expect((await nextApproval(rota, await begin())).verification).toMatch(/could not say/);
  expect(service.checks).toEqual([]);
  const config = configWith();
  config.agents.desk.tools.pay__find = { readOnly: true };
  await rota.restart(config);
  expect(await outcomesOf(rota, await ended(rota, await begin()))).toEqual(["SUCCEEDED"]);
});
