import { expect, test } from "vitest";
import { call } from "../support/model-double.js";
import { nextApproval } from "../support/payments.js";
import { openShop } from "../support/shop.js";
import { ended, resolve, submit } from "../support/turns.js";
import { inspect } from "./inspect.js";
import { shown, visit } from "./visit.js";

test("each settled call says what was asked and what was decided, and a failed one says why", async () => {
  const ship = call("shop__ship", { order: 988 });
  const steps = [
    [call("ask_user", { question: "Which **colour**?" }), "answer", { text: "Navy" }],
    [call("ask_user", { question: "And which size?" }), "reject", {}],
    [call("propose_plan", { plan: "1. Look at **K-77**\n2. Refund" }), "approve", {}],
    [call("shop__refund", { order: 40 }), "approve", { argumentsJson: '{"order":15}' }],
    [ship, "reject", { feedback: "No parcel in the depot" }],
    [ship, "answer", { text: "Parcel 7 left" }],
    [ship, "retry", {}],
    [call("shop__lookup")],
  ];
  let shipments = 0;
  const { rota, shop } = await openShop(({ step }) => [steps[step]?.[0] ?? "done"], {
    tools: {
      // The connection to the tool breaks during each of the first three calls.
      ship: { run: () => (++shipments > 3 ? "shipped" : shop.stop().then(shop.start)) },
      lookup: { run: () => Promise.reject(new Error("The ledger is <b>locked</b>")) },
    },
    agent: {
      builtins: ["ask_user", "propose_plan"],
      tools: { shop__ship: { approval: "never" }, shop__lookup: { approval: "never" } },
    },
  });
  const turn = await submit(rota, "Go");
  const seen = [];
  for (const [, decision, value] of steps.slice(0, -1)) {
    seen.push(await nextApproval(rota, turn, ...seen));
    await resolve(rota, seen.at(-1), decision, value, { actor: "meg" });
  }
  await ended(rota, turn);

  const page = await visit(rota, `/sessions/${turn.sessionId}`, { viewport: { width: 1280, height: 1400 } });
  await shown(page, "Navy");
  expect(await page.locator(".call .badge").allInnerTexts()).toEqual([
    "Answered",
    "Declined",
    "Approved",
    "Done",
    "Did not happen",
    "Marked as done",
    "Done, run twice",
    "Failed",
  ]);
  const notes = await page.locator(".call-note").allInnerTexts();
  expect(notes.map((note) => note.replace(/\n+/g, " | "))).toEqual([
    "Which colour? | Answered by meg | Navy",
    "And which size? | Declined by meg",
    "Look at K-77 | Refund | Approved by meg",
    "Approved with edits by meg",
    "The call got no answer. | Marked as not done by meg | No parcel in the depot",
    "The call got no answer. | Marked as done by meg | Parcel 7 left",
    "The call got no answer. It may have had its effect before it was run again. | Run again by meg",
    "The ledger is <b>locked</b>",
  ]);
  await page.getByText("Edited to order: 15").click();
  expect((await page.locator(".payloads").innerText()).replace(/\s+/g, " ")).toBe(
    "As the agent proposed it order 40 As edited and approved order 15 Result refunded 15",
  );
  await inspect(page, "settled-calls");
});
