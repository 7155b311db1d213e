import { expect, test } from "vitest";
import { MemoryScope } from "../../src/base/contract.js";
import { answering } from "../support/receiver.js";
import { startRota } from "../support/rota.js";
import { ask } from "../support/turns.js";
import { inspect } from "./inspect.js";
import { confirm, rowsOf, textsOf, told } from "./running.js";
import { button, refusedCalls, shown, visit } from "./visit.js";

test("memories are paged, searched, edited without losing text, and deleted with no row moving under the pointer", async () => {
  const rota = await startRota(answering());
  const { session } = await rota.sessions.createSession({ title: "Refund of order 4242" });
  const turn = await ask(rota, "hi", { sessionId: session.id });
  const add = async (scopeId, content, rest = {}) =>
    (await rota.memory.memorize({ scope: MemoryScope.USER, scopeId, content, ...rest })).memory;
  for (let index = 0; index < 24; index++) await add("bob", `Ordered parcel ${index}`);
  await add("", "Refunds over 100 need a manager. ".repeat(6), { scope: MemoryScope.TENANT });
  await add("ann", "Lives in <b>Lyon</b>");
  const refund = await add("ann", "Prefers refunds to the original card", {
    turnId: turn.id,
    tags: ["billing"],
  });
  const newest = await add("ann", "Has a cat");

  const page = await visit(rota, "/memories", { tolerate: refusedCalls });
  const rows = rowsOf(page, "Memories");
  const source = page.getByRole("link", { name: "Refund of order 4242" });
  expect(await source.getAttribute("href")).toContain(turn.id);
  await inspect(page, "memories");
  await page.getByRole("link", { name: "Tenant" }).click();
  await expect.poll(() => rows.count()).toBe(1);
  await rows.hover();
  await page.goBack();
  await shown(page, "Has a cat");
  expect(await rows.first().innerText()).toContain("Has a cat");
  await button(page, "Next page").click();
  await expect.poll(() => rows.count()).toBe(3);

  await page.getByLabel("Search memories").fill("refunding");
  await page.getByLabel("Search memories").press("Enter");
  await shown(page, "These are not search results");
  await page.getByRole("link", { name: "ann", exact: true }).first().click();
  await expect.poll(() => textsOf(rows)).toEqual([expect.stringContaining("original card")]);

  await button(page, "Edit").click();
  const text = page.getByRole("dialog").getByRole("textbox", { name: "Text" });
  await text.fill("x".repeat(9000));
  await confirm(page, "Save");
  await page.getByRole("alert").getByText("content").waitFor();
  await text.fill("Prefers refunds as vouchers");
  await inspect(page, "memory-edit");
  await page.keyboard.press("Escape");
  await page.reload();
  await button(page, "Edit").click();
  expect(await text.inputValue()).toBe("Prefers refunds as vouchers");
  await rota.memory.updateMemory({ memoryId: refund.id, tags: ["vip"] });
  await confirm(page, "Save");
  await told(page, "Saved “Prefers refunds as vouchers”");
  await shown(page, "fact · vip");

  await page.getByLabel("Search memories").fill("");
  await button(page, "Find").click();
  const target = button(rows.filter({ hasText: "vouchers" }), "Delete");
  await shown(page, "Lives in <b>Lyon</b>");
  await target.hover();
  const place = await target.boundingBox();
  await rota.memory.deleteMemory({ memoryId: newest.id });
  await add("ann", "Has a dog");
  await shown(page, "Has a dog");
  expect(await target.boundingBox()).toEqual(place);
  await target.click();
  await confirm(page, "Delete");
  await told(page, "Deleted “Prefers refunds as vouchers”");
  const { memories } = await rota.memory.listMemories({ scope: MemoryScope.USER, scopeId: "ann" });
  expect(memories.map(({ content }) => content)).toEqual(["Has a dog", "Lives in <b>Lyon</b>"]);
});
