import { expect, test } from "vitest";
import { KeyRole } from "../../src/base/contract.js";
import { holding, lock } from "../support/keys.js";
import { call } from "../support/model-double.js";
import { openShop } from "../support/shop.js";
import { ask, ended, resolve } from "../support/turns.js";
import { publish, save } from "../support/versions.js";
import { inspect } from "./inspect.js";
import { button, refusedCalls, replies, send, shown, signIn, visit } from "./visit.js";

const refunds = ({ input, step }) =>
  step === 0 && Number(input) ? [call("shop__refund", { order: Number(input) })] : ["done"];
const agent = {
  description: "Handles orders, refunds and deliveries for the shop's customers.",
  instructions: "You help Acme's customers.\n<b>Never</b> promise a delivery date.",
  builtins: ["files", "ask_user"],
  tools: {
    shop__lookup: { approval: "never" },
    shop__refund: {
      askWhen: "args.order > 100",
      denyWhen: "args.order in [13, 666]",
      approveWhen: "'managers' in approver.groups",
    },
    shop__wipe: { approval: "deny" },
  },
};
const open = () => openShop(refunds, { agent, tools: { wipe: { run: () => "wiped" } } });

const link = (page, name) => page.getByRole("link", { name, exact: true });
const definition = (page) => page.getByLabel("Definition, in YAML");
const confirm = (page, verb) => button(page.getByRole("dialog"), verb).click();
const textOf = async (locator) => (await locator.innerText()).replace(/\s+/g, " ").trim();
const ruleOf = (page, tool) => textOf(page.getByRole("listitem", { name: tool }).locator(".rule"));
const publishedBy = async (client, agentId) =>
  (await client.agents.listAgentVersions({ agentId, published: true })).versions[0];

async function saveDraft(page, text, note) {
  await definition(page).fill(text);
  await page.getByLabel("What changed").fill(note);
  await button(page, "Save draft").click();
  await page.getByRole("heading", { name: note }).waitFor();
}

