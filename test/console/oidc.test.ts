import { expect, test } from "vitest";
import { KeyRole } from "../../src/base/contract.js";
import { holding } from "../support/keys.js";
import { call } from "../support/model-double.js";
import { callsThenDone, openShop } from "../support/shop.js";
import { ask } from "../support/turns.js";
import { resource, startIdentityProvider } from "./identity-provider.js";
import { button, refusedCalls, replies, shown, signIn, visit } from "./visit.js";

async function open(settings = {}, respond = () => ["Hello"]) {
  const { rota, configWith } = await openShop(respond);
  const { secret } = await rota.operator.createKey({ role: KeyRole.ADMIN });
  const idp = await startIdentityProvider(rota.url);
  Object.assign(idp.settings, settings);
  const entry = {
    issuer: idp.url,
    audience: "rota",
    role: "'ops' in claims.groups ? 'admin' : ''",
    console: { clientId: "console", label: "Acme", params: { resource } },
  };
  const configure = (changes = {}) =>
    rota.restart({ ...configWith(), auth: { oidc: [{ ...entry, ...changes }] } });
  await configure();
  const at = (path) => visit(rota, path, { tolerate: refusedCalls });
  return { rota, idp, at, configure, backend: holding(rota, secret) };
}

async function logIn(page, account) {
  await page.getByLabel("Account").fill(account);
  await button(page, "Continue").click();
}

async function signInAs(page, account) {
  await button(page, "Sign in with Acme").click();
  await logIn(page, account);
}

const composer = (page) => page.getByLabel("Message to the agent");
const again = (page) => page.getByRole("dialog", { name: "Sign in again" });

test("a link leads through the issuer to its page, decisions are the person's, and signing out ends it in every tab", async () => {
  const { rota, idp, at, backend } = await open({}, callsThenDone(call("shop__refund", { order: 1 })));
  const turn = await ask(backend, "Refund");
  const path = `/sessions/${turn.sessionId}`;
  const policy = (await fetch(rota.url)).headers.get("content-security-policy");
  expect(policy).toMatch(new RegExp(`connect-src 'self' ${idp.url}/token ${idp.url}/token/revocation$`));
  const page = await at(path);
  const addresses = [];
  page.on("request", (request) => addresses.push(request.url()));
  await button(page, "Sign in with Acme").waitFor();
  await signInAs(page, "ann");
  await button(page, "Approve").click();
  await replies(page).getByText("done").waitFor();
  expect(page.url()).toBe(rota.url + path);
  const { approval } = await backend.approvals.getApproval({ approvalId: turn.pendingApprovals[0].id });
  expect(approval).toMatchObject({ actor: "ann", actorGroups: ["ops"] });
  const [{ access_token, refresh_token }] = idp.grants;
  expect(addresses.join() + (await page.evaluate(() => JSON.stringify(localStorage)))).not.toContain(
    access_token,
  );
  await page.reload();
  await button(page, "Settings").click();
  await shown(page, "Signed in as Ann");
  expect(await page.getByLabel("Your name or role").count()).toBe(0);

  // The issuer remembers the person, so another tab takes one click.
  const other = await page.context().newPage();
  await other.goto(rota.url + path);
  await button(other, "Sign in with Acme").click();
  await composer(other).waitFor();
  await button(page, "Sign out").click();
  await button(other, "Sign in with Acme").waitFor();
  await expect.poll(() => idp.provider.RefreshToken.find(refresh_token)).toBeUndefined();
  expect(await other.evaluate(() => sessionStorage.length)).toBe(0);

  await signInAs(page, "bob");
  await shown(page, "Not found");
  await shown(page, "default · Bob");
  await signIn(other, backend.secret);
  await composer(other).waitFor();
});

test("an answer with the wrong state or issuer is not redeemed, and a refusal says why", async () => {
  const { rota, idp, at } = await open();
  const page = await at("/sessions");
  const answers = [
    [() => ({ state: "other", iss: idp.url }), "not started in this tab"],
    [(state) => ({ state, iss: "https://id.example.com" }), "did not come from Acme"],
    [(state) => ({ state }), "did not come from Acme"],
  ];
  const asked = [];
  page.on("request", (request) => asked.push(request.url()));
  for (const [answer, notice] of answers) {
    await button(page, "Sign in with Acme").click();
    await page.getByLabel("Account").waitFor();
    const sent = new URL(asked.findLast((url) => url.includes("code_challenge_method=S256"))).searchParams;
    await page.goto(
      `${rota.url}/signed-in?${new URLSearchParams({ code: "c", ...answer(sent.get("state")) })}`,
    );
    await shown(page, notice);
  }
  await page.goto(`${rota.url}/signed-in?code=c&state=s`);
  await shown(page, "not started in this tab");
  expect(asked).not.toContain(`${idp.url}/token`);

  await signInAs(page, "nobody");
  await shown(page, "Acme did not sign you in: <b>Who?</b>");
  await signInAs(page, "eve");
  await shown(page, /`role` in auth.oidc could not be evaluated/);
  await signInAs(page, "ann");
  await shown(page, "default · Admin");
});

