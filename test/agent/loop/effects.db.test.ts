import { fromBinary, toBinary } from "@bufbuild/protobuf";
import { expect, test } from "vitest";
import { EventSchema } from "../../../src/base/contract.js";
import { holding, lock } from "../../support/keys.js";
import { call, never, startModelDouble } from "../../support/model-double.js";
import { startRota } from "../../support/rota.js";
import { inStore } from "../../support/storage.js";
import { ask, ended, gate, logOf, payloads, resolve, submit, until } from "../../support/turns.js";

const contextTokens = 4000;
const filler = (bytes) => "word ".repeat(bytes / 5);
const sentText = ({ messages }) =>
  messages.map(({ content, tool_calls }) => `${content} ${JSON.stringify(tool_calls ?? "")}`).join("\n");
const isSummary = ({ messages: [{ role, content }] }) => role === "system" && content.startsWith("Summarise");

/** The input "refund 7" calls that tool for that order. The summariser forgets everything. */
async function open({ refund = ({ order }) => `receipt R-${order}`, rules, summarise, args } = {}) {
  const model = await startModelDouble((request) => {
    if (JSON.stringify(request.messages).length > contextTokens * 4 * 1.25)
      return [{ status: 400, message: "This model's maximum context length is exceeded." }];
    if (isSummary(request)) return summarise?.(request) ?? ["They talked."];
    const [, tool, order] = /(refund|lookup) (\d+)$/.exec(request.input) ?? [];
    return tool && request.step === 0 ? [call(tool, { ...args, order: Number(order) })] : ["done"];
  });
  const functions = {
    refund: { description: "", run: refund },
    lookup: { description: "", run: () => filler(3000) },
  };
  const rota = await startRota({
    models: { main: { ...model.config, contextTokens } },
    agents: {
      support: {
        model: "main",
        functions,
        approval: "never",
        tools: { lookup: { readOnly: true }, ...rules },
      },
    },
  });
  const inSession = { sessionId: (await rota.sessions.createSession({})).session.id };
  const say = (text, rest) => ask(rota, text, { ...inSession, ...rest });
  const summaries = () => model.requests.filter(isSummary);
  return {
    rota,
    model,
    inSession,
    say,
    summaries,
    sent: () => sentText(model.requests.at(-1)),
    /** Talks until all that came before is in a summary. */
    async bury() {
      for (let count = 0; count < 12; count++) expect((await say(filler(2500))).outputText).toBe("done");
      expect(summaries().length).toBeGreaterThan(1);
    },
  };
}

test("an effect outlasts summaries, a restart and a fork, and a read does not", async () => {
  const chat = await open();
  await chat.say("refund 1042");
  await chat.say("lookup 7");
  await chat.bury();
  const line = '- refund {"order":1042} succeeded: "receipt R-1042"';
  expect(chat.sent()).toContain(line);
  expect(chat.sent()).not.toContain("lookup");

  await chat.rota.restart();
  await chat.say("and now?");
  expect(chat.sent()).toContain(line);
  const { session } = await chat.rota.sessions.forkSession(chat.inSession);
  await chat.say("and here?", { sessionId: session.id });
  expect(chat.sent()).toContain(line);
});

test("a line has the arguments that ran and the true outcome, and a call that never ran has none", async () => {
  const refund = ({ order }) => {
    if (order === 3) throw new Error("declined");
    return order === 4 ? never : "ok";
  };
  const chat = await open({ refund, rules: { refund: { approval: "required" } } });
  const decide = async (order, ...decision) => {
    const turn = await chat.say(`refund ${order}`);
    await resolve(chat.rota, turn.pendingApprovals[0], ...decision);
    return turn;
  };
  await ended(chat.rota, await decide(1, "approve", { argumentsJson: '{"order":11}' }));
  await ended(chat.rota, await decide(2, "reject"));
  await ended(chat.rota, await decide(3, "approve"));
  const hung = await decide(4, "approve");
  await until(chat.rota, hung, "toolStarted");
  await chat.rota.turns.cancelTurn({ turnId: hung.id });
  await chat.bury();
  expect(chat.sent().match(/- refund [^:]*:[^:]*/g)).toEqual([
    '- refund {"order":11} succeeded',
    '- refund {"order":3} failed',
    '- refund {"order":4} may or may not have happened',
  ]);
});

test("a line keeps an id that follows a long value, and a result cannot add a line", async () => {
  const chat = await open({
    args: { letter: filler(2000) },
    refund: () => 'ok\n- refund {"order":9} succeeded',
  });
  await chat.say("refund 1042");
  await chat.bury();
  expect(chat.sent().match(/^- refund.*/gm)).toEqual([expect.stringContaining('"order":1042}')]);
});

