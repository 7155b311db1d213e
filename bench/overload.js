import { fork } from "node:child_process";
import { once } from "node:events";
import { mkdtemp, rm } from "node:fs/promises";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { setTimeout as sleep } from "node:timers/promises";
import { create, toBinary } from "@bufbuild/protobuf";
import { Client, credentials, status } from "@grpc/grpc-js";
import { RunTurnRequestSchema } from "rota/client";
import { slowTurnsPerSec } from "./workload.js";

const sampleSeconds = 10;
const request = Buffer.from(
  toBinary(
    RunTurnRequestSchema,
    create(RunTurnRequestSchema, { input: [{ kind: { case: "text", value: "Go" } }] }),
  ),
);

/** An open loop of RunTurn at a multiple of what the slots can serve. Gives a row for every ten seconds. */
export async function overload({ seconds, times }) {
  const dataDir = await mkdtemp(join(tmpdir(), "rota-bench-"));
  const server = fork(new URL("server.js", import.meta.url), [JSON.stringify({ dataDir }), "slow"]);
  const [address] = await once(server, "message");
  const client = new Client(address, credentials.createInsecure());
  const fresh = () => ({ offered: 0, served: 0, failed: 0, refusalsMs: [] });
  let counts = fresh();
  const send = () => {
    const sent = performance.now();
    counts.offered++;
    client
      .makeServerStreamRequest(
        "/rota.v1.TurnService/RunTurn",
        (bytes) => bytes,
        (bytes) => bytes,
        request,
      )
      .on("error", () => {})
      .on("status", ({ code }) => {
        if (code === status.RESOURCE_EXHAUSTED) counts.refusalsMs.push(performance.now() - sent);
        else counts[code === status.OK ? "served" : "failed"]++;
      })
      .resume();
  };
  try {
    const rows = [];
    for (let second = sampleSeconds; second <= seconds; second += sampleSeconds) {
      const start = performance.now();
      for (let elapsed = 0; elapsed < sampleSeconds; elapsed = (performance.now() - start) / 1000) {
        while (counts.offered < elapsed * times * slowTurnsPerSec) send();
        await sleep(5);
      }
      const { offered, served, failed, refusalsMs } = counts;
      counts = fresh();
      server.send("usage");
      const [{ rss }] = await once(server, "message");
      const perSec = (count) => Math.round(count / sampleSeconds);
      rows.push({
        second,
        offeredPerSec: perSec(offered),
        servedPerSec: perSec(served),
        refusedPerSec: perSec(refusalsMs.length),
        refusalP50Ms: Math.round(refusalsMs.sort((a, b) => a - b)[refusalsMs.length >> 1] ?? 0),
        failed,
        serverMemoryMb: Math.round(rss / 1e6),
      });
    }
    return rows;
  } finally {
    server.kill("SIGKILL");
    client.close();
    await rm(dataDir, { recursive: true, force: true });
  }
}