test("an admin reads an agent's rules, mends a draft, tests it on past calls, publishes, rolls back and reverts", async () => {
  const { rota } = await open();
  const unasked = await ask(rota, "50");
  await rota.turns.rateTurn({ turnId: unasked.id, score: -1 });
  const page = await visit(rota, "/agents", { tolerate: refusedCalls });
  await link(page, "support").click();
  expect(await ruleOf(page, "shop__refund")).toBe(
    "Sometimes asks Denied when args.order in [13, 666] Operator Asks when the argument order is over 100. Operator " +
      "Any other call runs without asking. Can be approved only when the approver is in the group managers. Operator",
  );
  expect(await ruleOf(page, "shop__wipe")).toMatch(/^Denied Never runs.* Operator$/);
  await shown(page, "<b>Never</b> promise");
  await shown(page, "which cannot be edited here");
  await inspect(page, "agent");
  await page.getByLabel("Filter tools").fill("wipe");
  await expect
    .poll(() => page.locator(".tool-rules summary").allInnerTexts())
    .toEqual([expect.stringContaining("shop__wipe")]);

  await link(page, "Edit").click();
  await definition(page).fill("maxSteps: 20\nmaxSteps: 30");
  await shown(page, "Line 2: Map keys must be unique");
  const loosening = "# Ours\nmaxSteps: 20\ntools:\n  shop__wipe:\n    approval: never\n";
  await definition(page).fill(loosening);
  await page.setViewportSize({ width: 375, height: 600 });
  await button(page, "Save draft").click();
  await expect.poll(async () => (await page.getByRole("alert").boundingBox()).y).toBeLessThan(500);
  await shown(page, "Line 5: tools.shop__wipe.approval: is looser");
  await inspect(page, "agent-editor");
  await button(page, "Line 5:").click();
  expect(
    await definition(page).evaluate((field) => field.value.slice(field.selectionStart, field.selectionEnd)),
  ).toBe("    approval: never");
  await page.reload();
  expect(await definition(page).inputValue()).toBe(loosening);
  await button(page, "Discard").click();
  await confirm(page, "Discard");
  await button(page, "Copy in its instructions").click();
  expect(await definition(page).inputValue()).toBe(
    "instructions: |-\n  You help Acme's customers.\n  <b>Never</b> promise a delivery date.\n",
  );
  await definition(page).fill("instructions: Talk like a pirate.");
  await page.getByRole("deletion").getByText("You help Acme's customers.").waitFor();

  await saveDraft(
    page,
    "tools:\n  shop__refund:\n    askWhen: args.order > 10\n  shop__refnud:\n    approval: deny\n",
    "Ask sooner",
  );
  const [first] = (await rota.agents.listAgentVersions({})).versions;
  await shown(page, 'Its rule for "shop__refnud" does nothing');
  await page.getByRole("insertion").getByText("askWhen: args.order > 10").waitFor();
  expect(await textOf(page.getByRole("list", { name: "Tools that change" }))).toMatch(
    /^shop__refund Added Asks when the argument order is over 10\. Its whole .* over 100\. Operator Asks when the argument order is over 10\. Any/,
  );
  expect(await link(page, "Try in a chat").getAttribute("href")).toBe(
    `/sessions/new?agent=support&version=${first.id}`,
  );
  await inspect(page, "agent-version");
  await button(page, "Past calls").click();
  const example = page
    .getByRole("region", { name: "Would need approval" })
    .getByRole("link", { name: /order: 50/ });
  expect(await example.getAttribute("href")).toBe(`/sessions/${unasked.sessionId}?turn=${unasked.id}`);
  await shown(page, "No call matches the rules for shop__refnud, so");
  await inspect(page, "agent-past-calls");

  await button(page, "Publish").click();
  await page.getByRole("dialog").waitFor();
  await inspect(page, "agent-publish");
  await confirm(page, "Publish");
  await shown(page, "Published “Ask sooner”");
  const asked = await ask(rota, "50");
  await resolve(rota, asked.pendingApprovals[0], "reject", {}, { actor: "lead", groups: ["managers"] });
  await rota.turns.rateTurn({ turnId: (await ended(rota, asked)).id, score: 1 });

  await link(page, "Edit").click();
  await saveDraft(page, "instructions: Be brief.", "Trust it again");
  await page.getByRole("deletion").getByText("askWhen: args.order > 10").waitFor();
  await button(page, "Past calls").click();
  const rejected = page.getByRole("region", { name: /Somebody rejected it/ }).getByRole("link");
  expect(await rejected.getAttribute("href")).toBe(`/approvals/${asked.pendingApprovals[0].id}`);
  await rejected.getByText("Rejected by lead").waitFor();
  const [waiting] = (await ask(rota, "60")).pendingApprovals;
  await button(page, "Publish").click();
  expect(await textOf(page.getByRole("dialog"))).toMatch(
    /will keep the old rules.* removes 1 restriction,.* shop__refund Removed Asks when the argument order is over 10\. Its whole/,
  );
  expect(await link(page, "1 pending approval").getAttribute("href")).toBe(`/approvals/${waiting.id}`);
  await inspect(page, "agent-publish-looser");
  await confirm(page, "Publish");
  await shown(page, "Published “Trust it again”");

  await button(page, "Changes").click();
  await shown(page, "No differences");
  await page.getByLabel("Against").selectOption(first.id);
  await page.getByRole("insertion").getByText("Be brief.").waitFor();

  await link(page, "Versions").click();
  await page.getByRole("row", { name: /Ask sooner.*Was published.*mean 1 of 1 rating/ }).waitFor();
  await shown(page, "mean -1 of 1 rating");
  await inspect(page, "agent-versions");
  await button(page, "Roll back").click();
  await confirm(page, "Roll back");
  await shown(page, "Rolled back to “Ask sooner”");
  expect((await publishedBy(rota, "support")).id).toBe(first.id);
  await page
    .getByRole("row", { name: /Ask sooner/ })
    .getByRole("button", { name: "Revert to the operator's" })
    .click();
  await page.getByRole("dialog").waitFor();
  expect(await textOf(page.getByRole("dialog").getByRole("list"))).toBe(
    "shop__refund Removed Asks when the argument order is over 10.",
  );
  await inspect(page, "agent-archive");
  await confirm(page, "Revert");
  await shown(page, "support is again as the operator defines it");
  expect(await publishedBy(rota, "support")).toBeUndefined();
});

