import { expect, test } from "vitest";
import { lock } from "../support/keys.js";
import { call, never } from "../support/model-double.js";
import { startRota } from "../support/rota.js";
import { openShop } from "../support/shop.js";
import { ask, ended, resolve, submit } from "../support/turns.js";
import { save } from "../support/versions.js";
import { inspect } from "./inspect.js";
import { button, refusedCalls, shown, signIn, visit } from "./visit.js";

const patiently = { timeout: 20_000 };
const rows = (page) => page.locator("a[data-row]");
const row = (page, title) => rows(page).filter({ hasText: title });
const titlesOn = async (page) =>
  (await rows(page).locator("strong").allTextContents()).map((each) => each.trim());
const lists = (page, titles) => expect.poll(() => titlesOn(page), patiently).toEqual(titles);

const echoing = {
  models: { main: { provider: "scripted", replies: [{ text: "Noted." }] } },
  agents: { support: { model: "main" } },
};

test("a search finds a title, a phrase, an id, any label and any user, and links to the message", async () => {
  const rota = await startRota(echoing);
  const create = async (title, rest) => (await rota.sessions.createSession({ title, ...rest })).session;
  const care = await create("Care", {
    userId: "ana",
    labels: { team: "Customer Care", "cost centre": "50%20" },
  });
  await create("Sales", { userId: "ana", labels: { team: "Sales" } });
  await create("Encoded", { userId: "dXNlcjE=" });
  const story =
    "I ordered it for my mother's birthday last month, and the <b>kettle</b> leaks at x=5, so I would like a refund.";
  const turn = await ask(rota, story, { newSession: { title: "Broken appliance", userId: "customer-17" } });
  await ask(rota, "Hello?", { sessionId: turn.sessionId });
  const isIndexed = async () => (await rota.sessions.listSessions({ query: "hello" })).sessions.length;
  await expect.poll(isIndexed, patiently).toBe(1);
  const page = await visit(rota, "/sessions");
  const field = page.getByLabel("Search sessions");
  await field.fill("appliance");
  await button(page, "Search").click();
  await page.waitForURL(/q=appliance/);

  for (const [text, titles] of [
    ["appliance", ["Broken appliance"]],
    [care.id, ["Care"]],
    ["dXNlcjE=", ["Encoded"]],
    ["team=Customer Care", ["Care"]],
    ["ana team=Sales", ["Sales"]],
    ["cost centre=50%20", ["Care"]],
    ["team=Sales ana", ["Sales"]],
    ["team=Customer", []],
    ["leaks x=5", ["Broken appliance"]],
    ["ana", ["Sales", "Care"]],
    ["kettles refunded", ["Broken appliance"]],
  ]) {
    await field.fill(text);
    await field.press("Enter");
    await (titles.length > 0 ? lists(page, titles) : shown(page, "No session matches"));
  }
  expect(await field.evaluate((input) => input.matches(":focus"))).toBe(true);
  await page.reload();
  await shown(page, "<b>kettle</b> leaks");
  expect(await page.locator("mark").allTextContents()).toEqual(["kettle", "refund"]);
  await inspect(page, "search");
  expect(await rows(page).getAttribute("href")).toContain(`/sessions/${turn.sessionId}?turn=${turn.id}`);
});

test("rows have true states, and lead to badly rated turns and to a child's parent", async () => {
  const scripts = {
    hang: [never],
    fail: [{ status: 400 }],
    delegate: [call("delegate", { agent: "support", input: "refund" })],
    refund: [call("shop__refund", { order: 1 })],
  };
  const { rota } = await openShop(
    ({ input, step }) => (step === 0 && scripts[input]) || ["Your order is on its way."],
    { agent: { delegates: ["support"] } },
  );
  const userId = "maria.fernandez@example.com";
  const start = (title, text, send = ask) => send(rota, text, { newSession: { title, userId } });
  const liked = await start("Liked", "Where is it?");
  const disliked = await start(
    "Where is the parcel that I ordered for my mother's birthday?",
    "Where is it?",
  );
  await rota.turns.rateTurn({ turnId: liked.id, score: 1 });
  await rota.turns.rateTurn({ turnId: disliked.id, score: -1, comment: "It never came" });
  await start("Gift card", "fail");
  await start("Slow", "hang", submit);
  const parent = await start("Big refund", "delegate");
  const page = await visit(rota, "/sessions");

  for (const [title, state] of [
    ["Liked", "Idle"],
    ["Gift card", "Failed"],
    ["Slow", "Running"],
    ["Big refund", "Needs a decision"],
  ])
    await row(page, title).getByText(state, { exact: true }).waitFor();
  await inspect(page, "list");
  await page.setViewportSize({ width: 375, height: 760 });
  await row(page, "Liked").getByText(userId).waitFor();
  await row(page, "Liked").locator("time").waitFor();

  await page.getByLabel("Show").selectOption("running");
  await lists(page, ["Slow"]);
  await page.getByLabel("Show").selectOption("rated");
  await shown(page, "It never came");
  await row(page, "Where is the parcel").waitFor();
  expect(await rows(page).getAttribute("href")).toBe(`/sessions/${disliked.sessionId}?turn=${disliked.id}`);
  await page.getByLabel("Score at most").fill("1");
  await page.keyboard.press("Enter");
  await row(page, "Liked").getByText("Asked: Where is it?").waitFor();
  await inspect(page, "rated");

  await page.goto(`${rota.url}/sessions?parent=${parent.sessionId}`);
  await page.getByRole("link", { name: "Big refund" }).waitFor();
  await page.getByLabel("Show").selectOption("waiting");
  await expect.poll(() => rows(page).count(), patiently).toBe(1);
  await rows(page).click();
  await page.getByRole("link", { name: "Child of Big refund" }).click();
  await page.getByRole("heading", { name: "Big refund" }).waitFor();
  await page.locator(".page-header").getByText("Needs a decision").waitFor();
  await resolve(rota, (await rota.approvals.listApprovals({})).approvals[0], "approve");
  await ended(rota, parent);
  await page.locator(".page-header").getByText("Idle").waitFor();
});

