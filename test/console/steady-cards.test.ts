import { expect, test } from "vitest";
import { call } from "../support/model-double.js";
import { callsThenDone, openShop } from "../support/shop.js";
import { ask, ended, gate, resolve } from "../support/turns.js";
import { inspect } from "./inspect.js";
import { button, refusedCalls, replies, shown, visit } from "./visit.js";

const refund = (order) => call("shop__refund", { order });
const cardOf = (page, { id }) => page.locator(`.approval[data-id="${id}"]`);
const settled = (page, { id }) => page.locator(`.approval[data-id="${id}"][data-settled]`).waitFor();
const ready = (page, approval) => cardOf(page, approval).locator("fieldset:enabled").waitFor();
const painted = (page) =>
  page.evaluate(() => new Promise((done) => requestAnimationFrame(() => requestAnimationFrame(done))));
/** Scrolling is by whole pixels, so a card that is held still may be off by a part of one. */
const near = (box) =>
  Object.fromEntries(Object.entries(box).map(([key, px]) => [key, expect.closeTo(px, -0.4)]));

test("in a transcript, a card keeps its place while others are decided, text streams and a new card comes", async () => {
  const more = gate();
  const lines = Array.from({ length: 12 }, (_, line) => `Line ${line} of the reply.\n\n`);
  const steps = [[refund(1), refund(2), refund(3)], [...lines, more.opened, ...lines, refund(4)], ["done"]];
  const { rota, shop } = await openShop(({ step }) => steps[step]);
  const turn = await ask(rota, "Refund");
  const [first, second, third] = turn.pendingApprovals;
  const page = await visit(rota, `/sessions/${turn.sessionId}`, { viewport: { width: 1280, height: 1400 } });
  const approve = button(cardOf(page, third), "Approve");
  await ready(page, third);
  await approve.hover();
  const boxes = () => Promise.all([first, second, third].map((each) => cardOf(page, each).boundingBox()));
  const before = await boxes();

  await resolve(rota, third, "reject", { feedback: "Too much. ".repeat(60) }, { actor: "meg" });
  await resolve(rota, first, "approve", { argumentsJson: '{"order":10}' }, { actor: "meg" });
  await Promise.all([settled(page, first), settled(page, third), page.locator(".call-answer").waitFor()]);
  await painted(page);
  expect(await boxes()).toEqual(before.map(near));
  await page.mouse.down();
  await page.mouse.up();

  // A shift of one frame is enough for a click, so every frame is looked at.
  await cardOf(page, third).evaluate((card) => {
    window.tops = [];
    const look = () => window.tops.push(card.getBoundingClientRect().top) && requestAnimationFrame(look);
    look();
  });
  await resolve(rota, second, "reject");
  await replies(page).getByText("Line 11").waitFor();
  await painted(page);
  expect(await boxes()).toEqual(before.map(near));
  more.open();
  await page.locator(".approval fieldset:enabled").waitFor();
  const tops = await page.evaluate(() => window.tops);
  expect(tops.filter((top) => Math.abs(top - before[2].y) > 1.5)).toEqual([]);
  await page.mouse.down();
  await page.mouse.up();
  await page.mouse.wheel(0, -60);
  await page.waitForFunction((top) => window.tops.slice(-10).every((each) => each > top + 50), before[2].y);

  await button(page, "Approve").click();
  await ended(rota, turn);
  expect(shop.calls.map(({ args }) => args.order)).toEqual([10, 4]);
  await page.mouse.move(0, 0);
  await page.locator(".session-cards").waitFor({ state: "detached" });
});

