import { readFileSync } from "node:fs";
import { expect, test } from "vitest";
import { EventSchema } from "../../src/base/contract.js";
import { startRota } from "../support/rota.js";
import { kinds, logOf } from "../support/turns.js";
import { fenced, shell } from "./programs.js";

const read = (path: string) => readFileSync(path, "utf8");
const page = "docs/guides/run-a-turn.md";
const guide = read(page);
const firstCells = (text: string) => [...text.matchAll(/^\| `(\w+)` /gm)].map(([, name]) => name);

test("the guide's commands run a turn, whose events are those that it lists", async () => {
  const rota = await startRota();
  const { stdout } = await shell(fenced(page, "sh").replace("localhost:7410", rota.url));
  expect(stdout).toMatch(/^"APPROVAL_STATE_APPROVED"\n"Done\. Refunded order 1042/);

  const [turn] = (await rota.turns.listTurns({})).turns;
  const names = kinds(await logOf(rota, turn)).map((kind) => EventSchema.field[kind].name);
  const table = guide.split("in order:\n\n")[1].split("\n\n")[0];
  expect(names.filter((name, index) => name !== names[index - 1])).toEqual(firstCells(table));
});
