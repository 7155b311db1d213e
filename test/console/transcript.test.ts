import { expect, test } from "vitest";
import { Role } from "../../src/base/contract.js";
import { lock } from "../support/keys.js";
import { call, never } from "../support/model-double.js";
import { startRota } from "../support/rota.js";
import { openShop } from "../support/shop.js";
import { ask, ended, gate, messagesOf, resolve, say, submit } from "../support/turns.js";
import { inspect } from "./inspect.js";
import { button, refusedCalls, shown, signIn, visit } from "./visit.js";

const patiently = { timeout: 20_000 };
const said = (page, ...texts) =>
  expect.poll(() => page.locator(".bubble, .reply .prose").allTextContents(), patiently).toEqual(texts);
const message = (page, text) => page.getByRole("article", { name: "Message" }).filter({ hasText: text });
const dot =
  "iVBORw0KGgoAAAANSUhEUgAAAAEAAAABCAYAAAAfFcSJAAAADUlEQVR42mNk+M9QDwADhgGAWjR9awAAAABJRU5ErkJggg==";

test("the latest message is edited in place, an earlier one in a fork, and a fork works as any session does", async () => {
  const { rota, model, shop } = await openShop(({ input, step }) => {
    if (input.endsWith("Refund order 40") && step === 0) return [call("shop__refund", { order: 40 })];
    return input.endsWith("Thnaks") ? ["You are", never] : [`re ${input.split("\n").at(-1)}`];
  });
  const refund = await ask(rota, "Refund order 40", { newSession: { title: "Broken glasses" } });
  const { sessionId } = refund;
  await resolve(rota, refund.pendingApprovals[0], "approve", { argumentsJson: '{"order":15}' });
  await ended(rota, refund);
  await submit(rota, "Thnaks", { sessionId });
  const page = await visit(rota, `/sessions/${sessionId}`, { tolerate: refusedCalls });
  const field = page.getByLabel("Your message");
  const edit = (text) => button(message(page, text), "Edit and resend").click();

  await shown(page, "You are");
  await edit("Thnaks");
  await field.fill("Thanks");
  await page.keyboard.press("Escape");
  await page.reload();
  await edit("Thnaks");
  expect(await field.inputValue()).toBe("Thanks");
  await button(page, "Resend").click();
  const whole = ["Refund order 40", "re Refund order 40", "Thnaks", "You are", "Thanks", "re Thanks"];
  await said(page, ...whole);
  expect(await page.getByRole("log").innerText()).toMatch(/You are.*Replaced by the next turn.*Thanks/s);
  expect(await page.getByRole("log").innerText()).not.toMatch(/[\da-f]{8}-[\da-f]{4}/);
  await button(page, "Regenerate").waitFor();
  await inspect(page, "edited");

  await button(page, "Fork from here").last().click();
  await shown(page, "Copied from another session up to here");
  const fork = page.url();
  expect(await page.locator("h1").innerText()).toMatch(/^Broken glasses \(fork, /);
  await page.locator(".call summary", { hasText: "order: 15" }).waitFor();
  await page.locator(`a[href="/sessions/${sessionId}/turns/${refund.id}"]`).waitFor();
  await inspect(page, "fork");

  // Nothing of the fork depends on its source, but for the links to it.
  await rota.sessions.deleteSession({ sessionId });
  await page.reload();
  await page.locator(".call summary", { hasText: "order: 15" }).waitFor();
  await button(page, "Fork from here").first().click();
  await said(page, ...whole.slice(0, 2));
  await button(page, "Regenerate").click();
  expect(await field.inputValue()).toBe("Refund order 40");
  await page.goto(fork);

  await edit("Refund order 40");
  await shown(page, "This goes on in a fork");
  await field.fill("What was done?");
  await inspect(page, "resend");
  await page.route("**/SubmitTurn", (route) => route.fetch().then(() => route.abort()), { times: 1 });
  await button(page, "Send in a fork").click();
  await said(page, "What was done?", "re What was done?");
  await page.getByText("What tools did after this point in the other session is not undone").click();
  await shown(page, "shop__refund · order: 15 · Succeeded");
  expect(JSON.stringify(model.requests.at(-1).messages)).toMatch(/shop__refund.*15/);
  expect((await rota.sessions.listSessions({})).sessions).toHaveLength(3);
  expect(shop.calls).toHaveLength(1);
});

test("imported messages and images are shown, and each person rates a turn as their credential allows", async () => {
  const { rota } = await openShop(() => ["That is a green dot."]);
  const { as } = await lock(rota);
  const [admin, viewer] = [await as("admin"), await as("viewer")];
  const history = [
    { role: Role.USER, parts: say("Is my order late?") },
    { role: Role.ASSISTANT, parts: say("It is due on Thursday.") },
  ];
  const image = {
    name: "dot.png",
    contentType: "image/png",
    content: { case: "data", value: Buffer.from(dot, "base64") },
  };
  const input = [...say("What is this?"), { kind: { case: "file", value: image } }];
  const turn = await ask(admin, "", { input, newSession: { history } });
  await admin.turns.rateTurn({
    turnId: turn.id,
    rater: "Quality team",
    score: -1,
    comment: "<b>Too</b> short",
  });
  const ratings = async () =>
    (await admin.turns.listRatings({})).ratings.map(({ score, comment }) => `${score} ${comment}`).sort();
  const page = await visit(rota, `/sessions/${turn.sessionId}`, { tolerate: refusedCalls });
  const signInAgain = async (secret) => {
    await button(page, "Settings").click();
    await button(page, "Sign out").click();
    await signIn(page, secret);
  };
  await signIn(page, admin.secret);
  await page.getByRole("img", { name: "dot.png" }).evaluate((picture) => picture.decode());
  expect(await page.getByRole("log").innerText()).toMatch(/Thursday.*Imported up to here.*What is this/s);
  await button(page, "Enlarge dot.png").click();
  await inspect(page, "picture");
  await page.keyboard.press("Escape");

  await button(page, "Good answer").click();
  await button(page, "2 ratings").click();
  await page.getByLabel("Comment (optional)").fill("Right, and brief");
  await inspect(page, "rating");
  await button(page, "Save").click();
  await button(page, "Right, and brief").waitFor();
  await page.reload();
  await button(page, "Bad answer").click();
  await page.getByRole("button", { name: "Bad answer", pressed: true }).waitFor();
  expect(await ratings()).toEqual(["-1 <b>Too</b> short", "-1 Right, and brief"]);
  await inspect(page, "rated");

  await signInAgain(viewer.secret);
  await button(page, "2 ratings").click();
  await shown(page, "<b>Too</b> short");
  await page.keyboard.press("Escape");
  expect(
    await page.getByRole("button", { name: /Good answer|Edit and resend|Regenerate|Fork from/ }).count(),
  ).toBe(0);

  // A token for one session cannot fork, so it edits only the latest message. It sees only its own rating.
  await signInAgain((await admin.operator.createToken({ grant: { sessionIds: [turn.sessionId] } })).secret);
  await button(page, "Good answer").click();
  await button(page, "Add a comment").click();
  expect(await ratings()).toHaveLength(3);
  await button(page, "Remove my rating").click();
  await expect.poll(ratings, patiently).toHaveLength(2);
  await button(page, "Edit and resend").click();
  await button(page, "Resend").click();
  await expect.poll(() => page.getByRole("img", { name: "dot.png" }).count(), patiently).toBe(2);
});

test("a link lands on its turn far from the end, and coming back from a child returns to the same place", async () => {
  const replies = [
    {
      when: { input: "^question 7$" },
      toolCalls: [{ name: "delegate", arguments: { agent: "analyst", input: "Count" } }],
    },
    { text: ["Answer to {{input}}."] },
  ];
  const rota = await startRota({
    models: {
      main: {
        provider: "scripted",
        replies: [{ when: { tool: "delegate" }, text: ["Counted."] }, ...replies],
      },
    },
    agents: { support: { model: "main", delegates: ["analyst"] }, analyst: { model: "main" } },
  });
  const turns = [await submit(rota, "question 0")];
  const { sessionId } = turns[0];
  for (let index = 1; index < 90; index++) turns.push(await submit(rota, `question ${index}`, { sessionId }));
  await ended(rota, turns.at(-1));
  const page = await visit(rota, `/sessions/${sessionId}?turn=${turns[6].id}`);
  const log = page.getByRole("log");
  const topOf = async (locator) => Math.round((await locator.boundingBox()).y - (await log.boundingBox()).y);
  const isAt = (locator, top) =>
    expect.poll(async () => Math.abs((await topOf(locator)) - top), patiently).toBeLessThan(3);

  await isAt(page.locator(".row[data-linked]", { hasText: "question 6" }), 48);
  await inspect(page, "linked");
  const child = page.getByRole("link", { name: "Open the session of analyst" });
  const before = await topOf(child);
  await log.hover();
  await page.mouse.wheel(0, 130);
  await isAt(child, before - 130);
  // The list ignores the pointer just after a scroll, and Playwright would then scroll to try its click again.
  await expect.poll(() => child.evaluate((link) => getComputedStyle(link).pointerEvents)).toBe("auto");
  await child.click();
  await shown(page, "Answer to Count.");
  await page.goBack();
  await isAt(child, before - 130);

  const answer = (await messagesOf(rota, turns[0])).findLast(({ turnId }) => turnId === turns[40].id);
  await page.goto(`${rota.url}/sessions/${sessionId}?turn=${turns[40].id}&message=${answer.id}`);
  await isAt(page.locator(".row[data-linked]", { hasText: "Answer to question 40." }), 48);
  await page.goto(`${rota.url}/sessions/${sessionId}?turn=gone`);
  await shown(page, "What this link points to is not in the transcript.");
  await shown(page, "Answer to question 89.");
});

test.each([
  ["under the pointer", {}],
  ["on a touch screen", { hasTouch: true, isMobile: true, viewport: { width: 375, height: 760 } }],
])(
  "a call's arguments stream in, and its card stays still %s while the transcript grows",
  async (_, device) => {
    const rest = gate();
    const { rota } = await openShop(() => [
      call("shop__refund", '{"order":4'),
      rest.opened,
      { moreArgs: "2}" },
    ]);
    const { sessionId } = await submit(rota, "Refund");
    const page = await visit(rota, `/sessions/${sessionId}`, device);
    await page.locator(".call summary", { hasText: '{"order":4' }).waitFor();
    rest.open();
    await page.locator(".call summary", { hasText: "order: 42" }).waitFor();
    const approve = button(page, "Approve");
    await (device.hasTouch ? approve.waitFor() : approve.hover());
    const settledTop = () =>
      approve.evaluate(async (element) => {
        for (const _ of [1, 2, 3]) await new Promise(requestAnimationFrame);
        return element.getBoundingClientRect().top;
      });
    const top = await settledTop();

    await rota.artifacts.putArtifact({ sessionId, path: "above.txt", content: Buffer.from("x") });
    await shown(page, "above.txt");
    expect(Math.abs((await settledTop()) - top)).toBeLessThan(1);
    await submit(rota, "Below\n".repeat(30), { sessionId });
    await shown(page, "Below");
    expect(Math.abs((await settledTop()) - top)).toBeLessThan(1);
  },
);
