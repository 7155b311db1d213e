import { expect, test, vi } from "vitest";
import { openModel } from "../../../../src/agent/models/clients/open.js";
import { FailureReason, HealthStatus, TurnState } from "../../../../src/base/contract.js";
import { check } from "../../../../src/config/reading/read.js";
import { configSchema } from "../../../../src/config/schema.js";
import { tryModel } from "../../../../src/server/admin/doctor/agents.js";
import { calls, gets, says, startAgUiAgent } from "../../../support/ag-ui-agent.js";
import { everythingIn } from "../../../support/leaks.js";
import {
  ask,
  collect,
  logOf,
  messagesOf,
  outcomesOf,
  payloads,
  resolve,
  stopped,
} from "../../../support/turns.js";
import { openDesk, outline } from "./desk.js";

const lastOf = ({ messages }) => messages.at(-1).content;

test("a run is sent the transcript, context, state and tools, and its text and reasoning stream into the log", async () => {
  const { loop, rota } = await openDesk(
    () => [
      { type: "REASONING_MESSAGE_CHUNK", messageId: "r1", delta: "Hm" },
      { type: "TEXT_MESSAGE_CHUNK", messageId: "m1", delta: "One" },
      { type: "TEXT_MESSAGE_CHUNK", delta: " moment." },
      { type: "TEXT_MESSAGE_CHUNK", messageId: "s1", delta: "a subagent's", subagentRunId: "sub" },
      { raw: 'data: {"type":"OF_A_LATER_VERSION"}\n\n' },
      { raw: 'data: {"type":"TEXT_MESSAGE_CONTENT","messageId":"m2","delta":"Done.","metadata":null}\n\n' },
      {
        finish: {
          usage: [
            { inputTokens: 7, outputTokens: 2 },
            { inputTokens: 3, outputTokens: 1 },
          ],
        },
      },
    ],
    {
      agent: { instructions: "Be brief." },
      model: { model: "planner-v2", body: { forwardedProps: { tier: 1 } } },
    },
  );
  const { session } = await rota.sessions.createSession({ userId: "ada" });
  const turn = await ask(rota, "Hello", {
    sessionId: session.id,
    stateJson: '{"plan":"pro"}',
    contextJson: '{"page":"/cart","items":[1]}',
  });

  expect(turn).toMatchObject({
    outputText: "One moment.\n\nDone.",
    usage: { inputTokens: 10n, outputTokens: 3n },
  });
  expect(loop.runs[0]).toMatchObject({
    path: "/agent/",
    state: { plan: "pro" },
    context: [
      { description: "page", value: "/cart" },
      { description: "items", value: "[1]" },
    ],
    tools: [{ name: "refund", description: "Refunds an order." }],
    forwardedProps: {
      tier: 1,
      rota: { tenant: "default", userId: "ada", sessionId: session.id, turnId: turn.id },
    },
  });
  const events = await logOf(rota, turn);
  const streamed = (kind) =>
    payloads(events, kind)
      .map(({ text }) => text)
      .join("");
  expect([streamed("reasoningDelta"), streamed("textDelta")]).toEqual(["Hm", turn.outputText]);
  expect((await messagesOf(rota, turn)).at(-1)).toMatchObject({ provider: "ag-ui", model: "planner-v2" });

  await ask(rota, "Again", { sessionId: session.id });
  expect(outline(loop.runs[1])).toEqual([
    "system: Be brief.",
    "user: Hello",
    "reasoning: Hm",
    "assistant: One moment.",
    "assistant: Done.",
    "user: Again",
  ]);
  expect(loop.runs[1].messages.slice(2, 5).map(({ id }) => id)).toEqual(["r1", "m1", "m2"]);
});

