import { spawn } from "node:child_process";
import { EventEmitter, once } from "node:events";
import { resolve } from "node:path";
import { onTestFinished } from "vitest";

const main = resolve("dist/command/rota.js");

interface Surroundings {
  url?: string;
  cwd?: string;
  env?: Record<string, string>;
  /** Another build of the command. */
  script?: string;
}

/** The built CLI as a process of its own, with nothing of this one's environment. */
export function launch({ url, cwd, env, script = main }: Surroundings, ...args: string[]) {
  const child = spawn(process.execPath, [script, ...args], { cwd, env: { ROTA_URL: url, ...env } });
  onTestFinished(() => void child.kill("SIGKILL"));
  const output = { stdout: "", stderr: "" };
  const news = new EventEmitter();
  let unread = "";
  for (const stream of ["stdout", "stderr"] as const) {
    child[stream].setEncoding("utf8").on("data", (text: string) => {
      output[stream] += text;
      unread += text;
      news.emit("output");
    });
  }
  const ended = once(child, "close").then(([code]) => ({ code: code as number | null, ...output }));
  return {
    child,
    ended,
    type: (line: string) => child.stdin.write(`${line}\n`),
    /** Waits for `text` to be printed, after whatever was last waited for. */
    async sees(text: string) {
      while (!unread.includes(text)) {
        const step = await Promise.race([once(news, "output"), ended]);
        if ("code" in step) throw new Error(`It ended without printing "${text}":\n${unread}`);
      }
      unread = unread.slice(unread.indexOf(text) + text.length);
    },
  };
}

/** Runs a command to its end. */
export function rota({ input, ...surroundings }: Surroundings & { input?: string }, ...args: string[]) {
  const { child, ended } = launch(surroundings, ...args);
  child.stdin.end(input);
  return ended;
}
