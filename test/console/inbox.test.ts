import { expect, test } from "vitest";
import { KeyRole } from "../../src/base/contract.js";
import { textPart } from "../../src/base/parts.js";
import { holding, lock } from "../support/keys.js";
import { call } from "../support/model-double.js";
import { openShop } from "../support/shop.js";
import { ask, ended, resolve } from "../support/turns.js";
import { inspect } from "./inspect.js";
import { button, refusedCalls, shown, signIn, visit } from "./visit.js";

/** The input is the first order to refund, and how many. */
const refunds = ({ step, input }) => {
  const [first, count = 1] = input.split(" ").map(Number);
  const calls = Array.from({ length: count }, (_, index) => call("shop__refund", { order: first + index }));
  return step === 0 ? calls : ["done"];
};
const rows = (page) => page.locator(".inbox-row");
const ready = (page) => page.locator(".approval fieldset:enabled").waitFor();

test("the inbox opens nothing by itself, its rows keep their places, and a hasty Shift+A approves nothing", async () => {
  const { rota, shop } = await openShop(refunds);
  const page = await visit(rota, "/approvals");
  await shown(page, "Nothing is waiting for you");
  const newSession = {
    title: "Broken glasses in order 1042, reported twice by phone",
    userId: "customer-17",
  };
  const [first, second, third] = (await ask(rota, "1 3", { newSession })).pendingApprovals;
  await rows(page).nth(2).getByText("customer-17").waitFor();
  expect(await rows(page).first().innerText()).toContain(newSession.title);
  expect(await page.locator(".approval").count()).toBe(0);

  await rows(page).first().click();
  await ready(page);
  const place = await rows(page).nth(2).boundingBox();
  await resolve(rota, first, "approve", { argumentsJson: '{"order":10}' }, { actor: "meg" });
  await rows(page).first().getByText("Approved with edits by meg").waitFor();
  await page.getByRole("heading", { name: "As edited and approved" }).waitFor();
  await page.getByRole("heading", { name: "As the agent proposed it" }).waitFor();
  await page.keyboard.press("Shift+A");
  expect([await rows(page).nth(2).boundingBox(), page.url()]).toEqual([
    place,
    expect.stringContaining(first.id),
  ]);
  await inspect(page, "inbox-edited");

  // The key is pressed in the very task in which the next card's button appears.
  await page.evaluate(() => {
    const observer = new MutationObserver(() => {
      if (!document.querySelector('[data-keys="shift+a"]')) return;
      observer.disconnect();
      dispatchEvent(new KeyboardEvent("keydown", { key: "A", shiftKey: true }));
    });
    observer.observe(document.body, { subtree: true, childList: true });
  });
  await page.getByRole("link", { name: "Next approval" }).click();
  await ready(page);
  expect(page.url()).toContain(second.id);
  await page.keyboard.press("j");
  await page.locator(`[data-id="${third.id}"] fieldset:enabled`).waitFor();
  await page.keyboard.press("Shift+A");
  await shop.called(2);
  await rows(page).nth(2).getByText("Approved").waitFor();
  await button(page, "Clear the decided").click();
  await rows(page).nth(1).waitFor({ state: "detached" });
  expect(shop.calls.map(({ args }) => args.order)).toEqual([10, 3]);
});

test("somebody who only approves works through more than a hundred on a phone, and finds those that are theirs", async () => {
  const tools = { shop__refund: { approveWhen: "args.order > 100 || 'leads' in approver.groups" } };
  const { rota } = await openShop(refunds, { agent: { tools } });
  const { as } = await lock(rota);
  const admin = await as("admin");
  for (let first = 1; first < 105; first += 15)
    await ask(admin, `${first} 15`, { newSession: { title: `Orders from ${first}`, userId: "ann" } });
  const page = await visit(rota, "/", { tolerate: refusedCalls, viewport: { width: 375, height: 760 } });
  await signIn(page, (await as("approver")).secret);
  await shown(page, "These are the oldest 100.");
  await button(page, "Show more").click();
  await rows(page).nth(104).click();
  await shown(page, "It was asked");
  await button(page, "Say who you are").click();
  await page.getByLabel("Your name or role").fill("meg");
  await button(page, "Done").click();
  await button(page, "Approve").click();
  await page.getByRole("status").getByText("Approved by meg").waitFor();

  await page.getByRole("link", { name: "All approvals" }).click();
  await button(page, "Mine to decide").click();
  await expect
    .poll(() => rows(page).locator("small.clip").allInnerTexts(), { timeout: 20_000 })
    .toEqual([101, 102, 103, 104].map((order) => `order: ${order}`));
  expect(page.url()).toContain("show=mine");
  await inspect(page, "inbox-mine");
});

