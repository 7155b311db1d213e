import { readFileSync } from "node:fs";
import { Code } from "@connectrpc/connect";
import { expect, test } from "vitest";
import { renderReference } from "../../scripts/reference.js";
import { ErrorReasonSchema, EventSchema } from "../../src/base/contract.js";
import { Refusal } from "../../src/base/refusal.js";
import { toConnectError } from "../../src/rpc/errors.js";
import { startRota } from "../support/rota.js";
import { kinds, logOf } from "../support/turns.js";
import { fenced, shell } from "./programs.js";

const read = (path: string) => readFileSync(path, "utf8");
const guide = read("docs/api.md");
const firstCells = (text: string) => [...text.matchAll(/^\| `(\w+)` /gm)].map(([, name]) => name);

test("the reference is what the protos give", () => {
  const isCurrent = read("docs/reference/api.md") === renderReference();
  expect(isCurrent, "docs/reference/api.md is out of date: run npm run generate").toBe(true);
});

test("the guide has every error reason, under the code that it is sent with", () => {
  const listed = guide
    .split(/^### /m)
    .slice(1)
    .flatMap((section) => firstCells(section).map((reason) => [reason, section.split("\n")[0]]));
  const sent = ErrorReasonSchema.values.slice(1).map(({ localName, number }) => {
    const code = Code[toConnectError(new Refusal(number, "")).code];
    return [localName, code.replace(/\B[A-Z]/g, "_$&").toUpperCase()];
  });
  expect(Object.fromEntries(listed)).toEqual(Object.fromEntries(sent));
});

test("the guide's commands run a turn, whose events are those that it lists", async () => {
  const rota = await startRota();
  const { stdout } = await shell(fenced("docs/api.md", "sh").replace("localhost:7410", rota.url));
  expect(stdout).toMatch(/^"APPROVAL_STATE_APPROVED"\n"Done\. Refunded order 1042/);

  const [turn] = (await rota.turns.listTurns({})).turns;
  const names = kinds(await logOf(rota, turn)).map((kind) => EventSchema.field[kind].name);
  const table = guide.split("in order:\n\n")[1].split("\n\n")[0];
  expect(names.filter((name, index) => name !== names[index - 1])).toEqual(firstCells(table));
});