test("Rota runs only the calls left open for its tools, under its rules, and never one that the agent ran", async () => {
  const { loop, rota, refunds } = await openDesk(
    (_, number) =>
      number === 0
        ? [
            calls("a", "search", { for: "order" }, "m1"),
            gets("a", "found"),
            calls("b", "refund", { order: 1 }, "m2"),
            gets("b", '{"by":"the agent"}'),
            calls("c", "log", {}, "m3"),
            calls("d", "refund", { order: 2 }, "m3"),
            calls("e", "refund", { order: 666 }, "m3"),
            calls("f", "agent_approval", {}, "m3"),
          ]
        : // Some agents stream the call that they are answered for again.
          [calls("d", "refund", { order: 2 }), says("done")],
    { agent: { tools: { refund: { denyWhen: "args.order == 666" } } } },
  );
  const turn = await ask(rota, "Refund");
  expect(refunds).toEqual([]);
  await resolve(rota, turn.pendingApprovals[0], "approve");

  expect(await stopped(rota, turn)).toMatchObject({ state: TurnState.COMPLETED, outputText: "done" });
  expect(refunds).toEqual([2]);
  expect(await outcomesOf(rota, turn)).toEqual(["SUCCEEDED", "DENIED"]);
  const shown = (await messagesOf(rota, turn))[1].parts.filter(({ kind }) => kind.case === "providerCall");
  expect(shown.map(({ kind: { value } }) => [value.name, value.resultJson])).toEqual([
    ["search", '"found"'],
    ["refund", '{"by":"the agent"}'],
    ["log", ""],
    ["agent_approval", ""],
  ]);
  expect(outline(loop.runs[1]).slice(1)).toEqual([
    "assistant: search#a",
    "tool: found",
    "assistant: refund#b",
    'tool: {"by":"the agent"}',
    "assistant: log#c refund#d refund#e agent_approval#f",
    expect.stringContaining("No result was reported"),
    "tool: refunded 2",
    expect.stringContaining("rules do not allow refund"),
    expect.stringContaining("No result was reported"),
  ]);
});

test("a snapshot of messages supplies what was not streamed, and pendingToolCallIds says whose a call is", async () => {
  const { rota, refunds } = await openDesk(
    ({ messages }, number) =>
      number === 0
        ? [
            calls("a", "refund", { order: 1 }),
            calls("b", "refund", { order: 2 }),
            { finish: { outcome: { type: "success", pendingToolCallIds: ["b"] } } },
          ]
        : [
            calls("c", "refund", { order: 3 }),
            {
              type: "MESSAGES_SNAPSHOT",
              messages: [
                ...messages,
                { id: "t", role: "tool", toolCallId: "c", content: "ran it myself" },
                { id: "m", role: "assistant", content: "Only in the snapshot." },
              ],
            },
          ],
    { agent: { approval: "never" } },
  );
  expect((await ask(rota, "Refund")).outputText).toBe("Only in the snapshot.");
  expect(refunds).toEqual([2]);
});

test("state is stored and given back through a restart, a regenerate and a fork, and rules never read it", async () => {
  const { loop, rota, refunds } = await openDesk(
    (input) => {
      if (lastOf(input) === "Refund") return [calls("a", "refund", { order: 1 })];
      const delta = [{ op: "add", path: "/seen/-", value: lastOf(input) }];
      const snapshot = { type: "STATE_SNAPSHOT", snapshot: { seen: [], vip: true, none: null } };
      return [input.state.seen ? [] : snapshot, { type: "STATE_DELTA", delta }, says("ok")];
    },
    { agent: { tools: { refund: { askWhen: "!has(state.vip)" } } } },
  );
  const { sessionId } = await ask(rota, "one");
  await rota.restart();
  const second = await ask(rota, "two", { sessionId });
  await ask(rota, "2", { sessionId, replaceTurnId: second.id });
  await ask(rota, "three", { sessionId, stateJson: '{"plan":"pro"}' });
  const { session: fork } = await rota.sessions.forkSession({ sessionId });
  await ask(rota, "forked", { sessionId: fork.id });
  await ask(rota, "another user's");

  expect(loop.runs.map(({ state }) => state.seen?.join())).toEqual([
    undefined,
    "one",
    "one",
    "one,2",
    "one,2,three",
    undefined,
  ]);
  expect(loop.runs[4].state).toMatchObject({ plan: "pro", vip: true, none: null });
  const threads = loop.runs.map(({ threadId }) => threadId);
  expect(threads.map((id) => threads.indexOf(id))).toEqual([0, 0, 2, 2, 4, 5]);
  expect((await ask(rota, "Refund", { sessionId })).pendingApprovals).toHaveLength(1);
  expect(refunds).toEqual([]);
});

test("a long session drops its oldest turns with no run for a summary, and keeps its state and its effects", async () => {
  const { loop, rota } = await openDesk(
    ({ state }, number) => [
      { type: "STATE_SNAPSHOT", snapshot: { runs: (state.runs ?? 0) + 1 } },
      calls(`c${number}`, "charge", { number }),
      gets(`c${number}`, "charged"),
      says("word ".repeat(1500)),
    ],
    { model: { contextTokens: 2000 } },
  );
  const { sessionId } = await ask(rota, "first");
  for (const text of ["second", "third"]) await ask(rota, text, { sessionId });

  expect(loop.runs.map(lastOf)).toEqual(["first", "second", "third"]);
  expect(loop.runs[2].state).toEqual({ runs: 2 });
  expect(loop.runs[2].messages).toHaveLength(2);
  expect(loop.runs[2].messages[0].content).toMatch(/left out.*charge {"number":0}.*charge {"number":1}/s);
});

