/** Every block of code in the docs is checked by its language, and a language that has no check fails. */
import Sqlite from "better-sqlite3";
import { beforeAll, expect, test } from "vitest";
import { readFrontmatter } from "../../src/features/skills/bundles/frontmatter.js";
import { compile } from "./doc-code.js";
import { checkJson } from "./doc-json.js";
import { pages, type Sample, samplesIn } from "./doc-pages.js";
import { checkShell } from "./doc-shell.js";
import { checkYaml } from "./doc-yaml.js";
import { fenced } from "./programs.js";

// package.test.ts runs every block of the tutorial, whose files are plain JavaScript and are shown in parts.
const samples = pages.filter((page) => page !== "docs/start/tutorial.md").flatMap((page) => samplesIn(page));

const mistakes = [
  ["yaml", "scheduler: { slot: 1 }", "scheduler.slot: unknown key"],
  ["yaml", "schedulr: { slots: 1 }", "no known kind"],
  ["yaml", "models: {}\nagents: { a: { model: main } }", "expected a name from models"],
  ["yaml", "tools: { a__b: { approval: ask } }", "approval: expected one of"],
  ["yaml", "agents: { a: { model: main, functions: {} } }", "rota.schema.json"],
  ["yaml", "locate: { description: Finds., retry: safe }", "locate.retry: unknown key"],
  ["json", '{ "prompt": "a", }', "JSON"],
  ["json", '{ "promt": "a" }', "no known kind"],
  ["jsonc", '{ "prompt": "a", "timeout": 5 } // job.json', "config.timeout"],
  ["json", '{ "formatVersion": 1, "calls": [{ "name": "a b" }] }', "bundle.calls[0].name"],
  ["json", '{ "type": "turn.completed", "data": { "tennant": "a" } }', "tennant"],
  ["json", '{ "mcpServers": { "a": { "command": "node", "args": ["rota.js", "mpc"] } } }', "unknown command"],
  ["sh", "echo 'open", "unexpected EOF"],
  ["sh", "A=b npx rota serve --prot 1", "unknown option '--prot'"],
  ["sh", "git diff | rota sessions lst", "unexpected 'lst'"],
  ["sh", "rota export trun <turn>", "unknown command 'trun'"],
  ["sh", "rota export turn [--content]", "unknown option"],
  ["sh", "rota export turn > a.zip", "missing required argument"],
  ["sh", 'echo "$(rota keys create --role root)"', "root"],
  ["sh", "npm ci && npm run biuld", "no script biuld"],
  ["sh", "npm start -- --conf a.yaml", "unknown option '--conf'"],
  ["sh", "curl localhost:7410/rota.v1.TurnService/StartTurn", "no RPC"],
  ["sh", `curl localhost:7410/rota.v1.TurnService/GetTurn \\\n  -d '{"id":"…"}'`, 'key "id" is unknown'],
  ["ts", "await rota.turns.getTurn({ id: turnId });", "'id' does not exist"],
  ["ts", 'import { run } from "rota/client";\nawait run(createRota({ url }), { input: "a" });', "createRota"],
  ["js", "await rota.turns.startTurn({});", "startTurn"],
  ["markdown", "---\nname: a\n---", "needs a description"],
  ["text", "---\ndescription: a\n---", "needs a name"],
  ["sql", "DELETE history;", "syntax error"],
  ["nginx", "server {}", "runs only"],
  ["", "rota serve", "needs a language"],
  ["python", "print()", "no check"],
].map(([language, text, problem]) => ({
  ...samplesIn("mistake", `- In a list:\n\n${`~~~${language}\n${text}\n~~~`.replace(/^/gm, "  ")}`)[0],
  problem,
}));

let compiled: Map<Sample, string>;

beforeAll(async () => {
  const code = [...samples, ...mistakes].filter(({ language }) => ["ts", "js"].includes(language));
  const errors = await compile(code);
  compiled = new Map(code.map((sample, index) => [sample, errors[index]]));
});

async function check(sample: Sample): Promise<unknown> {
  const { language, text } = sample;
  switch (language) {
    case "yaml":
      return checkYaml(text);
    case "json":
    case "jsonc":
      return checkJson(text, language);
    case "sh":
      return checkShell(text);
    case "ts":
    case "js":
      return expect(compiled.get(sample), compiled.get(sample)).toBe("");
    case "markdown":
      return readFrontmatter(text, "SKILL.md");
    case "sql":
      // The tables are another program's, and SQLite looks for them once it has parsed a statement.
      for (const statement of text.split(";").filter((each) => each.trim()))
        expect(() => new Sqlite().prepare(statement)).toThrow("no such table");
      return;
    case "nginx":
      return expect(text, "test/rpc/listeners/proxy.servers.test.ts runs only one").toBe(
        fenced("docs/operating/deployment.md", "nginx"),
      );
    case "text":
      // Fenced as Markdown, a skill's frontmatter is reformatted as a heading.
      if (text.startsWith("---\n")) return readFrontmatter(text, "SKILL.md");
      return expect(text, "This is no output or diagram, so it needs a language").not.toMatch(
        /^(\$ )?(rota|npx|npm|curl|import|const) |^\{\s*"|^\w+:\n +\w+:/m,
      );
    default:
      throw new Error(`There is no check for ${language}; add one here.`);
  }
}

test.each(samples)("$place is sound $language", async (sample) => {
  await check(sample);
});

test("the samples of each main kind are found", () => {
  const languages = samples.map(({ language }) => language);
  expect(languages).toEqual(expect.arrayContaining(["yaml", "json", "sh", "ts"]));
});

test.each(mistakes)("a mistake in $language is caught: $problem", async (mistake) => {
  await expect(check(mistake)).rejects.toThrow(mistake.problem);
});
