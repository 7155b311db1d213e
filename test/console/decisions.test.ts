import { expect, test } from "vitest";
import { call } from "../support/model-double.js";
import { openShop } from "../support/shop.js";
import { ask, ended, logOf, messagesOf, outcomesOf, payloads, textOf } from "../support/turns.js";
import { button, refusedCalls, shown, visit } from "./visit.js";

/** The input is the call to make, as its name and then its arguments. */
const obey = ({ step, input }) => {
  const [name, ...rest] = input.split(" ");
  return step === 0 ? [call(name, rest.join(" "))] : ["done"];
};

async function openInbox(settings = {}) {
  const opened = await openShop(obey, settings);
  const page = await visit(opened.rota, "/approvals", { tolerate: refusedCalls });
  await shown(page, "Nothing is waiting for you");
  /** Has the agent ask, and opens that as it arrives. */
  const arrive = async (input) => {
    const turn = await ask(opened.rota, input);
    await page.locator(`a[data-row][href$="${turn.pendingApprovals[0].id}"]`).click();
    await page.locator(`[data-id="${turn.pendingApprovals[0].id}"] fieldset:enabled`).waitFor();
    return turn;
  };
  const resultOf = async (turn) => {
    await ended(opened.rota, turn);
    const [{ parts }] = (await messagesOf(opened.rota, turn)).slice(-2);
    return textOf(parts[0].kind.value.content);
  };
  return { ...opened, page, arrive, resultOf };
}

test("a call is approved, edited, approved for the session or rejected as it arrives", async () => {
  const { rota, shop, page, arrive, resultOf } = await openInbox();

  const plain = await arrive('shop__refund {"order":1}');
  await shown(page, "The agent's rules require approval for shop__refund.");
  expect(await page.title()).toBe("(1) Approvals · Rota");
  await page.keyboard.press("Shift+A");
  expect(await resultOf(plain)).toBe("refunded 1");

  const edited = await arrive('shop__refund {"order":2}');
  await page.keyboard.press("e");
  await page.getByLabel("Arguments").fill('{"order": "two"}');
  await button(page, "Approve with edits").click();
  await page.getByRole("alert").getByText("order").waitFor();
  await page.getByLabel("Arguments").fill('{"order": 20}');
  await page.getByLabel("Arguments").press("Control+Enter");
  expect(await resultOf(edited)).toContain("refunded 20");

  const rejected = await arrive('shop__refund {"order":3}');
  await button(page, "Reject").click();
  await page.getByLabel("Feedback").fill("Offer credit");
  await button(page, "Send rejection").click();
  expect(await resultOf(rejected)).toContain("Offer credit");

  const granted = await arrive('shop__refund {"order":4}');
  await button(page, "Approve for session").click();
  await ended(rota, granted);
  await ask(rota, 'shop__refund {"order":5}', { sessionId: granted.sessionId });
  expect(shop.calls.map(({ args }) => args.order)).toEqual([1, 20, 4, 5]);

  const cancelled = await arrive('shop__refund {"order":6}');
  await rota.turns.cancelTurn({ turnId: cancelled.id });
  await page.getByRole("status").getByText("Cancelled").waitFor();
  expect(await button(page, "Approve").count()).toBe(0);
});

test("an approver sees and sends arguments as they were written", async () => {
  const { rota, page, arrive } = await openInbox({ tools: { refund: {} } });

  const turn = await arrive('shop__refund {"amount":10.50,"lines":[1e2],"to":"acct\u202e21"}');
  expect(await page.locator(".approval dd").allTextContents()).toEqual([
    "10.50",
    "[\n  1e2\n]",
    "acct\\u202e21",
  ]);
  await button(page, "Edit arguments").click();
  const field = page.getByLabel("Arguments");
  const text = await field.inputValue();
  await field.fill(text.replace("1e2", "9007199254740993.0"));
  await button(page, "Approve with edits").click();
  // Rounded, it would have been taken.
  await page.getByRole("alert").waitFor();
  await field.fill(text.replace("1e2", "2e2"));
  await button(page, "Approve with edits").click();
  await ended(rota, turn);

  const [{ approval }] = payloads(await logOf(rota, turn), "approvalResolved");
  expect(approval.decision.value.argumentsJson.replace(/\s/g, "")).toBe(
    '{"amount":10.50,"lines":[2e2],"to":"acct\\u202e21"}',
  );
});

test("no character of a call's arguments is invisible, and emoji stay whole", async () => {
  const { page, arrive } = await openInbox({ tools: { refund: {} } });
  const emoji = "\u2764\ufe0f\u200d\u{1f525}";
  await arrive(`shop__refund {"to":"a\u3164\u200d\ufe0f\u{e0100}\u00a0b","note":"${emoji}"}`);
  expect(await page.locator(".approval dd").allTextContents()).toEqual([
    String.raw`a\u3164\u200d\ufe0f\udb40\udd00\u00a0b`,
    emoji,
  ]);
});

test("a question is answered by a choice or in words, and a plan is approved", async () => {
  const { rota, page, arrive, resultOf } = await openInbox({
    agent: { builtins: ["ask_user", "propose_plan"] },
  });
  const question = 'ask_user {"question":"Which colour?","choices":["Navy","Grey"]}';

  const chosen = await arrive(question);
  await button(page, "Grey").click();
  expect(await resultOf(chosen)).toContain("Grey");

  const typed = await arrive(question);
  await page.getByLabel("Your answer").fill("Green");
  await button(page, "Send answer").click();
  expect(await resultOf(typed)).toContain("Green");

  const planned = await arrive('propose_plan {"plan":"1. Look\\n2. Refund"}');
  expect(await page.locator(".approval li").allTextContents()).toEqual(["Look", "Refund"]);
  await button(page, "Approve plan").click();
  await ended(rota, planned);
  expect(await outcomesOf(rota, planned)).toEqual(["SUCCEEDED"]);
});

test("an unknown outcome has no Approve, and is settled in each of its three ways", async () => {
  const { rota, shop, page, arrive, resultOf } = await openInbox({
    // The connection to the tool breaks during each of the first three calls.
    tools: { ship: { run: () => (shop.calls.length > 3 ? "shipped" : shop.stop().then(shop.start)) } },
    agent: { tools: { shop__ship: { approval: "never" } } },
  });

  const happened = await arrive("shop__ship {}");
  expect(await page.locator(".approval button").allTextContents()).toEqual([
    "It happened",
    "It did not happen",
    "Run it again",
  ]);
  await page.keyboard.press("Shift+A");
  await button(page, "It happened").click();
  await page.getByLabel("What it did").fill("Parcel 7 left");
  await button(page, "Mark as done").click();
  expect(await resultOf(happened)).toContain("Parcel 7 left");

  const lost = await arrive("shop__ship {}");
  await button(page, "It did not happen").click();
  await button(page, "Mark as not done").click();
  await ended(rota, lost);
  expect(await outcomesOf(rota, lost)).toEqual(["REJECTED"]);

  const again = await arrive("shop__ship {}");

  await button(page, "Run it again").click();
  await button(page, "Yes, run it again").click();
  expect(await resultOf(again)).toBe("shipped");
  expect(shop.calls).toHaveLength(4);
});
