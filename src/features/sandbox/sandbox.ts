import { randomUUID } from "node:crypto";
import { setMaxListeners } from "node:events";
import { mkdir, readdir } from "node:fs/promises";
import { join, resolve } from "node:path";
import PQueue from "p-queue";
import { ConfigError } from "../../base/config-error.js";
import { limits } from "../../base/limits.js";
import { messageOf } from "../../base/text.js";
import { unlessAborted } from "../../base/waiting.js";
import type { SandboxConfig, SandboxSize } from "../../config/sections/sandbox.js";
import { type Breach, CapWatcher, overfull } from "./caps.js";
import { type Host, inspectHost } from "./host.js";
import { type Changes, type Invocation, NotStarted, type Outcome } from "./invocation.js";
import { planLaunch } from "./launch.js";
import { Output } from "./output.js";
import { SandboxProcess } from "./process.js";
import { remove } from "./remove.js";
import { Workspace } from "./workspace.js";

/** Runs commands under bubblewrap, each on a copy of its files. docs/guides/run-commands.md has the limits. */
export class Sandbox {
  private readonly queue: PQueue;

  private constructor(
    readonly config: SandboxConfig,
    private readonly host: Host,
    private readonly scratchDir: string,
  ) {
    this.queue = new PQueue({ concurrency: config.concurrency });
  }

  /** Empties `scratchDir`, which no other process may use, and proves that a command can be confined. */
  static async open(config: SandboxConfig, scratchDir: string): Promise<Sandbox> {
    const scratch = resolve(scratchDir);
    await mkdir(scratch, { recursive: true, mode: 0o700 });
    const sandbox = new Sandbox(config, await inspectHost(config, scratch), scratch);
    for (const name of await readdir(scratch)) await remove(join(scratch, name));
    await sandbox.probe();
    return sandbox;
  }

  /**
   * Runs a command. Rejects with `NotStarted` if the command never ran. An abort rejects only once its processes
   * are gone.
   */
  async run(invocation: Invocation): Promise<Outcome> {
    // The queue gets a separate signal, because it would free a running command's slot as soon as its signal aborted.
    const waiting = new AbortController();
    const leave = () => waiting.abort(notStarted(invocation.signal.reason));
    if (invocation.signal.aborted) leave();
    else invocation.signal.addEventListener("abort", leave, { once: true });
    const start = () => {
      invocation.signal.removeEventListener("abort", leave);
      // Each file in flight adds a listener, which on the caller's signal could trigger Node's leak warning.
      const signal = AbortSignal.any([invocation.signal]);
      setMaxListeners(0, signal);
      return this.runNow({ ...invocation, store: invocation.store.bind(invocation), signal });
    };
    return this.queue.add(start, { signal: waiting.signal });
  }

  private async runNow(invocation: Invocation): Promise<Outcome> {
    const size = Object.hasOwn(this.config.sizes, invocation.size)
      ? this.config.sizes[invocation.size]
      : undefined;
    if (!size) throw new NotStarted(`There is no sandbox size named ${JSON.stringify(invocation.size)}.`);
    const excess = excessOf(invocation, size);
    if (excess !== undefined) {
      const stopped = `The command was not run, because the workspace would hold more than ${excess}.`;
      return { exitCode: undefined, stopped, output: "", ...noChanges() };
    }

    const folder = join(this.scratchDir, randomUUID());
    const workspace = new Workspace(folder, invocation, size.files);
    const output = new Output(size.output);
    try {
      const confined = await this.prepare(invocation, size, workspace, output);
      const { exitCode, breach } = await supervise(confined, workspace, size, invocation.signal);
      const ended = { exitCode, output: output.text(), ...(breach && { stopped: breach.sentence }) };
      if (breach && !breach.keepsChanges) return { ...ended, ...noChanges() };
      const changes = await workspace.collect();
      if ("excess" in changes)
        return { ...ended, stopped: overfull(changes.excess).sentence, ...noChanges() };
      return { ...ended, ...changes };
    } finally {
      // A failed removal is retried at the next start-up, and must not lose the outcome.
      await remove(folder).catch(() => {});
    }
  }

  private async prepare(
    invocation: Invocation,
    size: SandboxSize,
    workspace: Workspace,
    output: Output,
  ): Promise<SandboxProcess> {
    let confined: SandboxProcess | undefined;
    try {
      const launch = planLaunch(this.host, invocation, size, workspace.root);
      await workspace.layOut(this.host.uid);
      confined = await SandboxProcess.setUp(launch, output);
      await workspace.settle();
      invocation.signal.throwIfAborted();
      return confined;
    } catch (error) {
      await confined?.end();
      throw notStarted(error);
    }
  }

  private async probe(): Promise<void> {
    const problem = await this.run({
      command: "test -w /workspace && echo confined",
      files: [],
      variables: {},
      network: false,
      size: this.config.defaultSize,
      signal: new AbortController().signal,
      store: () => Promise.reject(new Error("The probe writes no file.")),
    }).then(
      ({ output }) => (output === "confined\n" ? undefined : `The sandbox's trial command failed: ${output}`),
      messageOf,
    );
    if (problem === undefined) return;
    const asRoot =
      `As root, Rota also needs CAP_SYS_ADMIN, and user ${this.host.uid} must be able to reach bwrap and ` +
      "sandbox.mounts; or run Rota as an ordinary user.";
    const advice = [
      "Install bubblewrap 0.8 or newer, bash and util-linux, and allow unprivileged user namespaces " +
        "(the sysctls user.max_user_namespaces and kernel.unprivileged_userns_clone, an AppArmor profile " +
        "for bwrap on Ubuntu, or a container's seccomp profile).",
      ...(this.host.uid === undefined ? [] : [asRoot]),
    ];
    throw new ConfigError([problem, ...advice].join("\n"));
  }
}

async function supervise(
  confined: SandboxProcess,
  workspace: Workspace,
  size: SandboxSize,
  signal: AbortSignal,
): Promise<{ exitCode?: number; breach?: Breach }> {
  const watcher = new CapWatcher(confined.tree, workspace, size);
  const exited = confined.begin().then((exitCode) => ({ exitCode }));
  try {
    return await unlessAborted(signal, Promise.race([exited, watcher.breach.then((breach) => ({ breach }))]));
  } finally {
    // Stop the watcher before `end` closes the handles that it reads, but do not delay the kill for it.
    await Promise.allSettled([watcher.stop(), confined.tree.kill()]);
    await confined.end();
  }
}

function excessOf({ files }: Invocation, size: SandboxSize): string | undefined {
  if (files.length > limits.sessionFiles) return `${limits.sessionFiles} files`;
  const bytes = files.reduce((total, file) => total + file.sizeBytes, 0);
  return bytes > size.files ? `${size.files} bytes` : undefined;
}

function noChanges(): Changes {
  return { written: [], deleted: [], skipped: [] };
}

function notStarted(cause: unknown): NotStarted {
  if (cause instanceof NotStarted) return cause;
  return new NotStarted(`The command was not started: ${messageOf(cause)}`, { cause });
}