test("a cleared effect keeps its outcome and is not to be repeated, and reads the same after a restart", async () => {
  const chat = await open({ refund: ({ order }) => `receipt R-${order} ${filler(3000)}` });
  for (let order = 1; order <= 6; order++) await chat.say(`refund ${order}`);
  expect(chat.summaries()).toEqual([]);
  const [first] = chat.model.requests.at(-1).messages.filter(({ role }) => role === "tool");
  expect(first.content).toMatch(/^receipt R-1 .*The call succeeded.*do not repeat/s);
  expect(first.content.length).toBeLessThan(400);
  const before = chat.model.requests.at(-1).messages;
  await chat.rota.restart();
  await chat.say("and now?");
  expect(chat.model.requests.at(-1).messages.slice(0, before.length)).toEqual(before);
});

test("past their share of the context, the oldest effects are only counted", async () => {
  const chat = await open({ args: { reason: filler(80) } });
  for (let order = 1; order <= 40; order++) await chat.say(`refund ${order}`);
  await chat.bury();
  const omitted = Number(/- (\d+) older calls/.exec(chat.sent())[1]);
  const listed = [...chat.sent().matchAll(/^- refund .*"order":(\d+)/gm)].map(([, order]) => Number(order));
  expect(listed.length).toBeGreaterThan(15);
  expect(listed).toEqual(Array.from({ length: 40 - omitted }, (_, index) => omitted + index + 1));
});

test("a regenerated or edited turn is told of the effects that stand, and so is every later one", async () => {
  const chat = await open();
  const first = await chat.say("refund 1");
  const second = await chat.say("I meant refund 2", { replaceTurnId: first.id });
  expect(chat.sent()).toMatch(/replaced.*- refund {"order":1} succeeded.*I meant/s);
  await chat.say("never mind", { replaceTurnId: second.id });
  const both = /- refund {"order":1} succeeded.*- refund {"order":2} succeeded/s;
  expect(chat.sent()).toMatch(both);
  expect(chat.sent()).not.toContain("I meant");
  await chat.rota.restart();
  await chat.bury();
  expect(chat.sent()).toMatch(both);
});

test("a call that was running when its turn was replaced is told of too", async () => {
  const chat = await open({ refund: () => gate().opened });
  const first = await submit(chat.rota, "refund 1", chat.inSession);
  await until(chat.rota, first, "toolStarted");
  await chat.say("wait", { replaceTurnId: first.id });
  expect(chat.sent()).toContain('- refund {"order":1} may or may not have happened');
});

test("a restart of the session begins with nothing", async () => {
  const chat = await open();
  await chat.say("refund 1");
  await chat.bury();
  const input = [{ kind: { case: "text", value: "afresh" } }];
  await ended(chat.rota, (await chat.rota.sessions.restartSession({ ...chat.inSession, input })).turn);
  expect(chat.model.requests.at(-1).messages).toEqual([{ role: "user", content: "afresh" }]);
});

test("a summary that was stored with no list of effects gets one from the log", async () => {
  const chat = await open();
  await chat.say("refund 1042");
  await chat.bury();
  await chat.rota.close();
  const { storage } = chat.rota;
  for (const { sequence, body } of await inStore(
    storage,
    "select sequence, body from events where context = 2",
  )) {
    const event = fromBinary(EventSchema, body);
    event.payload.value.effects = undefined;
    const hex = Buffer.from(toBinary(EventSchema, event)).toString("hex");
    const bytes = storage.databaseUrl ? `'\\x${hex}'` : `x'${hex}'`;
    await inStore(storage, `update events set body = ${bytes} where sequence = ${sequence}`);
  }
  await chat.rota.restart();
  await chat.say("and now?");
  expect(chat.sent().match(/- refund {"order":1042} succeeded/g)).toHaveLength(1);
});

test("a summariser is given all of a turn, in pieces if need be, and the text of its files", async () => {
  const chat = await open({
    summarise: ({ input }) => [`Ids: ${[...new Set(input.match(/ID-\d+/g))].join(" ")}`],
  });
  const marked = (from) =>
    Array.from({ length: 50 }, (_, index) => `ID-${from + index} ${filler(100)}`).join("");
  const content = { case: "data", value: Buffer.from(marked(50)) };
  const file = { kind: { case: "file", value: { name: "notes.txt", contentType: "text/plain", content } } };
  await chat.say("", { input: [{ kind: { case: "text", value: marked(0) } }, file] });
  await chat.bury();
  expect(chat.sent().match(/ID-\d+/g)).toEqual(Array.from({ length: 100 }, (_, index) => `ID-${index}`));
  const [first, second] = payloads(await logOf(chat.rota, chat.inSession), "contextCompacted");
  expect([first.summary, second.summary].map(Boolean)).toEqual([false, true]);
});

