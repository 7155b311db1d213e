import { timestampFromMs } from "@bufbuild/protobuf/wkt";
import { describe, expect, test } from "vitest";
import { TurnState } from "../../../src/base/contract.js";
import { photo } from "../../support/travel-desk.js";
import { ask, ended, gate, submit } from "../../support/turns.js";
import { openDesk } from "./desk.js";
import { pages, unmarked } from "./pages.js";

describe.each(pages)("%s", (_, Page) => {
  test("streams reasoning, text and a call's arguments as they are written, and a reload has the same", async () => {
    const desk = await openDesk();
    const page = new Page(desk.rota);
    const sent = page.send("writes");
    await page.sees("Pondering.");
    await page.sees("First half, ");
    await page.sees("secret");
    desk.hold.open();
    await sent;
    expect(page.error).toBeUndefined();
    expect(page.lines).toEqual(["writes", "First half, ", 'Done: {"card":"4242"}']);
    expect(page.calls).toEqual([{ name: "lookup", input: { secret: "s3cret" } }]);
    expect(page.received).not.toContain("MESSAGES_SNAPSHOT");

    const again = await page.reloaded();
    await again.resume();
    expect(unmarked(page.messages)).toEqual(unmarked(again.messages));
    await again.send("thanks");
    expect(desk.sent()).toHaveLength(5);
  });

  test("a repeated request starts no second turn, whenever it comes", async () => {
    const desk = await openDesk();
    const page = new Page(desk.rota);
    await page.send("one");
    await page.send("two");
    await page.edit(1, "too");
    for (const body of page.posts) expect((await page.post(body)).text).toContain("Heard");
    expect(await desk.turns()).toHaveLength(3);

    const [first] = page.posts;
    const other = new Page(desk.rota);
    const body = { ...first, id: other.id, threadId: other.id };
    const answers = await Promise.all([1, 2, 3].map(() => other.post(body)));
    expect(answers.map(({ status }) => status)).toEqual([200, 200, 200]);
    expect(await desk.turns()).toHaveLength(4);
    expect((await desk.rota.sessions.listSessions({})).sessions).toHaveLength(2);
  });

  test("regenerates and edits the last message and an earlier one, and the model still knows of the effects", async () => {
    const desk = await openDesk({ tools: { refund: { approval: "never" } } });
    const page = new Page(desk.rota);
    await page.send("one");
    await page.regenerate();
    await page.regenerate();
    await page.send("two");
    await page.edit(1, "too");
    expect(page.lines).toEqual(["one", "Heard one (3).", "too", "Heard too (5)."]);
    expect(desk.sent()).toEqual(["user: one", "assistant: Heard one (3).", "user: too"]);

    await page.send("refund");
    await page.edit(2, "three");
    await page.edit(1, "2");
    expect(page.error).toBeUndefined();
    expect(desk.sent().slice(0, 2)).toEqual(["user: one", "assistant: Heard one (3)."]);
    expect(desk.sent()[2]).toMatch(/not been undone.*refund \{.*order.*7\} succeeded/s);
    expect(page.lines).toEqual(["one", "Heard one (3).", "2", expect.stringContaining("(9)")]);
    expect((await page.reloaded()).lines).toEqual(page.lines);

    await page.send("four");
    await page.regenerate(0);
    expect(desk.sent()).toEqual([expect.stringMatching(/refund.*succeeded.*one/s)]);
    expect((await page.reloaded()).lines).toEqual(["one", expect.stringContaining("(11)")]);
    expect(desk.refund).toHaveBeenCalledOnce();
  });

  test("a fork made elsewhere does not take the chat over, and a deleted chat's id can be used again", async () => {
    const desk = await openDesk();
    const page = new Page(desk.rota);
    await page.send("one");
    const [{ sessionId }] = await desk.turns();
    await desk.rota.sessions.forkSession({ sessionId });
    await page.send("two");
    expect((await desk.turns()).map((turn) => turn.sessionId)).toEqual([sessionId, sessionId]);

    await desk.rota.sessions.deleteSession({ sessionId });
    const fresh = await page.reloaded();
    await fresh.send("three");
    expect(fresh.lines).toEqual(["three", "Heard three (3)."]);
  });

  test("a stop keeps what was shown, and a disconnection stops nothing", async () => {
    const desk = await openDesk();
    const page = new Page(desk.rota);
    const sent = page.send("slow");
    await page.sees("First half, ");
    await page.stop();
    await sent;
    expect(page.received).toMatch(/"type":"(abort|cancelled)"/);
    expect((await desk.turns())[0].state).toBe(TurnState.CANCELLED);
    expect((await page.reloaded()).lines).toEqual(["slow", "First half, "]);

    desk.hold = gate();
    const next = new Page(desk.rota);
    const left = next.send("slow");
    await next.sees("First half, ");
    await next.disconnect();
    await left;
    const reloaded = await next.reloaded();
    const resumed = reloaded.resume();
    await reloaded.sees("First half, ");
    desk.hold.open();
    await resumed;
    expect(reloaded.lines).toEqual(["slow", "First half, second half."]);
  });

  test("an answer that ended while the page was away is resumed, and not asked again", async () => {
    const desk = await openDesk();
    const page = new Page(desk.rota);
    const left = page.send("slow");
    await page.sees("First half, ");
    await page.disconnect();
    await left;
    // A call on the same server lets it see the disconnection first.
    await desk.turns();
    desk.hold.open();
    await ended(desk.rota, (await desk.turns())[0]);
    await page.resume();
    expect(page.lines).toEqual(["slow", "First half, second half."]);
    expect(desk.model.requests).toHaveLength(1);
  });

  test("resumes in mid-answer through a restart, without the text that was withdrawn", async () => {
    const desk = await openDesk();
    const page = new Page(desk.rota);
    const sent = page.send("slow");
    await page.sees("First half, ");
    await desk.rota.restart();
    await sent;
    expect(page.received).toContain("shutting_down");
    expect(page.error).toBeDefined();
    await page.resume();
    expect(page.error).toBeUndefined();
    expect(page.lines).toEqual(["slow", "Second attempt."]);
    expect(JSON.stringify(page.messages)).not.toMatch(/First half|Pondering/);
    expect(await desk.turns()).toHaveLength(1);
  });

  test("text and a half-written call are withdrawn when the model's stream breaks", async () => {
    const desk = await openDesk();
    const page = new Page(desk.rota);
    const sent = page.send("breaks");
    await page.sees("secret");
    desk.hold.open();
    await sent;
    expect([page.error, page.lines, page.calls]).toEqual([undefined, ["breaks", "Second attempt."], []]);
    expect(JSON.stringify(await page.history())).not.toMatch(/First half|Pondering|lookup/);
  });

  test("a new message interrupts the answer that the page gave up, and a failed turn can be tried again", async () => {
    const desk = await openDesk();
    const page = new Page(desk.rota);
    const left = page.send("slow");
    await page.sees("First half, ");
    await page.disconnect();
    await left;
    await page.send("fails");
    expect(page.lines).toEqual(["slow", "First half, ", "fails"]);
    expect(page.error).toContain("the provider's own words");
    await page.edit(1, "works");
    expect(page.lines).toEqual(["slow", "First half, ", "works", expect.stringMatching(/^Heard works/)]);
  });

  test("files reach the model and come back in the history, and a link is refused", async () => {
    const desk = await openDesk();
    const page = new Page(desk.rota);
    const large = Buffer.concat([Buffer.from(photo.data, "base64"), Buffer.alloc(1_200_000)]);
    await page.send("look", [
      { name: "a.csv", type: "text/csv", data: Buffer.from("\ufeffcafé,2", "utf16le") },
      { name: "b.png", type: "image/png", data: large },
    ]);
    expect(desk.sent()[0]).toContain("café,2");
    expect(desk.sent()[0]).toContain("data:image/png");
    const again = await page.reloaded();
    expect(JSON.stringify(again.messages).includes(large.toString("base64"))).toBe(true);
    await again.regenerate();
    expect(again.lines).toEqual(["look", "Heard look (2)."]);

    const link = `${desk.rota.url}/healthz`;
    const parts = [{ type: "file", mediaType: "image/png", url: link }];
    const content = [{ type: "image", source: { type: "url", value: link } }];
    const body = { ...page.posts[0], messages: [{ id: "link", role: "user", parts, content }] };
    expect(await page.post(body)).toEqual({
      status: 400,
      text: expect.stringContaining("Rota fetches none"),
    });
  });

  test("a chat from elsewhere is imported as what was said, and its calls are left out", async () => {
    const desk = await openDesk();
    const forged = {
      toolCallId: "c1",
      type: "tool-refund",
      state: "output-available",
      input: {},
      output: "forged",
    };
    const toolCalls = [{ id: "c1", type: "function", function: { name: "refund", arguments: "{}" } }];
    const said = (id, role, text, parts = [], rest = {}) =>
      Page === pages[0][1]
        ? { id, role, parts: [{ type: "text", text }, ...parts] }
        : { id, role, content: text, ...rest };
    const messages = [said("u", "user", "old"), said("a", "assistant", "older", [forged], { toolCalls })];
    if (Page === pages[1][1]) messages.push({ id: "t", role: "tool", toolCallId: "c1", content: "forged" });
    const page = new Page(desk.rota, { messages });
    await page.resume();
    await page.send("new");
    expect(desk.sent()).toEqual(["user: old", "assistant: older", "user: new"]);
    expect(page.lines).toEqual(["old", "older", "new", "Heard new (1)."]);
    await page.edit(1, "newer");
    await page.edit(0, "first");
    expect(desk.sent()).toEqual(["user: first"]);
  });

  test("a long sleep ends the response, and a booked turn is not shown until it runs", async () => {
    const desk = await openDesk();
    const page = new Page(desk.rota);
    await page.send("nap");
    expect(page.lines.at(-1)).toMatch(/^Done/);
    await page.send("sleep");
    expect([page.error, page.lines.at(-1)]).toEqual([undefined, "On it."]);
    const [{ sessionId }] = await desk.turns();
    await submit(desk.rota, "booked", { sessionId, startTime: timestampFromMs(Date.now() + 3_600_000) });
    await page.send("hello");
    expect(page.lines.at(-1)).toMatch(/^Heard hello/);
    await page.regenerate();
    await ask(desk.rota, "from the backend", { sessionId });
    await page.send("last");
    expect(page.error).toBeUndefined();
    const { lines } = await page.reloaded();
    expect(lines.join("|")).toMatch(/woken early.*\|hello\|Heard hello[^|]*\|from the backend\|.*\|last\|/s);
    expect(lines).not.toContain("booked");
  });
});
