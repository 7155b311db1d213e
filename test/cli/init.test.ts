import { mkdirSync, readFileSync, realpathSync, symlinkSync } from "node:fs";
import { join, resolve } from "node:path";
import { expect, test } from "vitest";
import { parse } from "yaml";
import { folderWith } from "../config/folder.js";
import { schemaErrors } from "../config/json-schema.js";
import { rota } from "./launch.js";

async function init(cwd: string) {
  await rota({ cwd }, "init");
  const text = readFileSync(join(cwd, "rota.yaml"), "utf8");
  return { text, location: /^# yaml-language-server: \$schema=(\S+)\n/.exec(text)?.[1] };
}

test("the starter names the schema of the rota that wrote it, and fits it", async () => {
  const cwd = realpathSync(await folderWith());
  const { text, location } = await init(cwd);
  expect(resolve(cwd, location)).toBe(resolve("rota.schema.json"));
  expect(schemaErrors(parse(text))).toBe("");
});

test("in a project that installed the package, it names the schema by way of node_modules", async () => {
  const project = await folderWith();
  for (const folder of ["node_modules", "deploy"]) mkdirSync(join(project, folder));
  symlinkSync(resolve("."), join(project, "node_modules/rota"));
  expect((await init(project)).location).toBe("node_modules/rota/rota.schema.json");
  expect((await init(join(project, "deploy"))).location).toBe("../node_modules/rota/rota.schema.json");
});
