import { spawn } from "node:child_process";
import { once } from "node:events";
import { mkdtempSync, rmSync } from "node:fs";
import { createServer } from "node:net";
import { constants, tmpdir } from "node:os";
import { basename, join } from "node:path";
import { setTimeout as sleep } from "node:timers/promises";

/** The caller's own settings could name a real database, or switch telemetry on. */
const foreignSetting = /^(ROTA_|OTEL_|PG|DBOS|RESTATE_|LANGCHAIN_|LANGSMITH_)/;
const inherited = Object.fromEntries(
  Object.entries(process.env).filter(([name]) => !foreignSetting.test(name)),
);

/** Runs `use` with a scope, whose processes and folders are gone afterwards, however it ends. */
export async function withScope(use) {
  const scope = new Scope();
  const abandon = () => scope.abandon();
  const exit = (signal) => process.exit(128 + constants.signals[signal]);
  process.prependListener("exit", abandon).on("SIGINT", exit).on("SIGTERM", exit);
  try {
    return await use(scope);
  } finally {
    await scope.close();
    process.off("exit", abandon).off("SIGINT", exit).off("SIGTERM", exit);
  }
}

class Scope {
  #closers = [];
  #kills = [];
  #folders = [];

  defer(close) {
    this.#closers.unshift(close);
  }

  folder() {
    this.#folders.push(mkdtempSync(join(tmpdir(), "rota-bench-")));
    return this.#folders.at(-1);
  }

  spawn(command, args, { env, killSignal = "SIGKILL", ...options } = {}) {
    const stdio = ["ignore", "ignore", "inherit"];
    const child = spawn(command, args, { stdio, ...options, env: { ...inherited, ...env } });
    const exited = once(child, "exit");
    const kill = () => child.kill(killSignal);
    this.#kills.push(kill);
    this.defer(() => kill() && exited);
    return child;
  }

  /** Starts a script, and waits for the message that says that it is ready. */
  async fork(script, args, { node = process.execPath, env } = {}) {
    const stdio = ["ignore", "ignore", "inherit", "ipc"];
    const child = this.spawn(node, [...process.execArgv, script, ...args], { env, stdio });
    return { child, ready: await nextMessage(child) };
  }

  async close() {
    for (const close of this.#closers) await close();
    this.abandon();
  }

  /** What can be done without waiting, for a process that is exiting. */
  abandon() {
    for (const kill of this.#kills) kill();
    for (const folder of this.#folders) rmSync(folder, { recursive: true, force: true, maxRetries: 5 });
  }
}

export function nextMessage(child) {
  return new Promise((resolve, reject) => {
    const fail = () => reject(new Error(`A process ended early: ${child.spawnargs.join(" ")}`));
    child.once("exit", fail).once("message", (message) => {
      child.off("exit", fail);
      resolve(message);
    });
  });
}

/** Repeats `attempt` until a server that is starting lets it succeed. */
export async function whenUp(child, attempt) {
  const deadline = performance.now() + 60_000;
  for (;;) {
    try {
      return await attempt();
    } catch (cause) {
      if (child.exitCode !== null || child.signalCode || performance.now() > deadline) {
        throw new Error(`${basename(child.spawnfile)} did not start.`, { cause });
      }
      await sleep(50);
    }
  }
}

export async function freePort() {
  const probe = createServer().listen(0, "127.0.0.1");
  await once(probe, "listening");
  const { port } = probe.address();
  await once(probe.close(), "close");
  return port;
}
