import { readFileSync } from "node:fs";
import { expect, test } from "vitest";

test("the client's page names all that it exports beside the contract", () => {
  const lists = [...readFileSync("src/client/index.ts", "utf8").matchAll(/^export (?:type )?\{([^}]+)\}/gm)];
  const names = lists.flatMap(([, list]) => list.match(/\w+(?=\s*(,|$))/g));
  const page = readFileSync("docs/client.md", "utf8");
  expect(names).toContain("createRota");
  expect(names.filter((name) => !new RegExp(`[\`( ]${name}[\`(]`).test(page))).toEqual([]);
});
