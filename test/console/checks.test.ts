import { expect, test } from "vitest";
import { idempotencyArg, nextApproval, openPayments, preview, verify } from "../support/payments.js";
import { ended } from "../support/turns.js";
import { inspect } from "./inspect.js";
import { button, refusedCalls, shown, visit } from "./visit.js";

const approveWhen = "'managers' in approver.groups";
const finding = (page, name) => page.getByRole("figure", { name, exact: true });

test("a card shows a preview, its change and who may approve, and a check is never a call of its own", async () => {
  const rule = { idempotencyArg, preview, verify, approveWhen, forSession: false, timeout: "400ms" };
  const { rota, service, begin } = await openPayments(rule, { faults: ["answer lost"] });
  const turn = await begin();
  const page = await visit(rota, `/sessions/${turn.sessionId}`, { tolerate: refusedCalls });
  expect(await finding(page, "Preview").innerText()).toContain('"total": 40');
  expect(await finding(page, "Who may approve").innerText()).toContain(
    "the approver is in the group managers",
  );
  expect(await button(page, "Approve for session").count()).toBe(0);

  const [args, previewed] = await Promise.all(
    ["arguments", "preview"].map((kind) => page.locator(`[data-kind="${kind}"]`).boundingBox()),
  );
  expect(previewed.y).toBe(args.y);

  await shown(page, "This needs your name");
  await button(page, "Say who you are").click();
  await page.getByLabel("Your name or role").fill("meg");
  await shown(page, "You may not approve this");
  await page.locator("fieldset.decisions:enabled").waitFor();
  expect(await button(page, "Approve").isDisabled()).toBe(true);
  await page.getByLabel("Your groups").fill("staff, managers");
  await page.keyboard.press("Enter");
  await page.getByRole("dialog").waitFor({ state: "detached" });
  await shown(page, "You may approve this");
  await inspect(page, "preview");
  service.order.status = "<img src=x> **held**\u202e";
  await button(page, "Approve").click();
  const change = finding(page, "What has changed");
  expect(await change.locator('[data-tone="good"]').first().innerText()).toContain(
    "<img src=x> **held**\\u202e",
  );
  expect(await change.locator('[data-tone="bad"]').first().innerText()).toContain('"status": "paid"');
  expect(await finding(page, "Preview when it was approved").innerText()).toContain('"paid"');
  await inspect(page, "preview-changed");

  await button(page, "Approve").click();
  await ended(rota, turn);
  await page.mouse.move(0, 0);
  await shown(page, "The call's answer was lost, but pay__find shows that it had its effect");
  await page.locator(".call .badge").getByText("Done").waitFor();
  expect(await page.locator(".call code").allInnerTexts()).toEqual(["pay__refund"]);
  await page.locator(".call summary").click();
  await shown(page, "pay__lookup shows a change since the call was approved");

  await page.goto(`${rota.url}/sessions/${turn.sessionId}/turns/${turn.id}`);
  await shown(page, "Check: pay__find");
  await shown(page, "Happened");
});

test("a settled card says what became of its call, and leads to the approval that follows", async () => {
  const { rota, service, begin } = await openPayments({
    approval: "required",
    idempotencyArg,
    preview,
    approveWhen: "args.amount <= 100 || 'leads' in approver.groups",
  });
  const turn = await begin();
  const first = await nextApproval(rota, turn);
  await nextApproval(rota, await begin());
  const page = await visit(rota, `/approvals/${first.id}`, { viewport: { width: 390, height: 640 } });
  await button(page, "Say who you are").click();
  await page.getByLabel("Your name or role").fill("wes");
  await page.keyboard.press("Enter");
  await shown(page, "the argument amount is at most 100, or the approver is in the group leads");
  await page.locator(".split-detail").evaluate((element) => element.scrollTo(0, 0));
  const [reject, bar] = await Promise.all([
    button(page, "Reject").boundingBox(),
    page.locator(".sidebar").boundingBox(),
  ]);
  expect(reject.y + reject.height).toBeLessThan(bar.y);

  await button(page, "Edit arguments").click();
  await shown(page, "Preview, of the original arguments");
  await shown(page, "You may approve the original");
  await button(page, "Back").click();
  service.order.status = "held";
  await button(page, "Approve").click();
  const second = await nextApproval(rota, turn, first);
  const hrefOf = (name) => page.locator(".split-detail").getByRole("link", { name }).getAttribute("href");
  expect(await hrefOf("Not run: asked again")).toContain(second.id);
  expect(await hrefOf("Next approval")).toContain(second.id);
  await page.setViewportSize({ width: 1280, height: 800 });
  const row = ({ id }) => page.locator(`.inbox-row[href$="${id}"]`);
  await row(first).getByText("Not run: asked again").waitFor();
  expect(await row(first).innerText()).toContain("40");
  await row(second).getByText("Asked again").waitFor();
  await inspect(page, "asked-again");
  await page.getByRole("link", { name: "Next approval" }).click();
  await button(page, "Approve").click();
  await page.locator(".settled").getByText("Ran", { exact: true }).waitFor();
});

test("an unknown outcome's card shows what its check found", async () => {
  const rule = { approval: "never", timeout: "400ms", idempotencyArg, verify };
  const { rota, service, begin } = await openPayments(rule, { faults: ["answer lost"] });
  service.isBroken = true;
  const { id } = await nextApproval(rota, await begin());
  const page = await visit(rota, `/approvals/${id}`);
  expect(await finding(page, "What a check found").innerText()).toContain("the ledger is locked");
});
