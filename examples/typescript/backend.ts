// A backend on gRPC: it streams a turn, serves a tool, asks for an approval, and reads an error.
import { createInterface } from "node:readline";
import type { Interceptor } from "@connectrpc/connect";
import { createGrpcTransport } from "@connectrpc/connect-node";
import {
  type Approval,
  ApprovalKind,
  ConnectError,
  createRota,
  type Decision,
  ErrorReason,
  errorDetail,
  Role,
  run,
  type Tools,
  TurnState,
} from "rota/client";

const { ROTA_GRPC_ADDRESS: address = "127.0.0.1:7411", ROTA_API_KEY: key } = process.env;

const sign: Interceptor = (next) => (request) => {
  if (key) request.header.set("authorization", `Bearer ${key}`);
  return next(request);
};
const transport = createGrpcTransport({ baseUrl: `http://${address}`, interceptors: [sign] });
const rota = createRota({ transport });

const tools: Tools = {
  find_order: {
    description: "Says where an order is.",
    inputSchema: { type: "object", properties: { order: { type: "string" } }, required: ["order"] },
    retrySafe: true,
    run: ({ order }) => `Order ${order} was last seen in Oslo.`,
  },
};

const terminal = createInterface(process.stdin);
const answers = terminal[Symbol.asyncIterator]();

async function decide({ kind, toolCall }: Approval): Promise<Decision | undefined> {
  if (kind !== ApprovalKind.TOOL_CALL) return undefined;
  process.stdout.write(`Allow ${toolCall?.name} ${toolCall?.argumentsJson}? [y/N] `);
  const { value = "" } = await answers.next();
  return value.trim().toLowerCase() === "y"
    ? { case: "approve", value: {} }
    : { case: "reject", value: { feedback: "Not now." } };
}

async function main() {
  // `run` gives each call a request id, and resumes its stream from the cursor after an outage.
  const turn = await run(
    rota,
    { input: "Order 1042 never arrived.", newSession: { title: "From TypeScript" } },
    {
      tools,
      actor: "typescript-example",
      onApproval: decide,
      onText: (text) => process.stdout.write(text),
      onWithdrawn: () => console.log("\n[that reply was cut short, and starts again]"),
      onToolCall: ({ name, argumentsJson }) => {
        if (name in tools) console.log(`[running ${name} ${argumentsJson}]`);
      },
      onEvent: ({ payload }) => {
        if (payload.case === "messageCompleted" && payload.value.message?.role === Role.ASSISTANT)
          console.log();
      },
    },
  );
  if (turn.state !== TurnState.COMPLETED) {
    console.error(`The turn is ${TurnState[turn.state]}. ${turn.failure?.message ?? ""}`);
    process.exitCode = 1;
    return;
  }
  console.log(`[completed in session ${turn.sessionId}]`);

  try {
    await run(rota, { agentId: "nobody", input: "Hello?" });
  } catch (error) {
    const detail = errorDetail(error);
    if (detail?.reason !== ErrorReason.AGENT_NOT_FOUND) throw error;
    console.log(
      `[refused, as expected: ${ErrorReason[detail.reason]}, agent_id=${detail.metadata.agent_id}]`,
    );
  }
}

try {
  await main();
} catch (error) {
  if (!(error instanceof ConnectError)) throw error;
  console.error(`Rota at ${address}: ${error.message}`);
  process.exitCode = 1;
} finally {
  terminal.close();
}
