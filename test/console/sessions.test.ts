import { expect, test } from "vitest";
import { call, never } from "../support/model-double.js";
import { startRota } from "../support/rota.js";
import { callsThenDone, openShop } from "../support/shop.js";
import { ask, ended, gate } from "../support/turns.js";
import { button, replies, send, shown, visit } from "./visit.js";

const patiently = { timeout: 20_000 };

test("a person sends with a file, steers, stops, regenerates and forks", async () => {
  const steered = gate();
  const script = [
    [{ reasoning: "Read it first" }, "A **bold** start", steered.opened],
    ["Shorter", never],
    ["Second try"],
  ];
  const { rota, model } = await openShop((_, index) => script[index]);
  const page = await visit(rota, "/");
  await shown(page, "No sessions yet");

  await page.keyboard.press("n");
  await page
    .locator("input[type=file]")
    .setInputFiles({ name: "order.ts", mimeType: "video/mp2t", buffer: Buffer.from("order 7") });
  await send(page, "Summarise this");
  await replies(page).locator("strong", { hasText: "bold" }).waitFor();
  expect(JSON.stringify(model.requests[0].messages)).toContain("order 7");
  expect(await page.getByText("Read it first").isVisible()).toBe(false);
  await page.getByText("Reasoning").click();
  await shown(page, "Read it first");

  await button(page, "Steer").click();
  await send(page, "Be brief");
  await shown(page, "Joins the turn at its next step");
  steered.open();
  await shown(page, "Shorter");
  expect(model.requests[1].input).toBe("Be brief");

  await button(page, "Stop").click();
  await shown(page, "This reply was cut short.");
  await button(page, "Regenerate").click();
  await shown(page, "Second try");
  expect((await page.getByRole("log").innerText()).match(/cut short|Stopped|Replaced/g)).toEqual([
    "Replaced",
  ]);
  expect(JSON.stringify(model.requests[2].messages)).not.toContain("Shorter");

  const source = page.url();
  await button(page, "Regenerate").waitFor();
  await button(page, "Fork from here").last().click();
  await page.getByRole("link", { name: /^Forked from/ }).waitFor();
  await shown(page, "Second try");
  expect((await page.getByRole("log").innerText()).match(/cut short|Stopped|Replaced/g)).toEqual([
    "Replaced",
  ]);
  expect(page.url()).not.toBe(source);
});

test("a direct call shows its arguments and result, and no model's time", async () => {
  const { rota } = await openShop(callsThenDone(call("unused")));
  const { turn } = await rota.turns.submitTurn({
    toolCall: { name: "shop__lookup", argumentsJson: '{"order":7}' },
  });
  await ended(rota, turn);
  const page = await visit(rota, `/sessions/${turn.sessionId}`);

  await page.locator("summary", { hasText: "shop__lookup" }).click();
  await page.locator(".payloads").getByText("found").waitFor();
  expect(await page.locator(".payloads dd").allTextContents()).toEqual(["7"]);
  await page.keyboard.press("2");
  await expect
    .poll(() => page.locator('.waterfall li:not([data-kind="other"]) strong').allTextContents(), patiently)
    .toEqual(["Queued", "shop__lookup"]);
});

test("a session of 5,000 messages is read from its end, and drawn only where it is seen", async () => {
  // A turn is its input, a reply with these calls, their results and an answer: 125 messages.
  const toolCalls = Array.from({ length: 122 }, (_, line) => ({ name: "check", arguments: { line } }));
  const script = [{ when: { tool: "check" }, text: ["Answer to {{input}}."] }, { toolCalls }];
  const rota = await startRota({
    models: { main: { provider: "scripted", contextTokens: 10_000_000, replies: script } },
    agents: { support: { model: "main" } },
  });
  const { sessionId } = await ask(rota, "question 0");
  for (let index = 1; index < 40; index++) await ask(rota, `question ${index}`, { sessionId });
  const { session } = await rota.sessions.getSession({ key: { case: "sessionId", value: sessionId } });
  expect(session.messageCount).toBe(5000);
  const page = await visit(rota, `/sessions/${sessionId}`);
  const log = page.getByRole("log");
  const height = () => log.evaluate((port) => port.scrollHeight);

  await expect.poll(() => page.getByText("Answer to question 39.").isVisible(), patiently).toBe(true);
  const firstHeight = await height();
  const goUp = () =>
    log
      .evaluate((port) => port.scrollTo(0, 0))
      .then(() => page.getByRole("log").getByText("question 0", { exact: true }).count());
  await expect.poll(goUp, { timeout: 50_000, interval: 10 }).toBe(1);
  expect(await height()).toBeGreaterThan(firstHeight * 10);
  expect(await page.locator(".row").count()).toBeLessThan(100);
  await button(page, "Go to the end").click();
  await shown(page, "Answer to question 39.");
});