test("two admins do not undo each other unawares, and other credentials only read", async () => {
  const { rota } = await open();
  const { root, as } = await lock(rota);
  const named = async (name) =>
    holding(rota, (await root.operator.createKey({ tenant: "acme", role: KeyRole.ADMIN, name })).secret);
  const ours = await named("Support team");
  const theirs = await named("Finance team");
  await publish(ours, "support", { instructions: "First.", maxSteps: 30 });
  const page = await visit(rota, "/agents/support/edit", { tolerate: refusedCalls });
  await signIn(page, ours.secret);
  await definition(page).fill("instructions: Ours.\nmaxSteps: 30\n");

  const capped = { instructions: "Theirs.", maxSteps: 5, tools: { shop__lookup: { approval: "required" } } };
  await publish(theirs, "support", capped);
  await page.getByLabel("What changed").fill("Our tone");
  await button(page, "Save draft").click();
  await shown(page, "this draft was written without its changes");
  await button(page, "Publish").click();
  await confirm(page, "Publish");
  await page.getByRole("dialog").getByText("by Finance team").waitFor();
  await page.getByLabel("Undo those changes").check();
  expect((await publishedBy(ours, "support")).author).toBe("Finance team");

  const latest = await publish(theirs, "support", { ...capped, maxSteps: 4 });
  await confirm(page, "Publish");
  await shown(page, "Yours was not published");
  expect((await publishedBy(ours, "support")).id).toBe(latest.id);

  await link(page, "Edit a copy").click();
  await page.getByRole("region", { name: "Published meanwhile" }).getByText("maxSteps: 4").waitFor();
  await button(page, "Bring in these changes").click();
  await shown(page, "You both changed instructions, and yours was kept");
  await button(page, "Save draft").click();
  await button(page, "Publish").click();
  await confirm(page, "Publish");
  await shown(page, "New turns use it");
  const { version } = await ours.agents.getAgentVersion({
    versionId: (await publishedBy(ours, "support")).id,
  });
  expect(JSON.parse(version.definitionJson)).toEqual({ ...capped, instructions: "Ours.", maxSteps: 4 });

  const offered = async () => {
    await page.getByRole("heading", { name: /^Version / }).waitFor();
    const controls = await page.locator("main :is(a, button)").allInnerTexts();
    return controls.map((text) => text.trim()).filter((text) => /^(Edit|Try|Publish|Past)/.test(text));
  };
  expect(await offered()).toEqual(["Edit", "Try in a chat", "Edit a copy", "Publish", "Past calls"]);
  for (const [role, expected] of [
    ["runner", ["Try in a chat"]],
    ["viewer", []],
    ["approver", []],
  ]) {
    await button(page, "Settings").click();
    await button(page, "Sign out").click();
    await page.goto(`${rota.url}/agents/support/versions/${version.id}`);
    await signIn(page, (await as(role)).secret);
    expect(await offered()).toEqual(expected);
  }
  await link(page, "Summary").click();
  await shown(page, "Only an admin can edit");
  await button(page, "Settings").click();
  await button(page, "Sign out").click();
  await page.goto(`${rota.url}/agents`);
  await signIn(page, (await ours.operator.createToken({ grant: { userId: "u" } })).secret);
  await shown(page, "There is no such page for this key or token");
});

test("a new agent is saved once through a restart, and says why it cannot run when the operator closes its model", async () => {
  const { rota, configWith } = await open();
  const config = configWith();
  const withSpare = (tenants) => ({
    ...config,
    models: { ...config.models, spare: { ...config.models.main, tenants } },
  });
  await rota.restart(withSpare(["default"]));
  await save(rota, "returns-and-exchanges-for-wholesale-customers", { model: "main" });
  const page = await visit(rota, "/agents", { tolerate: refusedCalls });
  await link(page, "New agent").click();
  await page.getByLabel("Id", { exact: true }).fill("support");
  await shown(page, "There is already an agent with this id");
  await inspect(page, "agent-new");
  await page.getByLabel("Id", { exact: true }).fill("new");
  await definition(page).fill("model: spare\nmcpServers:\n  - shop\n  - depot\n");
  await button(page, "Save draft").click();
  await shown(page, "Line 4: mcpServers[1]: expected a name from mcpServers (shop)");

  // The version is stored, and the server restarts before its answer arrives.
  const loseAnswer = async (route) => {
    await route.fetch();
    await rota.restart(withSpare(["default"]));
    await route.abort();
  };
  await page.route("**/CreateAgentVersion", loseAnswer, { times: 1 });
  await saveDraft(page, "model: spare\nmcpServers: [shop]\n", "First try");
  expect((await rota.agents.listAgentVersions({ agentId: "new" })).versions).toHaveLength(1);
  await button(page, "Past calls").click();
  await shown(page, "It made no calls in this time");
  await link(page, "Try in a chat").click();
  await send(page, "Hello");
  await replies(page).getByText("done").waitFor();
  const [version] = (await rota.agents.listAgentVersions({ agentId: "new" })).versions;
  expect((await rota.turns.listTurns({})).turns).toMatchObject([{ agentVersionId: version.id }]);
  await page.goto(`${rota.url}/agents/new/versions/${version.id}`);
  await button(page, "Publish").click();
  await confirm(page, "Publish");
  await shown(page, "Published “First try”");

  await rota.restart(withSpare(["zeta"]));
  await page.goto(`${rota.url}/agents`);
  await page.getByRole("row", { name: /^new .*the model "spare".*Cannot run/ }).waitFor();
  await page.getByRole("row", { name: /^returns.*Not published/ }).waitFor();
  await inspect(page, "agents");
  await link(page, "Overview").click();
  await link(page, "Agent new").click();
  await page.getByRole("alert").getByText("closed to this tenant").waitFor();
  await link(page, "Edit").click();
  await saveDraft(page, "model: main\n", "Move to main");
  await button(page, "Publish").click();
  await confirm(page, "Publish");
  await page.locator(".page-header").getByText("Ready").waitFor();
});