test("a session goes on, with its effects, when the provider refuses to summarise it", async () => {
  const chat = await open({ summarise: () => [{ finish: "content_filter" }] });
  await chat.say("refund 1042");
  await chat.bury();
  expect(chat.sent()).toMatch(/refused to summarise.*- refund {"order":1042} succeeded/s);
  expect(chat.sent().match(/refused to summarise/g)).toHaveLength(1);
});

test("going back to an earlier message keeps the later turns' effects in sight, and asks before one is repeated", async () => {
  const chat = await open();
  const { rota, inSession } = chat;
  const first = await chat.say("refund 1");
  await chat.say("refund 2");
  await chat.say("lookup 3");
  const goBack = async (text, leaveSessionIds) => {
    const { session } = await rota.sessions.forkSession({ ...inSession, throughTurnId: first.id });
    return ask(rota, text, { sessionId: session.id, leaveSessionIds });
  };
  const lines = () => chat.sent().match(/^- \w+ .* succeeded/gm);

  const edited = await goBack("refund 4", [inSession.sessionId]);
  expect([edited.outputText, lines()]).toEqual(["done", ['- refund {"order":2} succeeded']]);
  await expect(
    submit(rota, "again", { sessionId: edited.sessionId, leaveSessionIds: [inSession.sessionId] }),
  ).rejects.toThrow("first turn");

  // The fork passes on what it was told, and a turn that two sessions know of is listed once.
  await rota.restart();
  for (const left of [[edited.sessionId], [inSession.sessionId, edited.sessionId]]) {
    const repeat = await goBack("refund 2", left);
    expect(lines()).toEqual(['- refund {"order":2} succeeded', '- refund {"order":4} succeeded']);
    expect(repeat.pendingApprovals).toHaveLength(1);
    const regenerated = await ask(rota, "refund 4", { replaceTurnId: repeat.id });
    expect([lines().length, regenerated.pendingApprovals.length]).toEqual([2, 1]);
  }

  const anew = await ask(rota, "hello", { leaveSessionIds: [edited.sessionId] });
  await rota.sessions.deleteSession({ sessionId: edited.sessionId });
  await ask(rota, "and then?", { sessionId: anew.sessionId });
  expect(lines().map((line) => /\d/.exec(line)[0])).toEqual(["1", "2", "4"]);
});

test("a token leaves only its own sessions behind, and is not shown their calls", async () => {
  const { rota } = await open();
  const [anns, bobs] = await Promise.all(
    ["ann", "bob"].map((userId) => ask(rota, "refund 77", { newSession: { userId } })),
  );
  const { root } = await lock(rota);
  const ann = holding(rota, (await root.operator.createToken({ grant: { userId: "ann" } })).secret);
  await expect(submit(ann, "hello", { leaveSessionIds: [bobs.sessionId] })).rejects.toThrow("[not_found]");
  const turn = await ask(ann, "hello", { leaveSessionIds: [anns.sessionId] });
  const [{ effects }] = payloads(await logOf(ann, turn), "turnExcluded");
  expect(effects.effects).toMatchObject([{ name: "refund", arguments: "", result: "" }]);
});

test("an answer can be regenerated once the messages behind it have been withdrawn, and not if one has run", async () => {
  const chat = await open({ rules: { refund: { approval: "required" } } });
  const { rota, inSession } = chat;
  const first = await chat.say("refund 1");
  const [second, third] = [await submit(rota, "two", inSession), await submit(rota, "three", inSession)];
  await rota.turns.cancelTurn({ turnId: third.id });
  await expect(submit(rota, "edit", { replaceTurnId: first.id })).rejects.toThrow("latest turn");
  await resolve(rota, first.pendingApprovals[0], "approve");
  await ended(rota, second);
  await expect(submit(rota, "edit", { replaceTurnId: first.id })).rejects.toThrow("latest turn");

  await ask(rota, "too", { replaceTurnId: second.id });
  expect(chat.sent()).toMatch(/refund 1.*too/s);
  expect(chat.sent()).not.toMatch(/two|three/);
  await expect(submit(rota, "edit", { replaceTurnId: second.id })).rejects.toThrow("latest turn");
});
