import { readFileSync } from "node:fs";
import { expect, test } from "vitest";

test.each([
  ["src/client/index.ts", "docs/reference/typescript.md", "createRota"],
  ["src/index.ts", "docs/reference/typescript.md", "startServer"],
])("all that %s exports by name is in %s", (entry, page, known) => {
  const lists = [...readFileSync(entry, "utf8").matchAll(/^export (?:type )?\{([^}]+)\}/gm)];
  const names = lists.flatMap(([, list]) => list.match(/\w+(?=\s*(,|$))/g));
  const text = readFileSync(page, "utf8");
  expect(names).toContain(known);
  expect(names.filter((name) => !new RegExp(`[\`( ]${name}[\`(]`).test(text))).toEqual([]);
});
