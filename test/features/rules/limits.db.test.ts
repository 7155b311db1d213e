import { timestampFromMs } from "@bufbuild/protobuf/wkt";
import { expect, onTestFinished, test, vi } from "vitest";
import { ruleTestLimits } from "../../../src/base/limits.js";
import { PastTools } from "../../../src/features/rules/past-tools.js";
import { actingFor } from "../../support/keys.js";
import { inStore } from "../../support/storage.js";
import { gate, refusal } from "../../support/turns.js";
import { act, changes, openDesk, refund, refunds, tryRules } from "./desk.js";

const never = refunds({ approval: "never" });

test("a bad request is refused, and the message names the key", async () => {
  const { rota } = await openDesk({ support: {}, worker: {}, theirs: { tenants: ["other"] } });
  const why = async (draft, rest) => {
    const { reason, message } = await refusal(tryRules(rota, draft, rest));
    return `${reason} ${message}`;
  };
  expect(await why({ tool: {} })).toMatch(/^INVALID_REQUEST definition_json: tool: unknown key/);
  expect(await why(refunds({ approval: "no" }))).toMatch(
    /tools.shop__refund.approval: expected one of never/,
  );
  expect(await why(refunds({ askWhen: "arg.order" }))).toMatch(
    /tools.shop__refund.askWhen: .*no variable arg/,
  );
  expect(await why([])).toMatch(/^INVALID_REQUEST definition_json must be a JSON object/);
  expect(await why({}, { definitionJson: "" })).toMatch(/definition_json is required/);
  expect(await why({}, { definitionJson: "{" })).toMatch(/definition_json must be valid JSON/);
  expect(await why({}, { otherDefinitionsJson: { worker: '{"approval":1}' } })).toMatch(
    /other_definitions_json\["worker"\]: approval/,
  );
  expect(await why({}, { otherDefinitionsJson: { support: "{}" } })).toMatch(/must not name/);
  expect(await why({}, { agentId: "" })).toMatch(/agent_id is required/);
  expect(await why({}, { agentId: "theirs" })).toMatch(/^AGENT_NOT_FOUND/);
  expect(await why({}, { maxExamples: 101 })).toMatch(/max_examples must be between/);
  const time = timestampFromMs(5);
  expect(await why({}, { startTime: time, endTime: time })).toMatch(/end_time must be after/);
  expect(await why({ instructions: "x".repeat(ruleTestLimits.draftBytes) })).toMatch(/^LIMIT_EXCEEDED/);
});

test("a condition or a glob that would never end is stopped, and the node goes on", async () => {
  const { rota } = await openDesk({ support: never });
  await act(rota, [refund(1)]);
  const list = `[${Array.from({ length: 100 }, (_, n) => n)}]`;
  const askWhen = [..."abcdef"].reduce((inner, name) => `${list}.all(${name}, ${inner})`, "true");
  expect(await changes(rota, refunds({ askWhen }))).toEqual({ MORE_APPROVALS: 1 });
  const glob = (pattern) => ({ tools: { [pattern]: { approval: "never" } } });
  expect((await refusal(tryRules(rota, glob(`${"{,}".repeat(60)}!`)))).message).toMatch(
    /few groups of choices/,
  );
  expect(await changes(rota, glob("{shop,crm}__{refund,lookup,find}*"))).toEqual({});
  expect(await changes(rota, refunds({ askWhen: "args.order == 1" }))).toEqual({ MORE_APPROVALS: 1 });
  await act(
    rota,
    Array.from({ length: ruleTestLimits.slowCalls }, (_, order) => refund(order)),
  );
  expect(await refusal(tryRules(rota, refunds({ askWhen })))).toMatchObject({ reason: "LIMIT_EXCEEDED" });
});

test("only a few tests run at once, and one whose client has gone stops and makes room", async () => {
  const { rota } = await openDesk({ support: never });
  const tenants = ["a", "b", "c"].map((name) => actingFor(rota, name));
  for (const each of tenants) await act(each, [refund(1), refund(2)]);
  const [a, b, c] = tenants;
  // Each test is held at its first call.
  const held = gate();
  const { toolOf } = PastTools.prototype;
  const spy = vi.spyOn(PastTools.prototype, "toolOf").mockImplementation(async function (call) {
    await held.opened;
    return toolOf.call(this, call);
  });
  onTestFinished(() => spy.mockRestore());
  const leave = new AbortController();
  const left = a.agents.testRules({ agentId: "support", definitionJson: "{}" }, { signal: leave.signal });
  await vi.waitFor(() => expect(spy).toHaveBeenCalledTimes(1));
  const running = [changes(a, {})];
  await vi.waitFor(() => expect(spy).toHaveBeenCalledTimes(2));
  expect(await refusal(tryRules(a, {}))).toMatchObject({
    reason: "TOO_MANY_STREAMS",
    metadata: { limit: "2" },
  });
  running.push(changes(b, {}), changes(b, {}));
  await vi.waitFor(() => expect(spy).toHaveBeenCalledTimes(4));
  expect(await refusal(tryRules(c, {}))).toMatchObject({
    reason: "TOO_MANY_STREAMS",
    metadata: { limit: "4" },
  });

  leave.abort();
  await left.catch(() => {});
  await vi.waitFor(() => expect(spy.mock.contexts[0].signal.aborted).toBe(true));
  held.open();
  expect(await Promise.all(running)).toEqual(Array(3).fill({ MORE_APPROVALS: 2 }));
  expect(await Promise.all([changes(a, {}), changes(a, {})])).toEqual(Array(2).fill({ MORE_APPROVALS: 2 }));
  expect(spy).toHaveBeenCalledTimes(1 + 5 * 2);
});

test("a test that runs out of time is refused, and gives no part of a report", async () => {
  const { rota } = await openDesk({ support: never });
  await act(rota, [refund(1)]);
  const { runMs } = ruleTestLimits;
  onTestFinished(() => void Object.assign(ruleTestLimits, { runMs }));
  Object.assign(ruleTestLimits, { runMs: 0 });
  expect((await refusal(tryRules(rota, {}))).message).toMatch(/Test a shorter time range/);
});

test("a damaged log is named, and the others are tested", async () => {
  const { rota } = await openDesk({ support: never });
  await act(rota, [refund(1)]);
  const { sessionId } = await act(rota, [refund(2)]);
  await act(rota, [refund(3)]);
  const hex = sessionId.replaceAll("-", "");
  const id = rota.storage.databaseUrl ? `'\\x${hex}'` : `x'${hex}'`;
  await inStore(
    rota.storage,
    `update events set body = substr(body, 1, 9) where session_id = ${id} and context = 1`,
  );
  expect(await tryRules(rota, {})).toMatchObject({ callCount: 2, damagedSessionIds: [sessionId] });
});
