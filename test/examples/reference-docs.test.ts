import { readFileSync } from "node:fs";
import { Code } from "@connectrpc/connect";
import { expect, test } from "vitest";
import { renderCliPage } from "../../scripts/cli-page.js";
import { generatedFiles } from "../../scripts/generated-files.js";
import { ErrorReasonSchema } from "../../src/base/contract.js";
import { Refusal } from "../../src/base/refusal.js";
import { program } from "../../src/cli/program.js";
import { toConnectError } from "../../src/rpc/errors.js";

const read = (page: string) => readFileSync(`docs/reference/${page}`, "utf8");

test.each(["api.md", "cli.md", "config.md"])("%s is what its sources give", (page) => {
  const isCurrent = read(page) === generatedFiles[`docs/reference/${page}`]();
  expect(isCurrent, `docs/reference/${page} is out of date: run npm run generate`).toBe(true);
});

test("the table of errors has every reason, with the code that it is sent with", () => {
  const section = read("api.md").split("\n## Errors\n")[1].split("\n## ")[0];
  const listed = [...section.matchAll(/^\| `(\w+)` \| `(\w+)` /gm)].map(([, reason, code]) => [reason, code]);
  const sent = ErrorReasonSchema.values.slice(1).map(({ localName, number }) => {
    const code = Code[toConnectError(new Refusal(number, "")).code];
    return [localName, code.replace(/\B[A-Z]/g, "_$&").toUpperCase()];
  });
  expect(Object.fromEntries(listed)).toEqual(Object.fromEntries(sent));
});

test("the configuration's page has every key of the schema", () => {
  const keysOf = (node: object): string[] =>
    Object.entries(node).flatMap(([keyword, inner]) => [
      ...(keyword === "properties" ? Object.keys(inner) : []),
      ...(inner instanceof Object ? keysOf(inner) : []),
    ]);
  const listed = [...read("config.md").matchAll(/^(?:- \*\*\[?`|## )([a-z]\w*)/gm)].map(([, key]) => key);
  expect(new Set(listed)).toEqual(new Set(keysOf(JSON.parse(readFileSync("rota.schema.json", "utf8")))));
});

test.each([
  "**`lease`** (duration from `500ms` to `1h`; default `15s`)",
  "**`output`** (size from `1KiB` to `1MiB`)",
  "**`onUnknownOutcome`** (`ask` or `tell`; default `ask`)",
  "**`baseUrl`** (URL; not with `scripted`; required with `openai-compatible` or `ag-ui`)",
])("the configuration's page says %s", (facts) => {
  expect(read("config.md")).toContain(facts);
});

test.each([
  ["rota novel has no description", (rota) => rota.command("novel")],
  ["--novel of rota serve has no description", (rota) => rota.commands[0].option("--novel")],
  ["what is no command: rota serve", (rota) => rota.commands[0].name("start")],
])("the generator stops with: %s", (message, change) => {
  const rota = program();
  change(rota);
  expect(() => renderCliPage(rota)).toThrow(message);
});

test("a command's help has its details, and the list of commands only its description", () => {
  const rota = program();
  const helpOf = (command) => command.helpInformation().replace(/\s+/g, " ");
  const keys = rota.commands.find((command) => command.name() === "keys");
  expect(helpOf(keys.commands[0])).toContain("The key is shown once");
  expect(helpOf(keys)).not.toContain("The key is shown once");
  expect(helpOf(rota)).toContain("6: The server cannot be reached.");
});
