import { expect, test } from "vitest";
import { MatchField, Role, SessionOrder } from "../../../src/base/contract.js";
import { limits } from "../../../src/base/limits.js";
import { holding, lock } from "../../support/keys.js";
import { ask, ended, messagesOf, refusal } from "../../support/turns.js";
import { idsOf, imported, indexed, listed, openDesk } from "./desk.js";

/** A text, a query that finds only it, and the words that its snippet marks. */
const languages = [
  ["We refunded both boxes yesterday", "refunding the box", ["refunded", "boxes"]],
  ["Un café à la crème brûlée", "CREME brulee", ["crème", "brûlée"]],
  ["Das Cafe\u0301 in der Straße", "strasse café", ["Cafe\u0301", "Straße"]],
  ["Søren in Łódź, đơn hàng, œuvre", "soren lodz don oeuvre", ["Søren", "Łódź", "đơn", "œuvre"]],
  ["Die Rechnungen fehlen", "Rechnung", ["Rechnungen"]],
  ["Necesito las facturas", "factura", ["facturas"]],
  ["Где моя посылка?", "посылку", ["посылка"]],
  ["Η παραγγελία άργησε", "παραγγελιες", ["παραγγελία"]],
  ["أين الفاتورة", "فاتورة", ["الفاتورة"]],
  ["איפה החשבונית", "חשבונית", ["החשבונית"]],
  ["मेरा ऑर्डर कहाँ है", "ऑर्डर", ["ऑर्डर"]],
  ["我想申请退款，谢谢", "退款", ["退款"]],
  ["昨日キャンセルしました", "キャンセル", ["キャンセル"]],
  ["배송비를 알려주세요", "배송비", ["배송비"]],
  ["ขอคืนเงินค่าสินค้า", "คืนเงิน", ["คืนเงิน"]],
  ["Ask IT about it 🎉", "IT 🎉", ["IT", "it", "🎉"]],
  ["Please transfer it", "transfer", ["transfer"]],
  ["Please translate it", "translate", ["translate"]],
];

test("words are found in any language, with a snippet that marks them", async () => {
  const rota = await openDesk();
  const ids = [];
  for (const [text] of languages) ids.push(await imported(rota, [text]));
  await indexed(rota);
  for (const [index, [snippet, query, words]] of languages.entries())
    expect(await listed(rota, { query }), query).toMatchObject([
      { id: ids[index], match: { snippet, words } },
    ]);
});

test("titles, ids, turns, imports and forks are searched, and a query is only text", async () => {
  const rota = await openDesk();
  const newSession = { agentId: "front", title: "Broken lid", externalId: "ticket-a/77", userId: "dXNlcjE=" };
  const turn = await ask(rota, "think about my order", { newSession });
  const { sessionId: id } = turn;
  const other = await imported(rota, ["a NEAR miss", "100% or_not"], {
    externalId: "ticket-b/77",
    userId: "***",
  });
  // Whole ids need no index.
  for (const [query, field] of [
    [id.toUpperCase(), MatchField.ID],
    [id.slice(0, 30), MatchField.ID],
    ["ticket-a/77", MatchField.EXTERNAL_ID],
    [" dXNlcjE= ", MatchField.USER_ID],
  ])
    expect(await listed(rota, { query })).toMatchObject([{ id, match: { field } }]);
  const filler = "lorem ipsum ".repeat(limits.passageCharacters / 4);
  const long = await imported(rota, [`${filler}needle in hay ${filler}`]);
  await indexed(rota);

  const [, answer] = await messagesOf(rota, turn);
  const said = {
    field: MatchField.MESSAGE,
    role: Role.ASSISTANT,
    messageId: answer.id,
    turnId: answer.turnId,
    words: ["kettle", "ships"],
  };
  expect(await listed(rota, { query: "shipped kettles" })).toMatchObject([{ id, match: said }]);
  expect(await listed(rota, { query: "lid" })).toMatchObject([
    { match: { field: MatchField.TITLE, snippet: "Broken lid" } },
  ]);
  expect(await idsOf(rota, "ticket")).toEqual([other, id]);
  expect(await idsOf(rota, "ticket-a/77")).toEqual([id]);
  expect(await idsOf(rota, "kettle teapot")).toEqual([]);
  const [found] = await listed(rota, { query: "needle hay" });
  expect(found.id).toBe(long);
  expect(found.match.snippet).toMatch(/^…[a-z ]+ needle in hay [a-z ]+m…$/);
  expect(found.match.snippet.length).toBeLessThanOrEqual(200);

  for (const query of [
    '"kettle',
    "kettle*",
    "-kettle",
    "(kettle",
    "^kettle:",
    "kettle'); --",
    "\\kettle\0",
    "{kettle}&|!",
  ])
    expect(await idsOf(rota, query), query).toEqual([id]);
  for (const query of ["%", "_", '"', "'", "ket%", "kettle OR miss", "terms:kettle"])
    expect(await idsOf(rota, query), query).toEqual([]);
  for (const query of ["NEAR(miss)", "100%", "OR NOT", "***"])
    expect(await idsOf(rota, query), query).toEqual([other]);
  expect(await idsOf(rota, "  ")).toHaveLength(3);
  const tooMany = Array.from({ length: limits.queryWords + 1 }, (_, n) => `w${n}`).join(" ");
  for (const query of ["x".repeat(limits.queryCharacters + 1), tooMany])
    expect(await refusal(rota.sessions.listSessions({ query }))).toMatchObject({
      metadata: { field: "query" },
    });

  const { session: fork } = await rota.sessions.forkSession({ sessionId: id });
  await rota.sessions.updateSession({ sessionId: id, title: "Missing spout" });
  await ask(rota, "and the toaster", { sessionId: id });
  await indexed(rota);
  expect(await idsOf(rota, "kettle")).toEqual([fork.id, id]);
  expect(await idsOf(rota, "lid")).toEqual([fork.id]);
  for (const query of ["spout", "toaster"]) expect(await idsOf(rota, query)).toEqual([id]);
});