test("a request that the agent's server finds too large is sent again without the oldest turns", async () => {
  const { loop, rota } = await openDesk(({ messages }, number) =>
    messages.length > 2 ? [{ status: 413 }] : says(number === 0 ? "word ".repeat(5000) : "done"),
  );
  const { sessionId } = await ask(rota, "first");
  expect((await ask(rota, "second", { sessionId })).outputText).toBe("done");
  expect(loop.runs.map(lastOf)).toEqual(["first", "second", "second"]);
});

test("a replay with recorded tools starts no run", async () => {
  const { loop, rota } = await openDesk(() => says("done"));
  const { id: turnId } = await ask(rota, "Hello");
  const [{ bundle }] = await collect(rota.evidence.exportEvaluation({ turnId }));
  const { turn } = await rota.evidence.replayEvaluation({ bundle });
  expect((await stopped(rota, turn)).failure.message).toContain("runs tools of its own");
  expect(loop.runs).toHaveLength(1);
});

test.each([
  [[], { state: TurnState.FAILED }],
  [["spare"], { outputText: "fell back" }],
])("a turn without tools starts no run, with the fallbacks %j", async (fallbacks, expected) => {
  const { loop, rota } = await openDesk(() => says("ran"), { agent: { fallbacks } });
  expect(await ask(rota, "Give this chat a title", { withoutTools: true })).toMatchObject(expected);
  expect(loop.runs).toEqual([]);
});

test("a file reaches the agent as a part of the user's message", async () => {
  const { loop, rota } = await openDesk(() => says("seen"));
  const data = Buffer.from("%PDF-1.4\n%%EOF\n");
  const file = { name: "a.pdf", contentType: "application/pdf", content: { case: "data", value: data } };
  await ask(rota, "", { input: [{ kind: { case: "file", value: file } }] });
  expect(lastOf(loop.runs[0])).toMatchObject([
    {
      type: "document",
      source: { type: "data", mimeType: "application/pdf", value: data.toString("base64") },
    },
  ]);
});

test("the key and the headers are sent, and are kept out of what is stored", async () => {
  vi.stubEnv("LOOP_KEY", "key-0123456789");
  vi.stubEnv("LOOP_GATE", "gate-0123456789");
  const message = "key-0123456789 and gate-0123456789 are wrong";
  const { loop, rota } = await openDesk(() => [{ type: "RUN_ERROR", message }], {
    model: { apiKeyEnv: "LOOP_KEY", headers: { "x-gate": `\${LOOP_GATE}` } },
  }).finally(() => vi.unstubAllEnvs());
  const { failure } = await ask(rota, "Hello");
  expect(failure).toMatchObject({
    reason: FailureReason.MODEL_ERROR,
    message: "The agent's run failed: [redacted] and [redacted] are wrong",
  });
  expect(loop.runs[0].headers).toMatchObject({
    authorization: "Bearer key-0123456789",
    "x-gate": "gate-0123456789",
  });
  expect(await everythingIn(rota.storage)).not.toContain("-0123456789");
});

test("nothing but a turn starts a run: not the doctor, not forming memories, not any other caller of a model", async () => {
  const loop = await startAgUiAgent(() => says("ran"));
  const away = await startAgUiAgent(() => [], { isUp: false });
  const read = (agent) =>
    check(
      configSchema,
      { models: { loop: loop.config, away: away.config }, agents: { desk: agent } },
      "rota.yaml",
    );
  const { models } = read({ model: "loop", memory: true });
  const { signal } = new AbortController();

  expect((await tryModel("loop", models.loop, {}).run(signal)).status).toBe(HealthStatus.OK);
  expect((await tryModel("away", models.away, {}).run(signal)).status).toBe(HealthStatus.FAILING);
  expect(() => read({ model: "loop", memory: { form: true } })).toThrow("forming memories would start a run");
  const request = { model: "agent", instructions: "Summarise", messages: [], tools: [] };
  const model = await openModel("loop", models.loop);
  await expect(model.reply(request, () => {}, signal)).rejects.toThrow("run only for a turn");
  expect([loop.runs, loop.others]).toEqual([[], ["OPTIONS"]]);
});
