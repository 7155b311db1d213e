import { expect, test } from "vitest";
import { failureOf, peerOf } from "../../bridges/a2a/client.js";
import { openEditor } from "../../bridges/acp/editor.js";
import { hostAt, said } from "../../bridges/mcp/host.js";
import { printed } from "../../cli/in-process.js";
import { startEmbeddings } from "../../support/embeddings.js";
import { actingFor } from "../../support/keys.js";
import { memorize, USER } from "../../support/memory.js";
import { startModelDouble } from "../../support/model-double.js";
import { eventually } from "../../support/receiver.js";
import { startRota } from "../../support/rota.js";
import { inStore } from "../../support/storage.js";
import { asUser, outcome, pricedAtOne, setCaps, spent } from "./capped.js";

async function open(rest = {}) {
  const model = await startModelDouble(() => ["done"]);
  const models = { main: pricedAtOne(model), unknown: model.config };
  return { model, rota: await startRota({ models, agents: { support: { model: "main" } }, ...rest }) };
}

test("each bridge refuses a turn at the cap, and says why", async () => {
  const { rota, model } = await open();
  await outcome(rota, "hi");
  await setCaps(rota, { monthlyCostLimit: 1 });
  const why = "monthly spending cap has been reached";
  for (const binding of ["JSON-RPC", "gRPC"])
    expect((await failureOf((await peerOf(rota, binding)).send("hi"))).message).toContain(why);
  expect(said(await (await hostAt(rota)).call("run_agent", { input: "hi" }))).toContain(why);
  await expect((await openEditor(rota)).prompt("hi")).rejects.toThrow(why);
  expect(model.requests).toHaveLength(1);
});

test("the command line sets, reads, lists and removes caps, and shows usage by version and by user", async () => {
  const { rota } = await open({ agents: { support: { model: "main" }, local: { model: "unknown" } } });
  await outcome(actingFor(rota, "acme"), "hi", asUser("ann"));
  const update = (...flags) => printed(rota, "tenants", "update", "acme", ...flags);
  expect(await update("--monthly-cost-limit", "12.5")).toMatch(
    /monthly cap +12.5\n.*none\n.*1 spent.*\n.*no prices.*: unknown/,
  );
  await update("--user-daily-cost-limit", "1");
  expect(await printed(rota, "tenants", "get", "acme", "--user", "ann")).toMatch(
    /user +ann\ntoday +1 spent, cap reached/,
  );
  expect(await printed(rota, "tenants")).toMatch(/\nacme +12.5 +1 +1\n$/);
  await update("--monthly-cost-limit", "0", "--user-daily-cost-limit", "0");
  expect(await printed(rota, "tenants", "list")).toBe("No tenants.\n");

  expect(await printed(rota, "usage", "--by-version")).toMatch(/VERSION.*\n.*support +none +1 /);
  expect(await printed(rota, "usage", "--agent-version", "other")).toBe("No usage.\n");
  await outcome(actingFor(rota, "acme"), "hi", { ...asUser("bob"), agentId: "local" });
  expect(await printed(rota, "usage", "--by-user", "--tenant", "acme")).toMatch(
    /^USER.*\nann +1 .* 1\nbob +1 .* 0\nTogether: 2 calls.* cost 1\.\nCalls with no price.*: 1\.\n$/,
  );
});

test("embeddings count and stop at a cap, which holds up no other tenant's", async () => {
  const embeddings = await startEmbeddings();
  const { rota } = await open({ memory: { embedding: embeddings.config } });
  await setCaps(rota, { monthlyCostLimit: 0.002 });
  await memorize(rota, "Has a dog");
  await eventually(() => spent(rota)).toBeGreaterThanOrEqual(0.002);
  for (let index = 0; index < 40; index++) await memorize(rota, `Dinner number ${index}`);
  const found = await rota.memory.recall({ scope: USER, scopeId: "u", query: "dog" });
  expect(found).toMatchObject({ memories: [{ content: "Has a dog" }], unavailable: ["embedding"] });

  // This memory is left to the background pass, where it comes after a whole batch of the capped tenant's.
  await memorize(actingFor(rota, "acme"), "Goes by train");
  await inStore(
    rota.storage,
    "update memories set embedded_by = '', content = 'Goes by flight' where tenant = 'acme'",
  );
  await eventually(() => embeddings.texts).toContain("Goes by flight");
  expect(embeddings.texts.filter((text) => /^(Dinner|dog)/.test(text))).toEqual([]);
  await setCaps(rota, { monthlyCostLimit: 1 });
  await eventually(() => embeddings.texts).toContain("Dinner number 39");
});

test("an embedding model with no price is not called under a cap", async () => {
  const embeddings = await startEmbeddings();
  const { rota } = await open({ memory: { embedding: { ...embeddings.config, price: undefined } } });
  expect((await setCaps(rota, { monthlyCostLimit: 1 })).unpricedModels).toContain("memory.embedding");
  await memorize(rota, "Has a dog");
  expect((await rota.memory.recall({ scope: USER, scopeId: "u", query: "dog" })).unavailable).toEqual([
    "embedding",
  ]);
  expect(embeddings.texts.filter((text) => text.includes("dog"))).toEqual([]);
});