test("a turn of the wheel counts in the very frame in which the card is held against new text", async () => {
  const lines = Array.from({ length: 60 }, (_, line) => `Line ${line} of the reply.\n\n`);
  const { rota } = await openShop(() => [...lines, refund(1)]);
  const turn = await ask(rota, "Refund");
  const [approval] = turn.pendingApprovals;
  const page = await visit(rota, `/sessions/${turn.sessionId}`);
  await ready(page, approval);
  await button(page, "Approve").hover();
  await painted(page);
  const before = await cardOf(page, approval).boundingBox();

  await cardOf(page, approval).evaluate(async (card) => {
    card.closest(".tail").before(Object.assign(document.createElement("div"), { style: "height: 200px" }));
    await Promise.resolve();
    card.dispatchEvent(new WheelEvent("wheel", { bubbles: true, deltaY: -20 }));
    card.closest(".port").scrollTop -= 20;
  });
  await painted(page);
  expect(await cardOf(page, approval).boundingBox()).toEqual(near({ ...before, y: before.y + 20 }));
});

test("on a phone, with no pointer to follow, the pending card in sight stays where it is", async () => {
  const { rota } = await openShop(callsThenDone(refund(1), refund(2)));
  const turn = await ask(rota, "Refund");
  const [first, second] = turn.pendingApprovals;
  const phone = { viewport: { width: 375, height: 1100 }, hasTouch: true, isMobile: true };
  const page = await visit(rota, `/sessions/${turn.sessionId}`, phone);
  await ready(page, second);
  const before = await button(cardOf(page, second), "Approve").boundingBox();

  await resolve(rota, first, "reject", { feedback: "Ask for a photo first" }, { actor: "meg" });
  await rota.turns.submitTurn({
    sessionId: turn.sessionId,
    input: [{ kind: { case: "text", value: "Hurry" } }],
  });
  await Promise.all([settled(page, first), shown(page, "Hurry"), page.locator(".call-answer").waitFor()]);
  await painted(page);
  expect(await button(cardOf(page, second), "Approve").boundingBox()).toEqual(near(before));
});

test("a decision that loses a race says so until it is dismissed, and keeps what was typed", async () => {
  const { rota, shop } = await openShop(callsThenDone(refund(1)));
  const turn = await ask(rota, "Refund");
  const [approval] = turn.pendingApprovals;
  const page = await visit(rota, `/sessions/${turn.sessionId}`, { tolerate: refusedCalls });
  await page.route("**/ResolveApproval", async (route) => {
    await resolve(rota, approval, "approve", {}, { actor: "meg" });
    await replies(page).getByText("done").waitFor();
    await route.continue();
  });
  await button(page, "Reject").click();
  await page.getByLabel("Feedback").fill("Offer credit");
  await button(page, "Send rejection").click();
  const told = async () => {
    const alert = page.getByRole("alert");
    await alert.getByText("Your rejection was not applied. It had already been approved by meg.").waitFor();
    await alert.getByText("Offer credit").waitFor();
  };
  await told();
  await page.reload();
  await told();
  await inspect(page, "lost-race");
  await page.goto(`${rota.url}/approvals/${approval.id}`);
  await told();
  await button(page, "Dismiss").click();
  await page.getByRole("alert").waitFor({ state: "detached" });
  expect(shop.calls).toHaveLength(1);

  // The rest of a sentence must not be read as shortcuts when its field goes.
  const [other] = (await ask(rota, "Refund")).pendingApprovals;
  await page.locator(".inbox-row").click();
  await button(page, "Reject").click();
  await page.keyboard.type("Not th");
  await resolve(rota, other, "approve");
  await shown(page, /not sent. It had already been approved, by someone who gave no name/);
  await page.keyboard.type("is one");
  expect(page.url()).toContain(other.id);

  // A decision that won is not called lost because a reload cut off its answer.
  const [won] = (await ask(rota, "Refund")).pendingApprovals;
  await page.unrouteAll();
  const applied = gate();
  await page.route("**/ResolveApproval", (route) => route.fetch().then(applied.open));
  await page.locator(`.inbox-row[href$="${won.id}"]`).click();
  await button(cardOf(page, won), "Reject").click();
  await page.getByLabel("Feedback").fill("No");
  await button(page, "Send rejection").click();
  await applied.opened;
  await page.reload();
  await settled(page, won);
  expect(await page.getByRole("alert").count()).toBe(0);
});
