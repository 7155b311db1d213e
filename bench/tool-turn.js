import { fork } from "node:child_process";
import { once } from "node:events";
import { mkdtemp, rm, stat } from "node:fs/promises";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { create, fromBinary, toBinary } from "@bufbuild/protobuf";
import { Client, credentials } from "@grpc/grpc-js";
import { RunTurnRequestSchema, RunTurnResponseSchema, TurnState } from "rota/client";
import { answer } from "./workload.js";

const sessions = 64;
const turnsPerSession = 5;

/** One round on a fresh server: a warm-up, throughput at 64 sessions, then latency at one. */
export async function toolTurn({ seconds }) {
  const dataDir = await mkdtemp(join(tmpdir(), "rota-bench-"));
  const server = fork(new URL("server.js", import.meta.url), [JSON.stringify({ dataDir })]);
  const [address] = await once(server, "message");
  const client = new Client(address, credentials.createInsecure());
  const usage = async () => {
    server.send("usage");
    const [{ cpu, rss }] = await once(server, "message");
    const driver = process.cpuUsage();
    return { rss, cpuMs: (cpu.user + cpu.system + driver.user + driver.system) / 1000 };
  };
  try {
    const warmUp = await drive(client, sessions, seconds / 2);
    const before = await usage();
    const loaded = await drive(client, sessions, seconds);
    const after = await usage();
    const alone = await drive(client, 1, seconds / 2);
    server.disconnect();
    await once(server, "exit");
    const turns = warmUp.latencies.length + loaded.latencies.length + alone.latencies.length;
    return {
      turnsPerSec: Math.round(loaded.latencies.length / loaded.seconds),
      p50Ms: percentile(alone.latencies, 0.5),
      p99Ms: percentile(alone.latencies, 0.99),
      cpuMsPerTurn: rounded((after.cpuMs - before.cpuMs) / loaded.latencies.length),
      serverMemoryMb: Math.round(after.rss / 1e6),
      storedBytesPerTurn: Math.round((await stat(join(dataDir, "rota.db"))).size / turns),
    };
  } finally {
    client.close();
    server.kill();
    await rm(dataDir, { recursive: true, force: true });
  }
}

/** Closed loops, each replacing its session after five turns. */
async function drive(client, loops, seconds) {
  const start = performance.now();
  const latencies = [];
  const loop = async () => {
    let sessionId = "";
    for (let count = 1; performance.now() - start < seconds * 1000; count++) {
      const sent = performance.now();
      const turn = await runTurn(client, sessionId);
      latencies.push(performance.now() - sent);
      sessionId = count % turnsPerSession === 0 ? "" : turn.sessionId;
    }
  };
  await Promise.all(Array.from({ length: loops }, loop));
  return { latencies, seconds: (performance.now() - start) / 1000 };
}

async function runTurn(client, sessionId) {
  const request = create(RunTurnRequestSchema, {
    sessionId,
    input: [{ kind: { case: "text", value: "Go" } }],
  });
  const stream = client.makeServerStreamRequest(
    "/rota.v1.TurnService/RunTurn",
    (message) => Buffer.from(toBinary(RunTurnRequestSchema, message)),
    (bytes) => fromBinary(RunTurnResponseSchema, bytes),
    request,
  );
  let turn;
  let streamed = "";
  let toolCalls = 0;
  stream.on("data", (frame) => {
    turn = frame.turn ?? turn;
    for (const { payload } of frame.events) {
      if (payload.case === "textDelta") streamed += payload.value.text;
      if (payload.case === "toolFinished") toolCalls++;
    }
  });
  await once(stream, "end");
  if (
    turn?.state !== TurnState.COMPLETED ||
    turn.outputText !== answer ||
    streamed !== answer ||
    toolCalls !== 1
  ) {
    throw new Error(`Turn ${turn?.id} gave a wrong answer: ${turn?.failure?.message ?? streamed}`);
  }
  return turn;
}

function percentile(values, fraction) {
  return rounded(values.toSorted((a, b) => a - b)[Math.floor((values.length - 1) * fraction)]);
}

function rounded(value) {
  return Math.round(value * 100) / 100;
}
