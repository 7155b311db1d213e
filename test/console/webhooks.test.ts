import { Webhook } from "standardwebhooks";
import { expect, test } from "vitest";
import { WebhookState } from "../../src/base/contract.js";
import { answering, deliveriesOf, eventually, openWebhook, webhooksOf } from "../support/receiver.js";
import { startRota } from "../support/rota.js";
import { ask } from "../support/turns.js";
import { inspect } from "./inspect.js";
import { confirm, rowsOf, takeSecret, textsOf, told } from "./running.js";
import { button, refusedCalls, shown, visit } from "./visit.js";

test("a failing webhook comes first, its deliveries say why and are retried, and webhooks are made, changed and deleted", async () => {
  const rota = await startRota(answering({ webhooks: { retryDelays: ["1ms"] } }));
  let status = 500;
  const working = await openWebhook(rota);
  const failing = await openWebhook(rota, { eventTypes: ["turn.completed"] }, () => status);
  await Promise.all([ask(rota, "one"), ask(rota, "two"), ask(rota, "three")]);
  await eventually(async () => (await webhooksOf(rota))[1].givenUpCount).toBe(3);
  await working.received(3);

  const page = await visit(rota, "/webhooks", { tolerate: refusedCalls });
  const webhooks = rowsOf(page, "Webhooks");
  await shown(page, "Working");
  expect(await textsOf(webhooks)).toEqual([
    expect.stringMatching(/Failing .*500.* 3 0$/),
    expect.stringMatching(/Working 0 0$/),
  ]);
  await inspect(page, "webhooks");
  await page.getByRole("link", { name: "Overview" }).click();
  const problems = page.getByRole("list", { name: "Needs attention, in default" }).getByRole("listitem");
  expect(await problems.innerText()).toMatch(/^Webhook .*3 undelivered events.*500.*Failing$/s);
  await inspect(page, "overview-webhook");
  await problems.getByRole("link").click();
  const givenUp = rowsOf(page, "Given up");
  expect(await givenUp.first().innerText()).toMatch(/turn.completed.*500.*2 attempts/s);
  await inspect(page, "webhook");

  await button(page, "Rotate secret").click();
  await page.getByLabel("The old secret stops").selectOption("Now, because it has leaked");
  await inspect(page, "webhook-rotate");
  await confirm(page, "Rotate");
  const rotated = await takeSecret(page);
  status = 204;
  await button(givenUp.first(), "Retry").click();
  await told(page, "Sending turn.completed again");
  await eventually(async () => (await deliveriesOf(rota)).length).toBe(2);
  const { body, headers } = failing.requests.at(-1);
  expect(new Webhook(rotated).verify(body, headers)).toMatchObject({ type: "turn.completed" });
  expect(() => new Webhook(failing.secret).verify(body, headers)).toThrow();
  await page.locator(".page-header").getByText("2 given up").waitFor();
  await rota.restart(answering({ webhooks: { retryDelays: ["1h"] } }));
  status = 500;
  await ask(rota, "four");
  await eventually(async () => (await deliveriesOf(rota)).map(({ attempts }) => attempts)).toEqual([2, 2, 1]);
  await eventually(async () => (await webhooksOf(rota))[1].state).toBe(WebhookState.FAILING);
  status = 204;
  await button(page, "Retry all").click();
  await told(page, "Sending 3 deliveries again");
  await eventually(() => deliveriesOf(rota)).toEqual([]);
  expect(failing.requests).toHaveLength(11);

  await button(page, "Change").click();
  await page.getByLabel("Spending reaches a cap").check();
  await page.getByLabel("Other event types").fill("tool.finishd");
  await confirm(page, "Save");
  await page.getByRole("alert").getByText("“tool.finishd” is no event type").waitFor();
  await inspect(page, "webhook-form");
  await page.getByLabel("Other event types").fill("tool.finished");
  await confirm(page, "Save");
  await shown(page, "turn.completed, cap.reached, tool.finished");
  await button(page, "Delete").click();
  await confirm(page, "Delete");
  await told(page, "Deleted the webhook");

  await button(page, "New webhook").click();
  await page.getByLabel("URL").fill(failing.url);
  await page.getByLabel("Only with these labels").fill("team");
  await confirm(page, "Create");
  await shown(page, "Write the label “team” as name=value.");
  await page.getByLabel("Only with these labels").fill("team=Customer Care\nkey=a=b");
  await rota.close();
  await shown(page, "Reconnecting to the server");
  await confirm(page, "Create");
  await shown(page, "This was not sent");
  await rota.restart();
  await confirm(page, "Create");
  expect(await takeSecret(page)).toMatch(/^whsec_/);
  expect(await webhooksOf(rota)).toMatchObject([
    { id: working.webhookId },
    { url: failing.url, labels: { team: "Customer Care", key: "a=b" } },
  ]);
});
