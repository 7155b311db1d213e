import { expect, test } from "vitest";
import { actingFor } from "../support/keys.js";
import { startModelDouble } from "../support/model-double.js";
import { startRota } from "../support/rota.js";
import { inStore } from "../support/storage.js";
import { ask } from "../support/turns.js";
import { inspect } from "./inspect.js";
import { confirm, rowsOf, textsOf, told } from "./running.js";
import { button, shown, visit } from "./visit.js";

test("usage adds up by day, agent and user against the caps, and an unpriced call is not free", async () => {
  const model = await startModelDouble(() => ["Done."]);
  // Each call takes 100 tokens in and 10 out, and a priced one costs 1.25.
  const rota = await startRota({
    models: { main: { ...model.config, prices: { input: 12_500, output: 0 } }, local: model.config },
    agents: { support: { model: "main" }, triage: { model: "local" } },
  });
  const askAs = async (userId, agentId, clients = rota) =>
    ask(clients, "hi", { sessionId: (await clients.sessions.createSession({ userId, agentId })).session.id });
  await Promise.all([askAs("ann", "support"), askAs("ann", "triage")]);
  await inStore(rota.storage, "update usage_outbox set call_time = '2020-03-01T00:30:00.000Z'");
  await rota.operator.sweep({});
  await Promise.all([
    askAs("ann", "support"),
    askAs("bartholomew.featherstonehaugh@example.com", "triage"),
    askAs("", "support"),
    askAs("eve", "support", actingFor(rota, "acme")),
  ]);

  const page = await visit(rota, "/usage?from=2020-03-01", { timezoneId: "America/Chicago" });
  const rows = () => textsOf(rowsOf(page, "Usage"));
  await shown(page, "Day (UTC)");
  expect(await textsOf(page.getByLabel("Totals"))).toEqual([
    "Cost 3.75 + 2 unpriced calls Model calls 5 Tokens in 500 Tokens out 50",
  ]);
  expect((await rows()).at(-1)).toMatch(/^Sun,? 1 Mar 2020 2 200 20 1.25 \+ 1 unpriced call$/);
  await button(page, "By agent").click();
  await expect.poll(rows).toEqual(["support 3 300 30 3.75", "triage 2 200 20 No price"]);

  await button(page, "Set caps").click();
  await page.getByLabel("For the tenant").fill("2");
  await page.getByLabel("For each user").fill("1.5");
  await shown(page, "this cap stops every turn at once");
  await inspect(page, "caps");
  await page.getByLabel("For the tenant").fill("3");
  await confirm(page, "Save");
  await told(page, "not called under a cap: local");
  await shown(page, "2.50 of 3.00");
  expect((await rota.operator.getTenant({})).tenant).toMatchObject({
    monthlyCostLimit: 3,
    userDailyCostLimit: 1.5,
  });
  await button(page, "By day").click();
  await inspect(page, "usage");

  await button(page, "By user").click();
  await page.reload();
  await shown(page, "Today's cap");
  expect(await rows()).toEqual([
    "ann 3 300 30 2.50 + 1 unpriced call 1.25 of 1.50",
    expect.stringMatching(/^No user .* 1 100 10 1.25$/),
    "bartholomew.featherstonehaugh@example.com 1 100 10 No price 0.00 of 1.50",
  ]);
  await inspect(page, "usage-users");
  await button(page, "Last month").click();
  await shown(page, "No usage on these days");

  await rota.operator.updateTenant({ userDailyCostLimit: 1.25 });
  await page.goto(`${rota.url}/overview`);
  const problems = page.getByRole("list", { name: "Needs attention, in default" }).getByRole("listitem");
  await problems.nth(1).waitFor();
  expect(await textsOf(problems)).toEqual([
    "Daily cap of ann 1.25 of 1.25 is spent. New turns are refused. Reached",
    "Monthly cap 2.50 of 3.00 is spent. Nearly reached",
  ]);
  await inspect(page, "overview-caps");
  await problems.getByRole("link", { name: "Daily cap of ann" }).click();
  await shown(page, "Today's cap");
});
