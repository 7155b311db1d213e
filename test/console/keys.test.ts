import { expect, test } from "vitest";
import { MemoryScope } from "../../src/base/contract.js";
import { textPart } from "../../src/base/parts.js";
import { holding, lock } from "../support/keys.js";
import { answering } from "../support/receiver.js";
import { startRota } from "../support/rota.js";
import { inspect } from "./inspect.js";
import { confirm, loseAnswer, rowsOf, takeSecret, told } from "./running.js";
import { button, refusedCalls, shown, signIn, visit } from "./visit.js";

async function createKey(page, name, role) {
  await button(page, "New key").click();
  await page.getByRole("dialog").getByLabel("Name").fill(name);
  await page.getByRole("dialog").getByLabel("Role").selectOption(role);
  await confirm(page, "Create");
}

test("a first key's secret outlasts the sign-out that it causes, and keys are made once and revoked", async () => {
  const rota = await startRota(answering());
  const page = await visit(rota, "/keys", { tolerate: refusedCalls });
  await shown(page, "This server is open");
  const signedOut = () => page.getByLabel("API key or token").waitFor({ state: "attached" });
  // The refusal of another call can overtake the answer that holds the secret.
  const answerLast = async (route) => {
    const response = await route.fetch();
    await signedOut();
    await route.fulfill({ response });
  };
  await page.route("**/CreateKey", answerLast, { times: 1 });
  await createKey(page, "On call", "Operator");
  await signedOut();
  await page.locator(".secret").waitFor();
  await page.keyboard.press("Escape");
  await inspect(page, "secret");
  await signIn(page, await takeSecret(page));

  await loseAnswer(page, "CreateKey");
  await createKey(page, "Lost", "Viewer");
  await shown(page, "The connection broke before the secret arrived");
  await confirm(page, "Close");
  await createKey(page, "Billing backend, production, in the second region", "Runner");
  const secret = await takeSecret(page);
  const runner = holding(rota, secret);
  expect(await runner.operator.getCaller({})).toMatchObject({ canRun: true, canApprove: false });
  expect(
    await page.evaluate(() => document.body.innerHTML + JSON.stringify([localStorage, sessionStorage])),
  ).not.toContain(secret);

  const rows = rowsOf(page, "Keys");
  await button(rows.filter({ hasText: "Billing" }), "Revoke").click();
  expect(await page.getByText("You will be signed out").count()).toBe(0);
  await confirm(page, "Revoke");
  await told(page, "Revoked “Billing");
  await expect(runner.operator.getCaller({})).rejects.toThrow(/unauthenticated/);
  expect(await rows.count()).toBe(3);
  await inspect(page, "keys");
  await button(rows.first(), "Revoke").click();
  await shown(page, "You will be signed out");
  await inspect(page, "key-revoke");
  await confirm(page, "Revoke");
  await page.getByLabel("API key or token").waitFor();
});

test("each credential is offered only the sections and changes that it may use", async () => {
  const rota = await startRota(answering());
  const { root, as } = await lock(rota);
  const [viewer, approver, runner, admin] = await Promise.all(
    ["viewer", "approver", "runner", "admin"].map((role) => as(role, "default")),
  );
  await root.schedules.createSchedule({
    timing: { case: "cron", value: "@yearly" },
    input: [textPart("Tidy up")],
  });
  await root.memory.memorize({ scope: MemoryScope.TENANT, content: "We close on Sundays" });
  const token = await root.operator.createToken({ grant: { userId: "ann", canApprove: true } });
  const sections = [
    ["Schedules", "Tidy up", "Run now"],
    ["Usage", "Monthly cap", "Set caps"],
    ["Memories", "We close on Sundays", "Edit"],
    ["Webhooks", "No webhooks", "New webhook"],
    ["Keys", "signed in with it", "New key"],
  ];
  const managing = "Memories Edit Webhooks New webhook Keys New key Viewer Approver Runner Admin";
  const page = await visit(rota, "/approvals", { tolerate: refusedCalls });
  for (const [{ secret }, expected] of [
    [viewer, "Schedules Usage Memories"],
    [approver, ""],
    [token, ""],
    [runner, "Schedules Run now Usage Memories Edit"],
    [admin, `Schedules Run now Usage ${managing}`],
    [root, `Schedules Run now Usage Set caps ${managing} Operator`],
  ]) {
    await signIn(page, secret);
    await button(page, "Settings").waitFor();
    const offered = [];
    for (const [name, text, change] of sections) {
      const link = page.getByRole("link", { name, exact: true });
      if ((await link.count()) === 0) continue;
      await link.click();
      await shown(page, text);
      offered.push(name, ...((await button(page, change).count()) ? [change] : []));
    }
    if (offered.includes("New key")) {
      await button(page, "New key").click();
      offered.push(...(await page.getByRole("dialog").locator("option").allTextContents()));
      await confirm(page, "Cancel");
    }
    expect(offered.join(" ")).toBe(expected);
    await button(page, "Settings").click();
    await button(page, "Sign out").click();
  }
});
