import { expect, test } from "vitest";
import { openPatientDesk, receipt } from "../support/patient-desk.js";
import { ask } from "../support/turns.js";
import { button, replies, send, shown, visit } from "./visit.js";

test("a sleeping turn takes a message, later work is listed apart and cancelled, and a call's end is a note", async () => {
  const { rota, refund } = await openPatientDesk();
  const { sessionId } = await ask(rota, "refund refund later:7500 sleep:3900");
  const page = await visit(rota, `/sessions/${sessionId}`);
  const later = page.getByRole("region", { name: "Later" }).getByRole("listitem");
  await shown(page, "Sleeping, wakes in 1h");
  await later.getByText("Scheduled, starts in 2h").waitFor();
  await later.getByRole("link", { name: "Needs a decision" }).nth(1).waitFor();

  await send(page, "hello");
  await replies(page).getByText("Heard hello.").waitFor();
  await button(later.filter({ hasText: "Follow-up booked by the agent" }), "Cancel").click();
  await button(page, "Remove the turn").click();
  await button(later.filter({ hasText: "order: 7" }).first(), "Cancel").click();
  await button(page, "Stop the call").click();
  await shown(page, "End of the background call to refund: cancelled");
  await later.nth(1).waitFor({ state: "detached" });

  await later.getByRole("link", { name: "Needs a decision" }).click();
  await page.getByRole("link", { name: "A call in the background" }).waitFor();
  await shown(page, "refund refund later:7500 sleep:3900");
  await button(page, "Approve").click();
  await expect.poll(() => refund.mock.calls.length, { timeout: 20_000 }).toBe(1);
  // Only the rows in view are drawn.
  await page.setViewportSize({ width: 1280, height: 2400 });
  await page.goto(`${rota.url}/sessions/${sessionId}`);
  await page.getByText("End of the background call to refund: succeeded", { exact: true }).click();
  await shown(page, receipt);
  await replies(page).getByText("Your call has ended.").nth(1).waitFor();
  expect(await page.locator(".bubble").allInnerTexts()).toEqual([
    "refund refund later:7500 sleep:3900",
    "hello",
  ]);
  expect(await page.locator(".call .badge").allInnerTexts()).toEqual(["Cancelled", "Done", "Done", "Done"]);
  expect(await later.count()).toBe(0);
});
