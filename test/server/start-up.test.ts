import { writeFileSync } from "node:fs";
import { join } from "node:path";
import { expect, test } from "vitest";
import { ConfigError, startServer } from "../../src/index.js";
import { startRota } from "../support/rota.js";
import { scratchFolder } from "../support/storage.js";

const start = (server, rest) =>
  startServer({
    server: { dataDir: scratchFolder(), httpPort: 0, grpcPort: 0, logLevel: "silent", ...server },
    ...rest,
  });

async function complaint(server, rest) {
  const error = await start(server, rest).catch((thrown) => thrown);
  expect(error).toBeInstanceOf(ConfigError);
  expect(error.message).not.toContain("\n");
  return error.message;
}

test("a port in use is named with its flag, and the failed start lets go of its data folder", async () => {
  const rota = await startRota();
  const dataDir = scratchFolder();
  const [httpPort, grpcPort] = [rota.url, rota.grpcAddress].map((address) =>
    Number(address.split(":").at(-1)),
  );
  expect(await complaint({ dataDir, httpPort })).toMatch(
    new RegExp(`${httpPort} is already in use.*--http-port`),
  );
  expect(await complaint({ dataDir, grpcPort })).toMatch(
    new RegExp(`${grpcPort} is already in use.*--grpc-port`),
  );
  await (await start({ dataDir })).close();
});

test("a data folder that another server holds, or that is damaged, is named", async () => {
  const dataDir = scratchFolder();
  const first = await start({ dataDir });
  expect(await complaint({ dataDir })).toContain(`${dataDir} is in use by another Rota server`);
  await first.close();
  writeFileSync(join(dataDir, "rota.db"), "these are somebody's notes".repeat(100));
  expect(await complaint({ dataDir })).toMatch(/cannot be opened: file is not a database/);
});

test("the server will not listen beyond loopback unless told that it may", async () => {
  expect(await complaint({ host: "0.0.0.0" })).toContain("--allow-unauthenticated");
});

test("a missing API key stops start-up, naming the variable", async () => {
  const models = { main: { provider: "anthropic", model: "m", apiKeyEnv: "ROTA_TEST_UNSET_KEY" } };
  expect(await complaint({}, { models, agents: { a: { model: "main" } } })).toContain("ROTA_TEST_UNSET_KEY");
});
