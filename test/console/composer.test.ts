import { expect, test } from "vitest";
import { lock } from "../support/keys.js";
import { call, never } from "../support/model-double.js";
import { openShop } from "../support/shop.js";
import { ask, gate, submit } from "../support/turns.js";
import { inspect } from "./inspect.js";
import { button, refusedCalls, send, shown, signIn, visit } from "./visit.js";

const composer = (page) => page.getByLabel("Message to the agent");

test("typing goes on through the first message on a slow line, in a session that is pinned to a draft", async () => {
  const { rota, model } = await openShop(({ input }) => [`re ${input}`]);
  const definitionJson = JSON.stringify({ instructions: "Speak like a pirate." });
  const { version } = await rota.agents.createAgentVersion({
    agentId: "support",
    definitionJson,
    note: "Saltier",
  });
  const page = await visit(rota, `/sessions/new?agent=support&version=${version.id}`);
  await shown(page, /pinned to an unpublished version of support.*Saltier/);
  await inspect(page, "trial");
  const lines = { SubmitTurn: gate(), GetSession: gate(), ListEvents: gate() };
  for (const [name, { opened }] of Object.entries(lines))
    await page.route(`**/${name}`, (route) => opened.then(() => route.continue()));

  await page.keyboard.type("Ahoy\nand ");
  await Promise.all([page.waitForRequest("**/GetSession"), lines.SubmitTurn.open()]);
  await page.keyboard.type("then ");
  await Promise.all([page.waitForRequest("**/ListEvents"), lines.GetSession.open()]);
  await page.keyboard.type("one ");
  lines.ListEvents.open();
  await shown(page, "re Ahoy");
  await page.keyboard.type("more\n");
  await shown(page, "re and then one more");

  await page.reload();
  await shown(page, /pinned to an unpublished version/);
  await button(page, "Regenerate").click();
  await model.requested(3);
  expect(model.requests.map(({ messages }) => messages[0].content)).toEqual(
    Array(3).fill(expect.stringContaining("pirate")),
  );
  expect((await rota.sessions.listSessions({})).sessions).toHaveLength(1);
});

test("a draft outlasts a reload, and nobody who signs in next is shown it", async () => {
  const { rota } = await openShop(() => ["Hello"]);
  const { as } = await lock(rota);
  const [first, second] = [await as("runner"), await as("runner")];
  const { sessionId } = await ask(first, "Hi");
  const page = await visit(rota, `/sessions/${sessionId}`, { tolerate: refusedCalls });
  await signIn(page, first.secret);
  await composer(page).fill("My card ends in 4242");
  await page
    .locator("input[type=file]")
    .setInputFiles({ name: "card.txt", mimeType: "text/plain", buffer: Buffer.from("x") });
  await page.reload();
  await shown(page, "Attach again: card.txt");
  expect(await composer(page).inputValue()).toBe("My card ends in 4242");

  // The next person may hold another key, or share this one.
  for (const { secret } of [second, second]) {
    await page
      .locator("input[type=file]")
      .setInputFiles({ name: "card.txt", mimeType: "text/plain", buffer: Buffer.from("x") });
    await composer(page).fill("My card ends in 4242");
    await button(page, "Settings").click();
    await button(page, "Sign out").click();
    await signIn(page, secret);
    expect(await composer(page).inputValue()).toBe("");
    expect(await page.getByText("card.txt").count()).toBe(0);
    expect(await page.evaluate(() => JSON.stringify([localStorage, sessionStorage]))).not.toContain("4242");
  }
});

