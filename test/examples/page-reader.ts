/**
 * Follows a page's blocks in order, as a reader at a terminal would.
 *
 * - A `sh` block is run, and must succeed. One that ends by starting a server is left running, and a server that the same
 *   command started earlier is killed first.
 * - A `text` block is what the commands before it print. What follows a `[n]o: ` prompt is typed as the answer.
 * - A `js` or `yaml` block is a file, or part of one, which the comment on its first line names.
 *
 * Any other block is an error.
 */
import { spawn } from "node:child_process";
import { once } from "node:events";
import { readFileSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { stripVTControlCharacters } from "node:util";
import { nodesOf, type Sample, samplesIn } from "./doc-pages.js";

const servers = [
  { command: /^npx rota serve\b.*\n$/, ready: "Rota is ready" },
  { command: /^node backend\.js\n$(?!.)/m, ready: "Open http" },
];

/** What each wording of a file's first line does to the file's text. */
const edits = {
  "": (_old, text) => text,
  ", below models": (old, text) => /^models:\n( .*\n)+/m.exec(old())[0] + text,
};

/** Runs a script in a process group of its own, so that a kill reaches the server under npx too. */
function launch(script: string, { cwd, env }, atTerminal: boolean) {
  // `rota run` prompts only at a terminal, which `script` provides.
  const [program, ...args] = atTerminal
    ? ["script", "-qec", 'sh -ec "$BLOCK"', "/dev/null"]
    : ["sh", "-ec", script];
  const child = spawn(program, args, {
    cwd,
    env: { ...env, BLOCK: script, SHELL: "/bin/sh" },
    detached: true,
  });
  let raw = "";
  let isOver = false;
  for (const stream of [child.stdout, child.stderr]) {
    stream.setEncoding("utf8").on("data", (text) => {
      raw += text;
      child.emit("output");
    });
  }
  const ended = once(child, "close").then(([code]) => {
    isOver = true;
    return code;
  });
  const output = () => stripVTControlCharacters(raw).replaceAll("\r", "");
  return {
    output,
    type: (line: string) => child.stdin.write(`${line}\r`),
    async sees(text: string) {
      while (!output().includes(text)) {
        if (isOver) throw new Error(`${script}never printed ${JSON.stringify(text)}:\n${output()}`);
        await Promise.race([once(child, "output"), ended]);
      }
    },
    async succeeds() {
      const code = await ended;
      if (code !== 0) throw new Error(`${script}exited with ${code}:\n${output()}`);
    },
    async kill() {
      if (!isOver) process.kill(-child.pid, "SIGKILL");
      await ended;
    },
  };
}

export class PageReader {
  readonly unread: Sample[];
  readonly #prose: string[];
  readonly #substitutions = [];
  /** The process of each kind of server, and the last other command under `undefined`. */
  readonly #processes = new Map();

  constructor(
    page: string,
    private readonly place: { cwd: string; env: NodeJS.ProcessEnv },
  ) {
    this.unread = samplesIn(page);
    this.#prose = nodesOf(readFileSync(page, "utf8"))
      .filter(({ type }) => type === "inlineCode" || type === "link")
      .map(({ value, url }) => value ?? url);
  }

  substitute(pattern: string | RegExp, replacement: string): void {
    this.#substitutions.push([pattern, replacement]);
  }

  /** Returns a link or a code span that the page's prose has, so a test types and expects only what a reader is told. */
  says(text: string): string {
    if (this.#prose.some((each) => this.#substituted(each) === text)) return text;
    throw new Error(`The page does not say ${text}`);
  }

  /** Follows the blocks up to and including the next that has this text, and returns what the last command printed. */
  async followThrough(text: string): Promise<string> {
    const count = this.unread.findIndex((block) => block.text.includes(text)) + 1;
    if (count === 0) throw new Error(`No block is left that has ${text}`);
    for (const block of this.unread.splice(0, count)) await this.#follow(block);
    await this.#command?.succeeds();
    return this.#command?.output();
  }

  async close(): Promise<void> {
    await Promise.all([...this.#processes.values()].map((each) => each.kill()));
  }

  get #command() {
    return this.#processes.get(undefined);
  }

  #substituted(text: string): string {
    return this.#substitutions.reduce(
      (so, [pattern, replacement]) => so.replaceAll(pattern, replacement),
      text,
    );
  }

  async #follow({ place, language, text: written }: Sample) {
    const text = this.#substituted(written);
    if (language === "text") return this.#watch(text);
    await this.#command?.succeeds();
    if (language === "sh") return this.#run(text);
    const [, name, wording] = /^(?:#|\/\/) ([\w-]+\.(?:js|yaml))(.*)\n/.exec(text) ?? [];
    if (!name?.endsWith(`.${language}`) || !Object.hasOwn(edits, wording))
      throw new Error(`${place}: the test has no way to run this block`);
    const path = join(this.place.cwd, name);
    writeFileSync(
      path,
      edits[wording](() => readFileSync(path, "utf8"), text),
    );
  }

  async #run(script: string) {
    const server = servers.find(({ command }) => command.test(script));
    await this.#processes.get(server)?.kill();
    const started = launch(script, this.place, !server);
    this.#processes.set(server, started);
    if (server) await started.sees(server.ready);
  }

  async #watch(text: string) {
    const [, prompt, answer] = /^(.*\[n\]o: )(.+)\n$/s.exec(text) ?? [];
    await this.#command.sees(prompt ?? text);
    if (answer) this.#command.type(answer);
  }
}
