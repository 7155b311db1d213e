/** The first release itself, built from git's history: as a client of today's server, and as the server before it. */
import { readFileSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { expect, onTestFinished, test, vi } from "vitest";
import { rota as command } from "../cli/launch.js";
import { apiKey, apiKeyEnv, startDouble } from "../providers/double.js";
import { formats } from "../providers/formats/index.js";
import {
  clerk,
  deskAgent,
  effectOf,
  effectsAt,
  inputOf,
  outcomeOf,
  reasoningReturns,
  shopTools,
} from "../providers/support-desk.js";
import { spawnRota } from "../support/process.js";
import { lastRelease } from "../support/release.js";
import { startRota } from "../support/rota.js";
import { cli } from "../support/server-process.js";
import { freshStorage, scratchFolder } from "../support/storage.js";
import { startToolDouble } from "../support/tool-double.js";
import { ask, ended, resolve } from "../support/turns.js";

const onSqlite = () => ({ dataDir: scratchFolder() });

test.each([
  ["Messages", onSqlite],
  ["Responses", freshStorage],
  ["Gemini", onSqlite],
  ["DeepSeek", freshStorage],
])(
  "a turn that it left waiting goes on with the reasoning that %s signed",
  { timeout: 300_000 },
  async (name, storage) => {
    vi.stubEnv(apiKeyEnv, apiKey);
    onTestFinished(() => void vi.unstubAllEnvs());
    const double = await startDouble(
      formats[name],
      clerk((ticket) => `Settled ${ticket}.`),
    );
    const shop = await startToolDouble(shopTools(100));
    const config = {
      models: { main: double.config },
      mcpServers: { shop: { url: shop.url } },
      agents: { desk: { ...deskAgent, model: "main", tools: { shop__refund: { approval: "required" } } } },
    };
    const rota = await spawnRota(config, await storage(), [], await lastRelease());
    const turn = await ask(rota, inputOf(1));
    await rota.kill("SIGTERM");
    await rota.start(config, cli);

    await resolve(rota, turn.pendingApprovals[0], "approve");
    expect(outcomeOf(await ended(rota, turn))).toBe("COMPLETED");
    expect([double.refusals, effectsAt(shop)]).toEqual([[], [effectOf(1)]]);
    const { given, returned } = reasoningReturns(double).at(-1);
    expect([given, returned]).toEqual(Array(2).fill("This is step 1 on the customer’s case 1."));
  },
);

test("its command line, which is built on its client, works against today's server", {
  timeout: 300_000,
}, async () => {
  const { url } = await startRota();
  const surroundings = { url, cwd: scratchFolder(), script: await lastRelease() };
  const run = async (...args) => {
    const { code, stdout, stderr } = await command(surroundings, ...args);
    expect(code, stderr).toBe(0);
    return stdout;
  };
  const json = async (...args) => JSON.parse(await run(...args, "--json"));

  const waiting = await command(surroundings, "run", "Refund order 1042", "--json");
  const { id, sessionId, pendingApprovals } = JSON.parse(waiting.stdout);
  expect(waiting.code).toBe(3);
  await run("approvals", "approve", pendingApprovals[0].id);
  expect(await run("turns", "follow", id)).toContain("Refunded order 1042");
  expect(await run("sessions", "messages", sessionId)).toContain("Refund order 1042");
  expect((await json("events", "list", "--turn", id)).events.at(-1)).toHaveProperty("turnCompleted");

  writeFileSync(join(surroundings.cwd, "in.txt"), "café");
  await run("artifacts", "put", sessionId, "in.txt");
  const fork = await json("sessions", "fork", sessionId);
  await run("artifacts", "get", fork.id, "in.txt", "--output", "out.txt");
  expect(readFileSync(join(surroundings.cwd, "out.txt"), "utf8")).toBe("café");
  expect(await run("status")).toMatch(/^health +ok/);
});
