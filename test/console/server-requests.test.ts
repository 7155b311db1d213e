import { expect, test } from "vitest";
import { askAs, codeFor, linkOf, openCrm, publicUrl } from "../features/sign-in/issuer.js";
import { accepted, openTravelDesk, payUrl } from "../support/travel-desk.js";
import { submit } from "../support/turns.js";
import { inspect } from "./inspect.js";
import { button, refusedCalls, send, shown, visit } from "./visit.js";

test("a server's form, its page, its outage, its progress and its image are shown in the session", async () => {
  const { rota, packed, travel } = await openTravelDesk();
  const { sessionId } = await submit(rota, "book");
  const page = await visit(rota, `/sessions/${sessionId}`);
  const card = page.getByRole("article", { name: "Answer travel" });
  await card.getByLabel("Full name").fill("Ada");
  await card.getByLabel("Seat").selectOption("Aisle");
  await card.getByLabel("Meals").selectOption(["dinner"]);
  await page.reload();
  await card.getByLabel("Insurance").selectOption("no");
  await inspect(page, "server-form");
  await button(page, "Send to travel").click();
  await shown(page, accepted({ bags: 1, name: "Ada", seat: "a", meals: ["dinner"], insured: false }));

  await shown(page, "travel asked: Who travels?");

  await send(page, "pay");
  expect(await card.locator(".address").textContent()).toBe(payUrl);
  expect(await card.getByRole("link", { name: "Open pay.example" }).getAttribute("href")).toBe(payUrl);
  expect([await card.locator("a, img").count(), page.context().pages().length]).toEqual([1, 1]);
  await button(page, "I have done it").click();
  await shown(page, accepted());

  await travel.stop();
  await send(page, "pack");
  await shown(page, "Waiting for travel");
  await travel.start();
  await shown(page, "30%, Folding shirts");
  packed.open();
  await page.getByRole("progressbar").waitFor({ state: "detached" });
  expect(await page.locator(".call").count()).toBe(3);

  await send(page, "photo");
  await page.locator(".call img").waitFor();
});

test("a sign-in's card takes its code, and says when that is wrong", async () => {
  const { rota, crm } = await openCrm({}, { publicUrl });
  const turn = await askAs(rota, "ann");
  const page = await visit(rota, `/sessions/${turn.sessionId}`, { tolerate: refusedCalls });
  const field = page.getByRole("article", { name: "Sign in to crm" }).getByLabel("Code");
  await field.fill("wrong");
  await button(page, "Confirm the code").click();
  await shown(page, /code is not the one/);
  expect(await page.evaluate(() => JSON.stringify(sessionStorage))).not.toContain("wrong");
  await inspect(page, "sign-in-card");
  await field.fill(await codeFor(rota, "ann", linkOf(turn)));
  await button(page, "Confirm the code").click();
  await page.getByRole("article", { name: "Reply" }).getByText("done", { exact: true }).last().waitFor();
  expect(crm.calls).toEqual(["ann whoami"]);
});