test("tokens are refreshed as they expire, even through an outage of the issuer", async () => {
  const { idp, at, backend } = await open({ seconds: 8 });
  const { sessionId } = await ask(backend, "Hi");
  const page = await at(`/sessions/${sessionId}`);
  await signInAs(page, "ann");
  await composer(page).fill("Half a thought");
  const refreshes = () => idp.grants.filter(({ type }) => type === "refresh_token").length;
  await expect.poll(refreshes, { timeout: 20_000 }).toBeGreaterThan(0);
  expect(await again(page).count()).toBe(0);

  idp.settings.isDown = true;
  await again(page).getByText("Acme is not working just now").waitFor();
  Object.assign(idp.settings, { isDown: false, seconds: 300 });
  await ask(backend, "Said meanwhile", { sessionId });
  await again(page).waitFor({ state: "detached" });
  await shown(page, "Said meanwhile");
  expect(await composer(page).inputValue()).toBe("Half a thought");
});

test("with no refresh token, the person signs in again in another window and loses no draft; another person gets none", async () => {
  const { at, backend, configure } = await open({ refreshes: false });
  const { sessionId } = await ask(backend, "Hi");
  const page = await at(`/sessions/${sessionId}`);
  await signInAs(page, "ann");
  await composer(page).fill("Half a thought");
  await page
    .locator("input[type=file]")
    .setInputFiles({ name: "notes.txt", mimeType: "text/plain", buffer: Buffer.from("x") });
  // The sign-in expires as the key goes down. Any earlier, a call in the background could open the dialog, which would get the key.
  await page.evaluate(() => {
    const { now } = Date;
    addEventListener("keydown", () => Object.assign(Date, { now: () => now() + 600_000 }), { capture: true });
  });
  await composer(page).press("Enter");
  await again(page).getByText("Your sign-in has expired.").waitFor();
  await page.keyboard.press("Escape");
  const signInBeside = async (account) => {
    await page.context().clearCookies();
    const opened = page.context().waitForEvent("page");
    await button(page, "Sign in with Acme").click();
    const popup = await opened;
    await Promise.all([popup.waitForEvent("close"), logIn(popup, account)]);
  };
  await signInBeside("ann");
  await again(page).waitFor({ state: "detached" });
  const sent = page.getByRole("article", { name: "Message" }).last();
  await sent.getByText("Half a thought").waitFor();
  await sent.getByText("notes.txt").waitFor();
  await replies(page).nth(1).waitFor();

  await composer(page).fill("Ann's secret");
  await configure({ when: "claims.sub != 'ann'", role: "'admin'" });
  await again(page).waitFor();
  await signInBeside("bob");
  await again(page).waitFor({ state: "detached" });
  expect(await composer(page).inputValue()).toBe("");
  await button(page, "Settings").click();
  await shown(page, "Signed in as Bob");
});

test("a person whom the server no longer accepts is told why, and their tokens are not refreshed in a loop", async () => {
  const { idp, at, configure } = await open();
  const page = await at("/sessions");
  await signInAs(page, "ann");
  await shown(page, "default · Admin");
  await configure({ when: "claims.sub != 'ann'" });
  await again(page)
    .getByText(/does not meet its issuer's `when`/)
    .waitFor();
  expect(idp.grants.map(({ type }) => type)).toEqual(["authorization_code", "refresh_token"]);
  await button(page, "Sign out").click();
  await page.getByLabel("API key or token").waitFor();
});

test("with idTokens the console sends its ID token, and without it an opaque access token is explained", async () => {
  const { at, configure } = await open();
  const client = { clientId: "console", label: "Acme" };
  await configure({ console: client });
  const page = await at("/sessions");
  await signInAs(page, "bob");
  await shown(page, "Acme gave a token that is not a JWT");
  await configure({ console: client, audience: "console", idTokens: true, role: undefined });
  await page.reload();
  await button(page, "Sign in with Acme").click();
  await shown(page, "default · bob");
});