test("what is typed outlasts Esc and a reload; it and the name go with the credential, and a revocation ends one tab", async () => {
  const { rota } = await openShop(refunds);
  const { root, as } = await lock(rota);
  const [admin, approver] = [await as("admin"), await as("approver")];
  const turn = await ask(admin, "1");
  const approvalId = turn.pendingApprovals[0].id;
  const page = await visit(rota, `/approvals/${approvalId}`, { tolerate: refusedCalls });
  await signIn(page, admin.secret);
  await button(page, "Reject").click();
  await page.keyboard.type("Half a thought");
  await page.keyboard.press("Escape");
  await button(page, "Edit arguments").click();
  await page.getByLabel("Arguments").fill('{"order": 1');
  await page.reload();
  expect(await page.getByLabel("Arguments").inputValue()).toBe('{"order": 1');
  await button(page, "Back").click();
  await button(page, "Reject").click();
  expect(await page.getByLabel("Feedback").inputValue()).toBe("Half a thought");
  await button(page, "Settings").click();
  await page.getByLabel("Your name or role").fill("meg");
  await page.getByLabel("Your groups").fill("leads");
  await page.keyboard.press("Escape");

  const other = await page.context().newPage();
  await other.goto(`${rota.url}/approvals`);
  await other.getByLabel("Stay signed in").check();
  await signIn(other, approver.secret);
  await ready(other);
  await root.operator.revokeKey({ keyId: admin.key.id });
  await page.bringToFront();
  await shown(page, "has expired or was revoked");
  await other.reload();
  await ready(other);

  await signIn(page, (await as("approver")).secret);
  await button(page, "Reject").click();
  expect(await page.getByLabel("Feedback").inputValue()).toBe("");
  expect(await page.evaluate(() => JSON.stringify(sessionStorage))).not.toContain("Half a thought");
  await button(page, "Send rejection").click();
  await ended(approver, turn);
  expect((await approver.approvals.getApproval({ approvalId })).approval).toMatchObject({
    actor: "",
    actorGroups: [],
  });

  // The next person may have the same key, and signing out of a remembered one ends it in each tab that uses it.
  const third = await page.context().newPage();
  await third.goto(`${rota.url}/approvals`);
  await button(third, "Settings").click();
  await third.getByLabel("Your name or role").fill("bob");
  await button(third, "Sign out").click();
  await other.getByLabel("Stay signed in").check();
  await signIn(other, approver.secret);
  await button(other, "Settings").click();
  expect(await other.getByLabel("Your name or role").inputValue()).toBe("");
  expect(await page.getByLabel("API key or token").count()).toBe(0);
});

test("a card names an untitled session by its first words, and tells an admin whose key decided", async () => {
  const { rota } = await openShop(refunds);
  // The second part stands for what a schedule adds.
  const input = [textPart("7"), textPart(" 1")];
  const [approval] = (await ask(rota, "", { input })).pendingApprovals;
  const { root } = await lock(rota);
  const { secret } = await root.operator.createKey({ role: KeyRole.APPROVER, name: "Night desk" });
  await resolve(holding(rota, secret), approval, "approve");

  const page = await visit(rota, `/approvals/${approval.id}`, { tolerate: refusedCalls });
  await signIn(page, root.secret);
  await shown(page, "Decided with the key “Night desk”");
  const background = page.getByRole("region", { name: "What led to this" });
  await background.getByRole("link", { name: "7", exact: true }).waitFor();
});
