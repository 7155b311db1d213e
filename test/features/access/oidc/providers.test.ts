/** Runs the configs of docs/operating/access.md against tokens in the shapes that each provider documents. */

import { randomUUID } from "node:crypto";
import { readFileSync } from "node:fs";
import { expect, test } from "vitest";
import { parse } from "yaml";
import { inSeconds, signingKey, startJwtIssuer } from "../../../support/jwt-issuer.js";
import { startRota } from "../../../support/rota.js";

const page = readFileSync("docs/operating/access.md", "utf8");

function documented(heading) {
  const [, yaml] = /```yaml\n(.*?)```/s.exec(page.slice(page.indexOf(`\n### ${heading}\n`)));
  return parse(yaml).auth.oidc[0];
}

/** `outcome` gives the caller that some claims make, or the message of their refusal. */
async function open(heading, path) {
  const issuer = await startJwtIssuer(path, [signingKey("RS256")]);
  const entry = { ...documented(heading), issuer: issuer.url };
  const rota = await startRota({ auth: { oidc: [entry] } });
  const outcome = async (claims, from = issuer) =>
    (await from.as(rota, { aud: undefined, ...claims })).operator
      .getCaller({})
      .catch((error) => error.rawMessage);
  const change = (changes, ...more) => rota.restart({ auth: { oidc: [{ ...entry, ...changes }, ...more] } });
  return { entry, outcome, change };
}

test("Keycloak", async () => {
  const { outcome, change } = await open("Keycloak", "/realms/acme");
  const account = { roles: ["manage-account", "view-profile"] };
  const token = {
    sub: randomUUID(),
    typ: "Bearer",
    aud: "account",
    azp: "rota",
    scope: "openid profile email",
    preferred_username: "ann",
    realm_access: { roles: ["default-roles-acme", "offline_access"] },
    resource_access: { account },
  };
  const user = { actor: token.sub, displayName: "ann", canApprove: false, groups: token.realm_access.roles };
  expect(await outcome(token)).toMatchObject(user);
  expect(await outcome({ ...token, realm_access: { roles: ["rota-admin"] } })).toMatchObject({
    canApprove: true,
  });
  const noRoles = { ...token, aud: undefined, realm_access: undefined, resource_access: undefined };
  expect(await outcome(noRoles)).toMatchObject({ ...user, groups: [] });
  const withRoleIn = (client) => ({
    aud: [client, "account"],
    resource_access: { account, [client]: { roles: ["x"] } },
  });
  expect(await outcome({ ...token, ...withRoleIn("wiki") })).toMatchObject(user);
  expect(await outcome({ ...token, azp: "shop", aud: ["rota", "account"] })).toMatchObject(user);

  expect(await outcome({ ...token, azp: "wiki" })).toMatch(/for another application/);
  expect(await outcome({ ...token, aud: ["billing", "account"] })).toMatch(/for another application/);
  expect(await outcome({ ...token, typ: "ID", aud: "rota" })).toMatch(/is an ID token/);
  expect(await outcome({ ...token, typ: "Refresh", aud: "rota" })).toMatch(/not an access token/);
  const wikis = { ...token, azp: "wiki", ...withRoleIn("rota") };
  expect(await outcome(wikis)).toMatch(/issued to the client "wiki"/);
  await change({ clients: ["wiki"] });
  expect(await outcome(wikis)).toMatchObject(user);
  expect(await outcome({ ...token, azp: "shop", aud: ["rota", "account"] })).toMatch(/client "shop"/);
});

test("Entra", async () => {
  const tid = randomUUID();
  const { entry, outcome, change } = await open("Microsoft Entra ID", `/${tid}/v2.0`);
  const common = {
    tid,
    oid: randomUUID(),
    sub: "pairwise",
    scp: "access",
    name: "Ann",
    nbf: inSeconds(-300),
  };
  const v2 = { ...common, ver: "2.0", aud: "APPLICATION_ID", azp: randomUUID(), azpacr: "0" };
  const user = { tenant: tid, actor: common.oid, canApprove: false };
  const overage = { _claim_names: { groups: "src1" }, _claim_sources: { src1: { endpoint: entry.issuer } } };
  expect(await outcome(v2)).toMatchObject(user);
  expect(await outcome({ ...v2, ...overage, roles: ["Rota.Admin"] })).toMatchObject({ canApprove: true });
  expect(await outcome({ ...v2, aud: randomUUID(), azp: "APPLICATION_ID" })).toMatch(/another application/);
  expect(await outcome({ ...v2, scp: undefined })).toMatch(/does not meet/);
  expect(await outcome({ ...v2, iss: entry.issuer.replace(tid, randomUUID()) })).toMatch(/not an issuer/);

  const sts = await startJwtIssuer(`/${tid}/`, [signingKey("RS256")]);
  const audience = ["api://APPLICATION_ID", "APPLICATION_ID"];
  await change(
    { groups: undefined },
    { ...entry, issuer: sts.url, audience, prefix: "", console: undefined },
  );
  const v1 = { ...common, ver: "1.0", aud: audience[0], appid: randomUUID(), appidacr: "0" };
  expect(await outcome(v1, sts)).toMatchObject(user);
  const groups = Array.from({ length: 200 }, () => randomUUID());
  expect(await outcome({ ...v2, groups })).toMatchObject({ groups });
  for (const left of [overage, { hasgroups: true }])
    expect(await outcome({ ...v2, ...left })).toMatch(/too many/);
});

test("Cognito", async () => {
  const { outcome, change } = await open("Amazon Cognito", "/eu-west-1_abc");
  const sub = randomUUID();
  const access = {
    sub,
    token_use: "access",
    client_id: "CLIENT_ID",
    scope: "openid profile",
    username: "ann",
  };
  const id = { sub, token_use: "id", aud: "CLIENT_ID", "cognito:username": "ann", "custom:tenant": "acme" };
  expect(await outcome(access)).toMatchObject({ actor: sub, groups: [], canApprove: false });
  expect(await outcome({ ...access, "cognito:groups": ["admins"] })).toMatchObject({
    groups: ["admins"],
    canApprove: true,
  });
  expect(await outcome({ ...access, client_id: "another" })).toMatch(/another application/);
  expect(await outcome({ ...access, aud: "https://billing.example.com" })).toMatch(/another application/);
  expect(await outcome(id)).toMatch(/is an ID token/);
  await change({ idTokens: true, tenant: "claims['custom:tenant']" });
  expect(await outcome(id)).toMatchObject({ tenant: "acme", actor: sub });
  expect(await outcome({ ...id, aud: "another" })).toMatch(/another application/);
});
