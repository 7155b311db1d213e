import { expect, test } from "vitest";
import { openPage } from "../support/browser.js";
import { call, never } from "../support/model-double.js";
import { spawnRota } from "../support/process.js";
import { callsThenDone, openShop } from "../support/shop.js";
import { ask, ended, gate, submit } from "../support/turns.js";
import { inspect } from "./inspect.js";
import { button, refusedCalls, replies, shown, visit } from "./visit.js";

const patiently = { timeout: 20_000 };

test("an answer is shown once and whole through a reload and a crash in its middle", async () => {
  const [second, third] = [gate(), gate()];
  const { rota } = await openShop(
    (_, index) =>
      index === 0 ? ["One ", second.opened, "two ", never] : ["Uno ", third.opened, "dos tres."],
    { start: spawnRota, scheduler: { lease: "1s" } },
  );
  const turn = await submit(rota, "Count");
  const page = await visit(rota, `/sessions/${turn.sessionId}`, { tolerate: refusedCalls });
  const reads = (...texts) => expect.poll(() => replies(page).allTextContents(), patiently).toEqual(texts);

  await reads("One");
  await page.reload();
  await reads("One");
  second.open();
  await reads("One two");

  await rota.kill();
  await shown(page, "Reconnecting to the server");
  await page.getByLabel("Message to the agent").fill("Again");
  await button(page, "Send").click();
  await rota.start();
  await reads("Uno");
  await page.getByText("Reconnecting to the server").waitFor({ state: "detached" });
  third.open();
  await reads("Uno dos tres.", "Uno dos tres.");
  expect((await rota.turns.listTurns({})).turns).toHaveLength(2);
});

test("a decision whose answer is lost is sent again, and counts once", async () => {
  const { rota, shop } = await openShop(callsThenDone(call("shop__refund", { order: 1 })));
  const turn = await ask(rota, "Refund");
  const page = await visit(rota, "/approvals", { tolerate: refusedCalls });
  await page.route("**/ResolveApproval", (route) => route.fetch().then(() => route.abort()), { times: 1 });

  const answered = page.waitForResponse("**/ResolveApproval");
  await button(page, "Approve").click();
  expect((await answered).status()).toBe(200);
  await ended(rota, turn);
  expect(shop.calls).toHaveLength(1);
});

test("a decision under way stays with its approval and can be stopped, and an outage takes none", async () => {
  const { rota, shop } = await openShop(callsThenDone(call("shop__refund", { order: 1 })), {
    start: spawnRota,
  });
  const turns = [await ask(rota, "Refund"), await ask(rota, "Refund")];
  const [first, second] = turns.map(({ pendingApprovals }) => pendingApprovals[0]);
  const page = await visit(rota, `/approvals/${second.id}`, { tolerate: refusedCalls });
  const row = ({ id }) => page.locator(`.inbox-row[href$="${id}"]`);
  const card = page.locator(".approval");
  await card.waitFor();
  await row(first).click();
  await page.route("**/ResolveApproval", (route) => route.abort());
  await button(page, "Approve").click();
  await row(second).click();
  await row(first).getByText("Sending your decision").waitFor();
  await shown(page, "What you last did may or may not have arrived");
  await row(first).click();
  await shown(card, "Your approval may or may not have arrived");
  expect(await button(page, "Reject").isDisabled()).toBe(true);

  await rota.kill();
  await button(card, "Stop trying").click();
  await shown(card, "no longer being sent, but it may have arrived");
  await page.unroute("**/ResolveApproval");
  await shown(page, "This page will catch up by itself");
  await row(second).click();
  await button(page, "Approve").click();
  await shown(card, "This was not sent, because the server could not be reached");
  await row(first).click();
  await rota.start();
  await shown(card, "Your approval has not been applied");
  await inspect(page, "decision-stopped");
  await button(page, "Reject").click();
  await button(page, "Send rejection").click();
  await ended(rota, turns[0]);
  const { approval } = await rota.approvals.getApproval({ approvalId: second.id });
  expect([shop.calls, approval.decision.case]).toEqual([[], undefined]);
});

test("ten tabs on HTTP/1.1 share one stream, so an approval is not stuck behind them", async () => {
  const { rota, shop } = await openShop(callsThenDone(call("shop__refund", { order: 1 })));
  const turns = await Promise.all(Array.from({ length: 10 }, () => ask(rota, "Refund")));
  const context = (await openPage({ viewport: { width: 400, height: 600 } })).context();
  const holders = [];
  context.on(
    "request",
    (request) => /\/(Watch|Stream|Run)/.test(request.url()) && holders.push(request.frame().page()),
  );
  const tabs = [];
  for (const { sessionId } of turns) {
    tabs.push(await context.newPage());
    await tabs.at(-1).goto(`${rota.url}/sessions/${sessionId}`);
    await tabs.at(-1).locator(".approval").waitFor();
  }

  await button(tabs[9], "Approve").click();
  await replies(tabs[9]).getByText("done").waitFor();
  expect(shop.calls).toHaveLength(1);
  expect(holders.map((tab) => tabs.indexOf(tab))).toEqual([0]);

  // Headless Chromium hides no tab of its own accord.
  const setHidden = (tab, value) =>
    tab.evaluate((value) => {
      Object.defineProperty(document, "hidden", { value, configurable: true });
      document.dispatchEvent(new Event("visibilitychange"));
    }, value);
  await setHidden(tabs[0], true);
  await expect.poll(() => holders.length, patiently).toBe(2);
  await holders[1].close();
  for (const index of [0, 8])
    await rota.turns.cancelTurn({ turnId: turns[index].id, reason: "Out of stock" });
  await shown(tabs[8], "Out of stock");
  await setHidden(tabs[0], false);
  await shown(tabs[0], "Out of stock");
  expect(holders).toHaveLength(3);
});
