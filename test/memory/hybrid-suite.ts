import { expect, onTestFinished, test, vi } from "vitest";
import { HealthStatus } from "../../src/contract.js";
import { startEmbeddings } from "../support/embeddings.js";
import { memorize, recalled, USER } from "../support/memory.js";
import { startRota } from "../support/rota.js";

/** `storage` gives a store whose database can compare vectors. */
export function hybridSuite(storage) {
  test("with an embedding model, recall goes by meaning and by words, and by words alone while the model is away", async () => {
    const model = await startEmbeddings();
    const rota = await startRota({}, await storage());
    const status = async () =>
      (await rota.operator.getHealth({})).health.checks.find(({ name }) => name === "memory.embedding")
        .status;
    await memorize(rota, "Is unembeddable");
    await memorize(rota, "Is a vegetarian");
    await memorize(rota, "Eats no meat either", { scopeId: "other" });
    expect(await recalled(rota, "Suggest a dinner")).toEqual([]);

    // As Gemini answers a bad key.
    model.status = 400;
    await rota.restart({ memory: { embedding: model.config } });
    await expect.poll(status).toBe(HealthStatus.FAILING);
    model.status = 200;
    await rota.restart({ memory: { embedding: model.config } });
    await expect.poll(() => recalled(rota, "Suggest a dinner")).toEqual(["Is a vegetarian"]);
    const { id: memoryId } = await memorize(rota, "Has a dog called X42");
    await memorize(rota, "Dinner is at eight");
    expect(await recalled(rota, "Any pets?")).toEqual(["Has a dog called X42"]);
    expect(await recalled(rota, "Suggest a dinner")).toEqual(["Dinner is at eight", "Is a vegetarian"]);
    expect(await recalled(rota, "X42")).toEqual(["Has a dog called X42"]);
    await rota.memory.updateMemory({ memoryId, content: "Goes by train" });
    expect([await recalled(rota, "Any pets?"), await recalled(rota, "Book a flight")]).toEqual([
      [],
      ["Goes by train"],
    ]);
    const [{ modelCalls, usage }] = (await rota.operator.listUsage({})).days;
    expect(usage.cost).toBeCloseTo(Number(modelCalls) * 0.002);

    model.status = 503;
    const answer = await rota.memory.recall({ scope: USER, scopeId: "u", query: "Suggest a dinner" });
    expect(answer).toMatchObject({
      memories: [{ content: "Dinner is at eight" }],
      unavailable: ["embedding"],
    });
    expect(await status()).toBe(HealthStatus.FAILING);

    model.status = 200;
    vi.stubEnv("EMBEDDING_KEY", "key");
    onTestFinished(() => vi.unstubAllEnvs());
    for (const provider of ["google", "openai"]) {
      await rota.restart({
        memory: { embedding: { ...model.config, provider, apiKeyEnv: "EMBEDDING_KEY" } },
      });
      await expect.poll(() => recalled(rota, "Book a flight")).toEqual(["Goes by train"]);
    }
  });
}
