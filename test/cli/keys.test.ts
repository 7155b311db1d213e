import { expect, test } from "vitest";
import { startRota } from "../support/rota.js";
import { rota } from "./launch.js";

test("a key is made in the data folder beside a running server, used, and revoked through the server", async () => {
  const { url, storage } = await startRota();
  const made = await rota(
    { url },
    "keys",
    "create",
    "--tenant",
    "acme",
    "--role",
    "admin",
    "--data-dir",
    storage.dataDir,
  );
  expect(made).toMatchObject({ code: 0, stdout: expect.stringMatching(/^rota_key_\w+\n$/), stderr: "" });
  expect(await rota({ url }, "sessions")).toMatchObject({
    code: 5,
    stderr: expect.stringContaining("ROTA_API_KEY"),
  });

  const holder = { url, env: { ROTA_API_KEY: made.stdout } };
  const { keys } = JSON.parse((await rota(holder, "keys", "--json")).stdout);
  expect(keys).toMatchObject([{ tenant: "acme", role: "KEY_ROLE_ADMIN" }]);
  expect((await rota(holder, "tokens", "create", "--user", "ann")).stdout).toMatch(/^rota_token_\w+\n$/);
  expect((await rota(holder, "keys", "revoke", keys[0].id)).code).toBe(0);
  expect((await rota(holder, "sessions")).code).toBe(5);
});
