import { join } from "node:path";
import { expect, test } from "vitest";
import { parse } from "yaml";
import { ConfigError } from "../../src/base/config-error.js";
import { limits } from "../../src/base/limits.js";
import { check, readYamlFile } from "../../src/config/reading/read.js";
import { configSchema } from "../../src/config/schema.js";
import { folderWith } from "./folder.js";

async function read(contents: string | Uint8Array) {
  const path = join(await folderWith({ "rota.yaml": contents }), "rota.yaml");
  return check(configSchema, await readYamlFile(path), "rota.yaml");
}

async function mistakesIn(contents: string | Uint8Array): Promise<string> {
  const error: unknown = await read(contents).catch((error) => error);
  expect(error).toBeInstanceOf(ConfigError);
  return (error as ConfigError).message;
}

const plain = `models:
  main: { provider: openai, model: small }
agents:
  first:
    model: main
    instructions: |
      Café.
      Two lines.
  second:
    model: main
    instructions: "Café.\\nTwo lines.\\n"
    maxSteps: 3
`;

const variants = {
  CRLF: plain.replaceAll("\n", "\r\n"),
  CR: `# Ours.\n${plain}`.replaceAll("\n", "\r"),
  "a BOM": `\uFEFF${plain}`,
  comments: `# Ours.\n---\n${plain.replace("agents:", "agents: # two")}`,
  "anchors and merges": plain
    .replace("first:", "first: &first")
    .replace(/second:.*3/s, "second: { <<: *first, maxSteps: 3 }"),
  "empty sections": `${plain}    tools:\n    mcpServers:\nmcpServers:\nserver:\n`,
  JSON: JSON.stringify({ ...parse(plain), mcpServers: null }, null, "\t"),
};

test.each(Object.entries(variants))("the file reads the same with %s", async (_, contents) => {
  expect(await read(contents)).toEqual(await read(plain));
});

test("a file with nothing in it gives the defaults", async () => {
  expect(await read("# Later.\n")).toEqual(configSchema.parse({}));
});

test.each([
  ["server: { httpPort: high }", "server.httpPort: expected a number, got text"],
  ["server: { httpPort: 70000 }", "server.httpPort: expected at most 65535"],
  ["scheduler: { slot: 1 }", "scheduler.slot: unknown key; expected one of slots, lease"],
  ["scheduler: { lease: 15 }", "scheduler.lease: expected a duration with a unit"],
  ["retention: { lifetimes: { sessionCore: 6M } }", "retention.lifetimes.sessionCore: expected a duration"],
  ["models: { a: { provider: opnai } }", "models.a.provider: expected one of openai, anthropic"],
  ["models: { a: { provider: openai } }", "models.a.model: is required"],
  [
    "models: { a: { provider: openai, model: 4.1 } }",
    "models.a.model: expected text, got a number; put it in",
  ],
  ["agents:\n  a:", "agents.a.model: is required"],
  ["agents: { a: { model: b } }", "agents.a.model: expected a name from models"],
  ["agents: { a: { model: b, approval: } }", "agents.a.approval: expected one of never, required, deny"],
  ["- a", "expected a mapping, got a list"],
  ["server: {}\n\nserver: {}", "line 3, column 1: duplicate key"],
  ["server:\n\thost: a", "line 2, column 1: Tabs are not allowed"],
  ["```yaml\nserver: {}\n```", "line 1, column 1: expected YAML, got a Markdown fence"],
  ["server:\n  host:\u00A0a\n  httpPort: 1", "line 2, column 1: expected plain spaces, got a no-break space"],
  ["server:\n\u00A0\u00A0host: a", "line 2, column 1: expected plain spaces"],
  ["skills:\n  -\u00A0a\n  -\u00A0b", "line 2, column 1: expected plain spaces"],
  ["server: {}\n---\nagents: {}", "line 2, column 1: expected one document"],
  ["server: *absent", "line 1, column 9: expected an alias"],
  ["server: &loop { host: *loop }", "line 1, column 23: expected an alias"],
  ["server: { host: !env HOST }", "line 1, column 17: Unresolved tag"],
])("%j is a mistake that says where and what", async (contents, message) => {
  expect(await mistakesIn(contents)).toContain(`rota.yaml: ${message}`);
});

test("no-break spaces and fences within a text are kept", async () => {
  const { agents } = await read(
    `${plain}    description: Note:\u00A0a\n`.replace("Two lines.\n", "```\n      b:\u00A0c\n"),
  );
  expect(agents.first.instructions).toBe("Café.\n```\nb:\u00A0c\n");
  expect(agents.second.description).toBe("Note:\u00A0a");
});

test("a duration is a whole number of milliseconds, as timers and columns need", async () => {
  expect((await read("scheduler: { grace: 1.1h }")).scheduler.grace).toBe(3_960_000);
});

test("every mistake gets its own line", async () => {
  expect((await mistakesIn("a: 1\nb: 2\nserver: { host: [] }")).split("\n")).toHaveLength(3);
});

test.each([
  "models: { a: { provider: openai, model: b, apiKey: hunter2 } }",
  "mcpServers: { a: { url: hunter2, headers: hunter2 } }",
  "mcpServers: { a: { command: b, env: { TOKEN:hunter2 } } }",
  "server: { host: *hunter2 }",
  "server:\n  host: |hunter2",
  'server: { host: "a" hunter2 }',
])("the mistake in %j does not repeat the value", async (contents) => {
  expect(await mistakesIn(contents)).not.toContain("hunter2");
});

test("a file in UTF-16 with a byte order mark is read as the same text in UTF-8", async () => {
  const wide = Buffer.from(`\uFEFF${plain}`, "utf16le");
  for (const bytes of [wide, Buffer.from(wide).swap16()])
    expect(await read(bytes)).toEqual(await read(plain));
});

test("a file that is too large, or not UTF-8, is refused", async () => {
  expect(await mistakesIn("#".repeat(limits.configBytes + 1))).toContain("expected at most");
  expect(await mistakesIn(Buffer.from(plain, "latin1"))).toContain("expected UTF-8");
});
