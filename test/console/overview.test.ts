import { expect, test } from "vitest";
import { holding, lock } from "../support/keys.js";
import { never, startModelDouble } from "../support/model-double.js";
import { spawnRota } from "../support/process.js";
import { startRota } from "../support/rota.js";
import { ask, submit } from "../support/turns.js";
import { inspect } from "./inspect.js";
import { button, refusedCalls, shown, signIn, visit } from "./visit.js";

const stat = (page, name) =>
  page.locator(".stats > div", { has: page.getByText(name, { exact: true }) }).locator(".figure");
const verdict = (page, text) => page.locator(".page-header .badge", { hasText: text }).waitFor();

test("what is wrong comes first, and a server that is dead or frozen is never healthy", async () => {
  const down = await startModelDouble(() => [{ status: 503, message: "Overloaded." }]);
  const hung = await startModelDouble(() => [never]);
  const rota = await spawnRota({
    models: { hung: hung.config, down: { ...down.config, retryDelay: "50ms" } },
    agents: { support: { model: "down" }, slow: { model: "hung" } },
    health: { timeout: "20s", modelSilence: "50ms" },
  });
  const page = await visit(rota, "/overview", {
    tolerate: refusedCalls,
    viewport: { width: 1280, height: 800 },
  });
  await verdict(page, "Healthy");
  await rota.kill();
  await verdict(page, "No answer");
  await page.getByRole("alert").getByText("The server does not answer").waitFor();
  expect(await page.getByText("Healthy").count()).toBe(0);
  await inspect(page, "overview-dead");

  await rota.start();
  await submit(rota, "think", { agentId: "slow" });
  const title = "A parcel that was left with a neighbour who has since moved away";
  await submit(rota, "go", { agentId: "support", newSession: { title } });
  const problems = page.getByRole("list", { name: "Needs attention" }).getByRole("listitem");
  await problems
    .first()
    .filter({ hasText: /models\.down.*Overloaded.*Failing/ })
    .waitFor();
  await problems.getByText("1 call in flight with no text").waitFor();
  const waiting = page.getByRole("list", { name: "Waiting for a model" }).getByRole("link", { name: title });
  await waiting.waitFor();
  for (const each of [problems.last(), waiting]) expect((await each.boundingBox()).y).toBeLessThan(700);
  await expect.poll(() => stat(page, "Waiting for a model").innerText()).toBe("1");
  await inspect(page, "overview-trouble");

  rota.signal("SIGSTOP");
  await verdict(page, "No answer");
  await page.getByRole("list", { name: "What was wrong then" }).waitFor();
  expect(await page.getByText("Healthy").count()).toBe(0);
  rota.signal("SIGCONT");
  await waiting.click();
  await shown(page, "Waiting out an outage of down");
  await verdict(page, "Awaits a model");
});

test("an operator sees one tenant at a time, chooses it from a list, and shares links that name it", async () => {
  const model = await startModelDouble(({ input }) => (input === "hang" ? [never] : ["hi"]));
  const rota = await startRota({ models: { main: model.config }, agents: { support: { model: "main" } } });
  const { root, as } = await lock(rota);
  const acme = holding(rota, root.secret, { "rota-tenant": "acme" });
  for (const _ of [1, 2]) await submit(acme, "hang");
  const { sessionId } = await ask(root, "hello", { newSession: { title: "The operator's own" } });
  const options = { tolerate: refusedCalls, permissions: ["clipboard-read", "clipboard-write"] };
  const page = await visit(rota, "/overview?minutes=5", options);
  const turns = page.getByRole("figure", { name: "Throughput" }).locator(".figure");
  const figures = async () => {
    // Under the pointer a chart gives the figure of one bar.
    await page.mouse.move(0, 0);
    return Promise.all([stat(page, "Running").innerText(), turns.innerText()]);
  };
  await signIn(page, root.secret);
  expect(await figures()).toEqual(["0", "1 turn"]);
  expect(page.url()).toBe(`${rota.url}/t/default/overview?minutes=5`);
  expect(await button(page, "5 min").getAttribute("aria-pressed")).toBe("true");

  await page.goto(`${rota.url}/t/acmee/overview`);
  await shown(page, "No tenant named “acmee” is in use");
  await inspect(page, "unknown-tenant");
  await button(page, "Choose a tenant").click();
  const listed = page.getByRole("navigation", { name: "Tenants" }).getByRole("link");
  await expect.poll(() => listed.allInnerTexts()).toEqual(["acme", "default"]);
  await inspect(page, "tenants");
  await page.getByLabel("Find a tenant").fill("AC");
  await listed.first().click();
  await shown(page, "Now, in acme");
  expect(await figures()).toEqual(["2", "2 turns"]);
  expect(await page.getByText("No tenant named").count()).toBe(0);

  await page.goto(`${rota.url}/sessions/${sessionId}`);
  await button(page, "Copy link").click();
  const link = `${rota.url}/t/default/sessions/${sessionId}`;
  await expect.poll(() => page.evaluate(() => navigator.clipboard.readText())).toBe(link);
  const hrefs = await page.locator("a[href]").evaluateAll((links) => links.map(({ pathname }) => pathname));
  expect(hrefs.filter((path) => !path.startsWith("/t/default/"))).toEqual([]);

  const other = await visit(rota, link.slice(rota.url.length), options);
  await signIn(other, (await as("admin")).secret);
  await shown(other, "It leads to default, and you are signed in to acme.");
  await inspect(other, "other-tenant");
  await button(other, "Sign in as someone else").click();
  await signIn(other, (await as("operator")).secret);
  await other.getByRole("heading", { name: "The operator's own" }).waitFor();

  await button(other, "Settings").click();
  await button(other, "Sign out").click();
  await signIn(other, (await as("viewer")).secret);
  await other.getByRole("link", { name: "Overview" }).click();
  await shown(other, "Now, in acme");
  expect(other.url()).toBe(`${rota.url}/overview`);
  expect(await other.getByTitle("Change tenant").count()).toBe(0);
});
