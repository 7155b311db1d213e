// Rota inside your own process, with plain functions as its agent's tools.
import { type FunctionTool, startServer } from "rota";
import { createRota, run } from "rota/client";

const inputSchema = { type: "object", properties: { order: { type: "string" } }, required: ["order"] };
const totals = new Map([["1042", 59]]);
const refunds = new Set<string>();

const lookup: FunctionTool = {
  description: "Gives an order's total.",
  inputSchema,
  run({ order }) {
    const total = totals.get(String(order));
    // The model reads what a tool throws, and the turn goes on.
    if (total === undefined) throw new Error(`There is no order ${order}.`);
    return `Order ${order} came to ${total} euros.`;
  },
};

const refund: FunctionTool = {
  description: "Refunds an order.",
  inputSchema,
  run({ order }, { callId }) {
    // A call keeps its id on every attempt. A real tool would pass it on as its idempotency key.
    if (!refunds.has(callId)) console.log(`[refunding order ${order}]`);
    refunds.add(callId);
    return `Order ${order} is refunded.`;
  },
};

const server = await startServer({
  models: {
    // For a real model: { provider: "anthropic", model: "<name>" }
    main: {
      provider: "scripted",
      replies: [
        { when: { input: "refund" }, toolCalls: [{ name: "lookup", arguments: { order: "1042" } }] },
        {
          when: { tool: "lookup", isError: false },
          text: "{{result}}\n",
          toolCalls: [{ name: "refund", arguments: { order: "1042" } }],
        },
        { text: "{{result}}\n" },
      ],
    },
  },
  agents: {
    support: {
      model: "main",
      functions: { lookup, refund },
      // A function with no rule, as `refund` is, needs approval.
      tools: { lookup: { approval: "never", retry: "safe" } },
    },
  },
  // Free ports and a folder of its own, so that it can run beside another server.
  server: { httpPort: 0, grpcPort: 0, dataDir: ".rota/embedded", logLevel: "warn" },
});

try {
  const turn = await run(
    createRota({ url: server.url }),
    { input: "Refund order 1042" },
    {
      actor: "embedded-example",
      onText: (text) => process.stdout.write(text),
      onApproval({ toolCall }) {
        console.log(`[approving ${toolCall?.name} ${toolCall?.argumentsJson}]`);
        return { case: "approve", value: {} };
      },
    },
  );
  if (turn.failure) throw new Error(turn.failure.message);
} finally {
  await server.close();
}
