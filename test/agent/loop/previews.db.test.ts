import { describe, expect, test } from "vitest";
import { ApprovalKind } from "../../../src/base/contract.js";
import { holding, lock } from "../../support/keys.js";
import {
  findingsOf,
  idempotencyArg,
  nextApproval,
  openPayments,
  preview,
  toolKinds,
  verify,
} from "../../support/payments.js";
import { spawnRota } from "../../support/process.js";
import { ended, logOf, outcomesOf, payloads, refusal, resolve } from "../../support/turns.js";

const rule = { idempotencyArg, preview };

describe.each(toolKinds)("a %s tool's preview", (kind) => {
  test("is shown to the approver, and the call runs if the part that matters has not changed", async () => {
    const { rota, service, model, begin } = await openPayments(rule, { kind });
    const turn = await begin();
    const approval = await nextApproval(rota, turn);
    expect(JSON.parse(approval.preview)).toEqual({ order: 7, total: 40, status: "paid", views: 1 });
    expect(JSON.parse(approval.toolCall.argumentsJson)).toEqual({ order: 7, amount: 40 });
    await resolve(rota, approval, "approve");
    expect((await ended(rota, turn)).outputText).toBe("refunded");
    expect(await findingsOf(rota, turn)).toEqual(["PREVIEWED", "UNCHANGED"]);
    expect(service.refunds).toHaveLength(1);
    expect(JSON.stringify(model.requests.at(-1).messages)).not.toContain("paid");
  });

  test("that has changed is asked about again, with both", async () => {
    const { rota, service, begin } = await openPayments(rule, { kind });
    const turn = await begin();
    const first = await nextApproval(rota, turn);
    service.order.total = 4000;
    await resolve(rota, first, "approve", { forSession: true });
    const second = await nextApproval(rota, turn, first);
    expect(second).toMatchObject({
      kind: ApprovalKind.TOOL_CALL,
      reason: expect.stringContaining("has changed since"),
      previousPreview: first.preview,
      preview: expect.stringContaining("4000"),
    });
    expect(service.received).toEqual([]);
    await resolve(rota, second, "approve");
    expect((await ended(rota, turn)).outputText).toBe("refunded");
  });
});

test.each([undefined, "result.nothing"])("with compare: %s, any change counts", async (compare) => {
  const { rota, service, begin } = await openPayments({ ...rule, preview: { ...preview, compare } });
  const turn = await begin();
  const first = await nextApproval(rota, turn);
  await resolve(rota, first, "approve");
  await resolve(rota, await nextApproval(rota, turn, first), "reject");
  expect(await outcomesOf(rota, await ended(rota, turn))).toEqual(["REJECTED"]);
  expect(service.received).toEqual([]);
});

test("a change past the part of a long preview that is shown counts too", async () => {
  const { rota, service, begin } = await openPayments({
    ...rule,
    preview: { ...preview, compare: "result.notes" },
  });
  const notes = (middle) => `${"é".repeat(500_000)}${middle}${"x".repeat(500_000)}`;
  service.order.notes = notes(1);
  const turn = await begin();
  const first = await nextApproval(rota, turn);
  expect(Buffer.byteLength(first.preview)).toBeLessThanOrEqual(64 * 1024);
  service.order.notes = notes(2);
  await resolve(rota, first, "approve");
  expect((await nextApproval(rota, turn, first)).reason).toContain("has changed since");
});

test("a preview that fails says so, and one that fails only after the approval stops the call", async () => {
  const { rota, service, begin } = await openPayments(rule);
  const turn = await begin();
  const first = await nextApproval(rota, turn);
  service.isBroken = true;
  await resolve(rota, first, "approve");
  const second = await nextApproval(rota, turn, first);
  expect(second).toMatchObject({
    preview: "",
    previewError: expect.stringContaining("the ledger is locked"),
    previousPreview: first.preview,
  });
  expect(service.received).toEqual([]);
  await resolve(rota, second, "approve");
  expect((await ended(rota, turn)).outputText).toBe("refunded");
});