test("the latest activity comes first, but never moves a row under the pointer, and going back finds the same place", async () => {
  const rota = await startRota(echoing);
  const ids = [];
  for (let index = 0; index < 27; index++)
    ids.push(
      (await rota.sessions.createSession({ title: `Order ${index}`, labels: { a: "b c" } })).session.id,
    );
  const orders = (...numbers) => numbers.map((number) => `Order ${number}`);
  const downFrom = (first, length) => Array.from({ length }, (_, index) => first - index);
  const page = await visit(rota, "/sessions?q=a%3Db+c", { tolerate: refusedCalls });
  await lists(page, orders(...downFrom(26, 25)));

  await row(page, "Order 24").hover();
  await ask(rota, "Hello", { sessionId: ids[20] });
  await rota.sessions.deleteSession({ sessionId: ids[25] });
  await ask(rota, "Hello", { sessionId: ids[0] });
  await row(page, "Order 20").getByText("Noted.").waitFor();
  await row(page, "Order 25").getByText("Deleted").waitFor();
  await button(page, "Show the latest").waitFor();
  expect(await titlesOn(page)).toEqual(orders(...downFrom(26, 25)));
  await page.mouse.move(0, 0);
  const latest = orders(0, 20, 26, 24, 23, 22, 21, ...downFrom(19, 18));
  await lists(page, latest);

  await row(page, "Order 5").scrollIntoViewIfNeeded();
  const place = await row(page, "Order 5").boundingBox();
  const crumb = page.locator(".page-header").getByRole("link", { name: "Sessions" });
  for (const goBack of [() => page.goBack(), () => page.reload().then(() => crumb.click())]) {
    await row(page, "Order 5").click();
    await page.getByRole("heading", { name: "Order 5" }).waitFor();
    await ask(rota, "Hello", { sessionId: ids[5] });
    await goBack();
    await lists(page, latest);
    expect(await row(page, "Order 5").boundingBox()).toEqual(place);
    expect(await page.getByLabel("Search sessions").inputValue()).toBe("a=b c");
  }
  await button(page, "Show the latest").click();
  await expect.poll(async () => (await titlesOn(page))[0], patiently).toBe("Order 5");

  await button(page, "Next page").click();
  await lists(page, orders(1));
  await page.keyboard.press("j");
  await page.keyboard.press("Enter");
  await shown(page, "No messages yet");
  await rota.sessions.deleteSession({ sessionId: ids[1] });
  await page.reload();
  await shown(page, "Not found");
});

test("a session is renamed by those who may, and names its agent's version and its source", async () => {
  const server = await startRota(echoing);
  const { as } = await lock(server);
  const [admin, viewer] = [await as("admin"), await as("viewer")];
  const version = await save(admin, "support", {}, { note: "A kinder tone" });
  const source = await ask(admin, "Hello", { newSession: { title: "The first try", userId: "ana" } });
  const { id: sessionId } = (await admin.sessions.forkSession({ sessionId: source.sessionId })).session;
  await admin.sessions.updateSession({ sessionId, labels: { team: "Customer Care" } });
  await ask(admin, "Again", { sessionId, agentId: "support", agentVersionId: version.id });
  const enter = async ({ secret }) => {
    const page = await visit(server, `/sessions/${sessionId}`, { tolerate: refusedCalls });
    await signIn(page, secret);
    await button(page, "Session details").waitFor();
    return page;
  };

  const page = await enter(admin);
  await page.getByRole("link", { name: "Forked from The first try" }).waitFor();
  await button(page, "Rename").click();
  await page.getByLabel("Title").fill("x".repeat(2000));
  await page.keyboard.press("Enter");
  await page.getByRole("alert").getByText("1024").waitFor();
  await page.getByLabel("Title").fill("The <i>second</i> try");
  await inspect(page, "rename");
  await page.keyboard.press("Escape");
  await page.reload();
  await button(page, "Rename").click();
  await page.getByLabel("Title").press("Enter");
  await page.getByRole("heading", { name: "The <i>second</i> try" }).waitFor();
  await button(page, "Session details").click();
  await page.getByRole("dialog").getByText("A kinder tone").waitFor();
  await inspect(page, "details");
  await page.getByRole("link", { name: "team=Customer Care" }).click();
  await lists(page, ["The <i>second</i> try"]);

  const { secret } = await admin.operator.createToken({ grant: { sessionIds: [sessionId], readOnly: true } });
  const [asViewer, asToken] = [await enter(viewer), await enter({ secret })];
  for (const each of [asViewer, asToken]) expect(await button(each, "Rename").count()).toBe(0);
  await shown(asToken, "Forked from a session that is deleted or out of reach");
  await button(asToken, "Session details").click();
  await asToken.getByRole("dialog").getByText("support").waitFor();
  expect(await asToken.getByRole("link", { name: "support" }).count()).toBe(0);
});