test("nothing matches that the caller may not see", async () => {
  const rota = await openDesk();
  const keys = await lock(rota);
  const [key, stranger] = [await keys.as("admin"), await keys.as("admin", "other")];
  const token = async (grant) => holding(rota, (await key.operator.createToken({ grant })).secret);
  const ofAnn = { newSession: { agentId: "front", userId: "ann" } };
  const { sessionId } = await ask(key, "think", ofAnn);
  for (const input of ["look", "remind"]) await ask(key, input, { sessionId });
  const direct = { toolCall: { name: "look", argumentsJson: '{"text":"directword"}' } };
  await ask(key, "", { sessionId, input: [], ...direct });
  await ask(key, "Call me with plainword", { sessionId });
  const parent = await ended(key, await ask(key, "hand over childword", ofAnn));
  const [child] = await idsOf(key, { parentSessionId: parent.sessionId });
  const forkOf = async (id) => (await key.sessions.forkSession({ sessionId: id })).session.id;
  const childsFork = await forkOf(child);
  const hasNote = async () =>
    JSON.stringify((await messagesOf(key, { sessionId })).map(({ parts }) => parts));
  await expect.poll(hasNote, { timeout: 20_000 }).toMatch(/fromTool/);
  const fork = await forkOf(sessionId);
  const bobs = await imported(key, ["kettle"], { userId: "bob", externalId: "bobs-own" });
  const theirs = await imported(stranger, ["kettle"], { userId: "ann" });
  await indexed(rota);

  const ann = await token({ userId: "ann" });
  const trusted = await token({ userId: "ann", showToolPayloads: true });
  for (const caller of [key, trusted]) {
    expect(await idsOf(caller, "childword")).toEqual([childsFork, child, parent.sessionId]);
    expect(await idsOf(caller, "directword")).toEqual([fork, sessionId]);
  }
  expect(await idsOf(ann, "childword")).toEqual([parent.sessionId]);
  expect(await idsOf(ann, "directword")).toEqual([]);
  expect(await idsOf(ann, "plainword")).toContain(sessionId);
  for (const query of ["reasoningword", "argumentword", "resultword", "noteword"])
    for (const caller of [key, ann]) expect(await idsOf(caller, query), query).toEqual([]);

  expect(await idsOf(key, "kettle")).toEqual([bobs, fork, sessionId]);
  expect(await idsOf(ann, "kettle")).toEqual([fork, sessionId]);
  expect(await idsOf(await token({ sessionIds: [fork] }), "kettle")).toEqual([fork]);
  expect(await idsOf(stranger, "kettle")).toEqual([theirs]);
  for (const query of [bobs, "bob", "bobs-own"])
    for (const caller of [ann, stranger]) expect(await idsOf(caller, query), query).toEqual([]);
});

test("pages are whole and in order, whether a word is rare, common, or common only long ago", {
  timeout: 90_000,
}, async () => {
  const rota = await openDesk();
  const make = (count, texts, rest) =>
    Promise.all(Array.from({ length: count }, () => imported(rota, texts, rest)));
  const newestFirst = (ids) => ids.toSorted().reverse();
  // More entries than the index is first asked for, behind more sessions than are first walked.
  const old = await make(20, Array(100).fill("bygone everyday"), { labels: { age: "old" } });
  const recent = await make(210, ["everyday"], { title: "Plain" });
  await rota.sessions.updateSession({ sessionId: old[3], title: "Seldom" });
  await indexed(rota);

  expect(await idsOf(rota, { query: "bygone", pageSize: 7 })).toEqual(newestFirst(old));
  expect(await idsOf(rota, { query: "everyday", pageSize: 60 })).toEqual(newestFirst([...old, ...recent]));
  expect(await idsOf(rota, { query: "everyday", labels: { age: "old" } })).toEqual(newestFirst(old));
  expect(await idsOf(rota, { query: "seldom", agentId: "worker" })).toEqual([]);
  const order = SessionOrder.ACTIVITY;
  const { sessions } = await rota.sessions.listSessions({ query: "everyday", order, pageSize: 1000 });
  expect(sessions).toHaveLength(limits.searchPageSize);
  expect(sessions[0]).toMatchObject({
    id: old[3],
    match: { snippet: "bygone everyday", role: Role.ASSISTANT },
  });
  const byActivity = await idsOf(rota, { order, agentId: "front", pageSize: 1000 });
  expect(byActivity).toHaveLength(230);
  expect(await idsOf(rota, { order, query: "everyday", pageSize: 33 })).toEqual(byActivity);
  expect(await idsOf(rota, { order, pageSize: 33 })).toEqual(byActivity);
});