test("an edit that points the call at something else is previewed, and asked about though it compares equal", async () => {
  const { rota, service, begin } = await openPayments(rule);
  const turn = await begin();
  const first = await nextApproval(rota, turn);
  await resolve(rota, first, "approve", { argumentsJson: '{"order":9007199254740993}' });
  const second = await nextApproval(rota, turn, first);
  const checks = payloads(await logOf(rota, turn), "checkRequested").map(({ check }) => check.argumentsJson);
  expect(checks).toEqual(['{"order":7}', '{"order":9007199254740993}']);
  await resolve(rota, second, "approve", { argumentsJson: '{"order":9007199254740993,"amount":1}' });
  await ended(rota, turn);
  expect(service.received).toMatchObject([{ amount: 1, key: first.toolCall.id }]);
});

test("a call that needs no approval is not previewed", async () => {
  const { rota, begin } = await openPayments({ ...rule, askWhen: "args.amount > 100" });
  expect(await findingsOf(rota, await ended(rota, await begin("5")))).toEqual([]);
});

test("the approved preview outlasts a kill, and a lost call that did run is not asked about for its own change", async () => {
  const { rota, service, server, begin } = await openPayments(rule, {
    start: spawnRota,
    faults: ["answer lost"],
  });
  const turn = await begin();
  const approval = await nextApproval(rota, turn);
  await rota.crash();
  await resolve(rota, approval, "approve");
  await server.called(3);
  await rota.crash();
  expect((await ended(rota, turn)).outputText).toBe("refunded");
  expect(service.refunds).toHaveLength(1);
});

test("a lost call that seems not to have run is previewed again, and verified again once it is approved", async () => {
  const slow = { ...rule, timeout: "400ms", verify };
  const { rota, service, server, begin } = await openPayments(slow, { faults: ["late"], dedupes: false });
  const turn = await begin();
  const first = await nextApproval(rota, turn);
  await resolve(rota, first, "approve");
  await server.called(3);
  service.order.total = 1;
  const second = await nextApproval(rota, turn, first);
  expect(second).toMatchObject({
    reason: expect.stringMatching(/has changed.*An earlier attempt got no answer/),
    verification: expect.stringContaining("found no effect"),
  });
  const edit = resolve(rota, second, "approve", { argumentsJson: '{"order":8}' });
  expect((await refusal(edit)).message).toContain("cannot be edited");
  service.landLate();
  await resolve(rota, second, "approve");
  await ended(rota, turn);
  expect(await findingsOf(rota, turn)).toEqual([
    "PREVIEWED",
    "UNCHANGED",
    "NOT_HAPPENED",
    "NOT_HAPPENED",
    "CHANGED",
    "HAPPENED",
  ]);
  expect(service.received).toHaveLength(1);
});

test("a call that a person retries is previewed again, after each approval", async () => {
  const slow = { ...rule, retry: "unsafe", timeout: "400ms", verify };
  const { rota, service, begin } = await openPayments(slow, { faults: ["request lost"] });
  const turn = await begin();
  const seen = [];
  for (const decision of ["approve", "retry", "approve", "approve"]) {
    const approval = await nextApproval(rota, turn, ...seen);
    if ([2, 3].includes(seen.push(approval))) service.order.total++;
    await resolve(rota, approval, decision);
  }
  expect((await ended(rota, turn)).outputText).toBe("refunded");
  expect((await findingsOf(rota, turn)).slice(-6)).toEqual(
    ["CHANGED", "CHANGED", "UNCHANGED"].flatMap((each) => ["NOT_HAPPENED", each]),
  );
});

test("a preview that is added while a call waits is shown before the call runs", async () => {
  const { rota, service, begin, configWith } = await openPayments({ idempotencyArg });
  const turn = await begin();
  const first = await nextApproval(rota, turn);
  await rota.restart(configWith(rule));
  await resolve(rota, first, "approve");
  expect((await nextApproval(rota, turn, first)).preview).toContain("paid");
  expect(service.received).toEqual([]);
});

test("only a token that may approve sees a preview, and no token sees it in the check's event", async () => {
  const { rota, begin } = await openPayments(rule);
  const turn = await begin("refund", { userId: "ann" });
  const { id: approvalId } = await nextApproval(rota, turn);
  const root = (await lock(rota)).root;
  const seenBy = async (grant) => {
    const token = holding(
      rota,
      (await root.operator.createToken({ grant: { userId: "ann", ...grant } })).secret,
    );
    const { approval } = await token.approvals.getApproval({ approvalId });
    return [approval.preview.includes("paid"), payloads(await logOf(token, turn), "checkFinished")[0].result];
  };
  expect(await seenBy({})).toEqual([false, ""]);
  expect(await seenBy({ canApprove: true })).toEqual([true, ""]);
});