test("the composer answers a question that was open when the typing began, and offers to answer a later one", async () => {
  const asksAgain = gate();
  const script = [
    [call("ask_user", { question: "Which size?" })],
    [asksAgain.opened, call("ask_user", { question: "Which colour?" })],
    ["Ordered"],
  ];
  const { rota, model } = await openShop((_, index) => script[index], { agent: { builtins: ["ask_user"] } });
  const { sessionId } = await ask(rota, "A jumper");
  const page = await visit(rota, `/sessions/${sessionId}`);
  await button(page, "Answer").waitFor();
  await inspect(page, "question");
  await composer(page).fill("Medium");
  await composer(page).press("Enter");
  await button(page, "Answer").waitFor({ state: "detached" });

  await composer(page).fill("Navy");
  asksAgain.open();
  expect(await button(page, "Answer").getAttribute("aria-pressed")).toBe("false");
  await button(page, "Answer").click();
  await button(page, "Send").click();
  await shown(page, "Ordered");
  expect(model.requests.map(({ results }) => results.join())).toEqual([
    "",
    expect.stringContaining("Medium"),
    expect.stringContaining("Navy"),
  ]);
  expect((await rota.turns.listTurns({})).turns).toHaveLength(1);
});

test("a turn that waits out an outage says for what, since when and until when, and can be stopped", async () => {
  const down = [{ status: 503, message: "Overloaded", headers: { "retry-after": "120" } }];
  const { rota } = await openShop((_, index) => (index === 0 ? down : [never]));
  const turn = await submit(rota, "Hello");
  const page = await visit(rota, `/sessions/${turn.sessionId}`);
  const notice = page.locator(".dock .notice", { hasText: "Waiting for the model main to come back" });
  await notice.getByText("Overloaded").waitFor();
  const { startTime, retryTime, expireTime } = (await rota.turns.getTurn({ turnId: turn.id })).turn.modelWait;
  const seconds = await notice
    .locator("time")
    .evaluateAll((times) => times.map((time) => Math.floor(Date.parse(time.dateTime) / 1000)));
  expect(seconds).toEqual([startTime, retryTime, expireTime].map((time) => Number(time.seconds)));
  await inspect(page, "outage");

  await button(page, "Stop").click();
  await shown(page, "Stopped");
  await notice.waitFor({ state: "detached" });
});

test("a withdrawn message goes back to the composer, and regenerating keeps a correction", async () => {
  const finish = gate();
  const script = [["Paris", finish.opened], ["Lyon, then"], ["Lyon it is"]];
  const { rota, model } = await openShop((_, index) => script[index]);
  const { sessionId } = await submit(rota, "Pick a city");
  const page = await visit(rota, `/sessions/${sessionId}`);
  await shown(page, "Paris");
  await page.getByRole("heading", { name: "Pick a city" }).waitFor();
  await send(page, "Never mind");
  await button(page, "Withdraw").click();
  await page.getByRole("log").getByText("Never mind").waitFor({ state: "detached" });
  await expect.poll(() => page.getByLabel("Message to the agent").inputValue()).toBe("Never mind");
  await button(page, "Steer").click();
  await send(page, "Not the capital");
  await page.getByRole("button", { name: "Queue", pressed: true }).waitFor();
  finish.open();
  await button(page, "Regenerate").waitFor();
  expect(await page.getByRole("log").innerText()).not.toMatch(/Stopped|Never mind/);

  await button(page, "Regenerate").click();
  await shown(page, "Lyon it is");
  expect(page.url()).toContain(sessionId);
  const sent = JSON.stringify(model.requests[2].messages);
  expect(sent).toMatch(/Pick a city.*Not the capital/);
  expect(sent).not.toMatch(/Never mind|Paris/);
});

test("a message that is stopped before its turn begins comes back to the composer", async () => {
  const { rota, model } = await openShop(() => [never], { scheduler: { slots: 1 } });
  await submit(rota, "Take the only slot");
  await model.requested(1);
  const { sessionId } = await submit(rota, "Where is my order?");
  const page = await visit(rota, `/sessions/${sessionId}`);
  await button(page, "Stop").click();
  await expect.poll(() => composer(page).inputValue(), { timeout: 20_000 }).toBe("Where is my order?");
  await page.getByRole("article", { name: "Message" }).waitFor({ state: "detached" });
});
