export const deltas = Array.from({ length: 20 }, (_, n) => `delta ${String(n).padStart(3, "0")} `);

/** 200 characters. */
export const answer = deltas.join("");

/** Step 1 calls a tool that does nothing; step 2 streams the answer as 20 deltas. */
export const toolTurnConfig = {
  models: {
    instant: {
      provider: "scripted",
      replies: [{ when: { tool: "noop" }, text: deltas }, { toolCalls: [{ name: "noop" }] }],
    },
  },
  agents: {
    bench: {
      model: "instant",
      approval: "never",
      functions: { noop: { description: "Does nothing", run: () => "ok" } },
    },
  },
};

/** The same turn, with the model and the tool at `url`, where backends.js serves them. */
export const httpTurnConfig = (url) => ({
  models: { instant: { provider: "openai-compatible", baseUrl: `${url}/v1`, model: "instant" } },
  mcpServers: { tools: { url: `${url}/mcp` } },
  agents: { bench: { model: "instant", approval: "never", mcpServers: ["tools"] } },
});

/** With a model that takes half a second, the default 64 slots serve this many turns a second. */
export const slowTurnsPerSec = 128;

export const slowTurnConfig = {
  models: { slow: { provider: "scripted", replies: [{ text: [answer], delay: "500ms" }] } },
  agents: { bench: { model: "slow" } },
};
