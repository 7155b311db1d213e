import assert from "node:assert/strict";
import { execFileSync, spawn } from "node:child_process";
import { once } from "node:events";
import { writeFile } from "node:fs/promises";
import { join } from "node:path";
import { createInterface } from "node:readline";
import { setTimeout as sleep } from "node:timers/promises";
import { fileURLToPath } from "node:url";
import { figure, median } from "./figures.js";
import { connect } from "./grpc.js";
import { launch } from "./launch.js";
import { answer, checkAnswer, runTurn } from "./turns.js";

const cli = fileURLToPath(new URL("../../dist/command/rota.js", import.meta.url));

/** The default agent is scripted, so that a turn can show that "ready" was true. The other's model is never called. */
const config = {
  models: {
    instant: { provider: "scripted", replies: [{ text: [answer] }] },
    remote: { provider: "openai-compatible", model: "bench", baseUrl: "http://model.invalid/v1" },
  },
  agents: { bench: { model: "instant" }, other: { model: "remote" } },
};

/** `rota serve` with a configuration file, on a store that has a key: from spawning it to its first answer. */
export default async function startUp({ folder, scaled }) {
  const { key, stop } = await launch(folder, config);
  await stop();
  await writeFile(join(folder, "rota.yaml"), JSON.stringify(config));
  const rounds = [];
  for (let round = 0; round < scaled(5); round++) rounds.push(await serveOnce(folder, key, scaled(2000)));
  const middle = (name) => median(rounds.map((round) => round[name]));
  return [
    figure("process start to the first call's answer", middle("readyMs") / 1000, "s", { atMost: 0.7 }),
    figure("idle memory", middle("rss") / 1e6, "MB", { atMost: 110 }),
  ];
}

async function serveOnce(folder, key, idleMs) {
  const start = performance.now();
  const args = [cli, "serve", "--data-dir", folder, "--http-port", "0", "--grpc-port", "0"];
  const child = spawn(process.execPath, args, { cwd: folder, stdio: ["ignore", "inherit", "pipe"] });
  const exited = once(child, "exit");
  let rota;
  try {
    rota = connect(await addressIn(child.stderr), key);
    await rota.sessions.listSessions();
    const readyMs = performance.now() - start;
    await sleep(idleMs);
    const rss = Number(execFileSync("ps", ["-o", "rss=", "-p", String(child.pid)])) * 1024;
    checkAnswer(await runTurn(rota));
    return { readyMs, rss };
  } finally {
    rota?.close();
    child.kill();
    await exited;
  }
}

async function addressIn(log) {
  const lines = [];
  for await (const line of createInterface(log)) {
    if (line.includes("Rota is ready")) return JSON.parse(line).grpcAddress;
    lines.push(line);
  }
  assert.fail(`The server did not start:\n${lines.join("\n")}`);
}
