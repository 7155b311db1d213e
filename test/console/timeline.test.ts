import { readFile } from "node:fs/promises";
import { setTimeout as delay } from "node:timers/promises";
import { expect, test } from "vitest";
import { lock } from "../support/keys.js";
import { call, never } from "../support/model-double.js";
import { spawnRota } from "../support/process.js";
import { openShop } from "../support/shop.js";
import { ask, ended, say, submit, until } from "../support/turns.js";
import { inspect } from "./inspect.js";
import { button, refusedCalls, shown, signIn, visit } from "./visit.js";

const pathOf = ({ sessionId, id }) => `/sessions/${sessionId}/turns/${id}`;
const rows = (page, text) => page.locator(".waterfall li", { hasText: text });
const limited = (ms) => [{ status: 429, message: "Slow down.", headers: { "retry-after-ms": `${ms}` } }];

/** Returns the legend's parts by name, once it has checked that they add up to the turn's duration. */
async function partsOf(page) {
  await page.locator("header .badge", { hasText: /Completed|Cancelled/ }).waitFor();
  const { whole, parts } = await page.evaluate(() => ({
    whole: Number(document.querySelector(".stats data").value),
    parts: [...document.querySelectorAll(".legend data")].map((data) => [
      data.closest("span").textContent.replace(data.textContent, "").trim(),
      Number(data.value),
    ]),
  }));
  expect(parts.reduce((sum, [, ms]) => sum + ms, 0)).toBe(whole);
  return Object.fromEntries(parts);
}

test("retries' delays are named, and calls that failed or were invalid say why", async () => {
  const script = [
    limited(300),
    limited(300),
    [call("shop__lookup"), call("shop__refund", { order: "seven" }), call("missing")],
    // Too long to keep the slot for.
    limited(2100),
    ["done"],
  ];
  const fail = () => {
    throw new Error(`<b>The ledger is locked</b> ${"by a long batch ".repeat(30)}until noon`);
  };
  const { rota } = await openShop((_, index) => script[index], { tools: { lookup: { run: fail } } });
  const turn = await submit(rota, "Refund order seven");
  const page = await visit(rota, pathOf(turn));
  await rows(page, "Model: double").nth(1).waitFor();

  const parts = await partsOf(page);
  expect(parts["Retry delays"]).toBeGreaterThanOrEqual(2700);
  expect(await rows(page, "Retry delay").count()).toBe(3);
  expect(await rows(page, "Slow down.").count()).toBe(3);
  expect(await rows(page, /^shop__refund/).innerText()).toMatch(/Invalid.*order/s);
  expect(await rows(page, /^missing/).innerText()).toMatch(/Invalid.*not run/s);
  await inspect(page, "timeline-failures");
  const failed = rows(page, "<b>The ledger is locked</b>");
  await failed.getByRole("button", { name: "Show more" }).click();
  await failed.getByText("until noon").waitFor();
});

test("an outage is one bar, and a call that is cancelled or loses its server is marked as cut", async () => {
  let answer = () => [{ status: 503, message: "Overloaded." }];
  const { rota, model } = await openShop(() => answer(), { start: spawnRota, scheduler: { lease: "1s" } });
  const turn = await submit(rota, "Where is my parcel?");
  const page = await visit(rota, pathOf(turn), { tolerate: refusedCalls });
  await shown(page, "Waiting for the model main to come back. It goes on by itself");
  const outage = rows(page, "Waiting out an outage of main");
  await outage.getByRole("button", { name: "failed attempt" }).waitFor();

  answer = () => ["Let me ", never];
  await until(rota, turn, "textDelta");
  await rows(page, "Under way").waitFor();
  const calls = model.requests.length;
  await rota.crash();
  await model.requested(calls + 1);
  await rota.turns.cancelTurn({ turnId: turn.id });
  await rows(page, "The turn was stopped").getByText("Cut off").waitFor();
  await rows(page, /Model: main.*Its server stopped/)
    .getByText("Cut off")
    .first()
    .waitFor();
  await rows(page, "Waiting for a server to take over").first().waitFor();
  expect((await partsOf(page)).Outages).toBeGreaterThan(0);
  expect(await outage.innerText()).toContain("Overloaded.");
  await inspect(page, "timeline-outage");

  await outage.getByRole("button", { name: "failed attempt" }).click();
  await expect.poll(() => rows(page, /^Model.*Overloaded/).count()).toBe(calls - 1);
});

test("each call's request can be read, copied and saved by a key, even when it is megabytes, and not by a token", async () => {
  const { rota, model, configWith } = await openShop(async function* ({ step }, index) {
    if (index === 0) return yield { status: 500, message: "Oops." };
    yield step === 0 ? call("shop__lookup", { order: 7 }) : "done";
    await delay(10);
  });
  const config = configWith({ instructions: "Be brief.\n<img src=x> is text." });
  await rota.restart({ ...config, models: { main: { ...model.config, contextTokens: 10_000_000 } } });
  const history = Array.from({ length: 600 }, (_, index) => ({
    role: 1 + (index % 2),
    parts: say(`Message ${index}. ${"Lorem ipsum dolor sit amet. ".repeat(200)}`),
  }));
  const { session } = await rota.sessions.createSession({ userId: "ann", history });
  const turn = await ended(rota, await ask(rota, "Find order 7", { sessionId: session.id }));
  const { root, as } = await lock(rota);
  const permissions = ["clipboard-read", "clipboard-write"];
  const page = await visit(rota, pathOf(turn), { tolerate: refusedCalls, permissions });
  await signIn(page, (await as("viewer", "default")).secret);
  const links = page.getByRole("link", { name: "Request" });
  const dialog = page.getByRole("dialog");

  await links.nth(2).click();
  await dialog.getByText(/Step 2 · main · 3\.\d MiB/).waitFor();
  await dialog.getByText("Exactly as sent").waitFor();
  await dialog.getByText("found", { exact: true }).waitFor();
  await dialog.locator("summary", { hasText: "system" }).click();
  expect(await dialog.locator(".as-written", { hasText: "Be brief." }).innerText()).toContain(
    "brief.\n<img src=x>",
  );
  // What is drawn does not grow with the body.
  expect((await dialog.textContent()).length).toBeLessThan(20_000);
  await inspect(page, "model-request");
  await dialog.getByRole("button", { name: "left out here" }).click();
  await dialog.locator("summary", { hasText: "Message 400." }).waitFor();
  await button(dialog, "Copy as JSON").click();
  await button(dialog, "Copied").waitFor();
  const sent = model.requests.map(({ body }) => JSON.stringify(body));
  expect((await page.evaluate(() => navigator.clipboard.readText())) === sent[2]).toBe(true);

  await page.keyboard.press("Escape");
  await links.first().click();
  await page.reload();
  const [download] = await Promise.all([page.waitForEvent("download"), button(dialog, "Download").click()]);
  expect((await readFile(await download.path(), "utf8")) === sent[0]).toBe(true);

  const address = page.url();
  const grant = { userId: "ann", showToolPayloads: true };
  const guest = await visit(rota, address.slice(rota.url.length), { tolerate: refusedCalls });
  await signIn(guest, (await root.operator.createToken({ grant })).secret);
  await rows(guest, "Model: double").nth(1).waitFor();
  expect(await guest.getByRole("link", { name: "Request" }).or(guest.getByRole("dialog")).count()).toBe(0);
});
