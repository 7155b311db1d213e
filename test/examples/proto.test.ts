import { readdirSync, readFileSync, symlinkSync, writeFileSync } from "node:fs";
import { join, resolve } from "node:path";
import { expect, test } from "vitest";
import { rota } from "../cli/launch.js";
import { scratchFolder } from "../support/storage.js";
import { shell } from "./programs.js";

const filesIn = (folder: string) =>
  Object.fromEntries(readdirSync(folder).map((name) => [name, readFileSync(join(folder, name), "utf8")]));

test("the packed package writes out its .proto files", async () => {
  const cwd = scratchFolder();
  // From a copy with no scripts, since npm would otherwise build again under the tests that are running.
  const { scripts: _, ...manifest } = JSON.parse(readFileSync("package.json", "utf8"));
  await shell(`cp -r ${manifest.files.join(" ")} ${cwd}`);
  writeFileSync(join(cwd, "package.json"), JSON.stringify(manifest));
  await shell(`tar xzf "$(npm pack --silent)" && rm -r ${manifest.files.join(" ")}`, { cwd });
  symlinkSync(resolve("node_modules"), join(cwd, "package/node_modules"));

  await shell(`node package/${manifest.bin.rota} proto "my api/proto"`, { cwd });
  expect(filesIn(join(cwd, "my api/proto/rota/v1"))).toEqual(filesIn("proto/rota/v1"));
});

test("it replaces an earlier copy, and leaves other files alone", async () => {
  const cwd = scratchFolder();
  await shell("mkdir -p rota/v1 && echo old > rota/v1/turn.proto && echo mine > rota/v1/notes.txt", { cwd });
  expect(await rota({ cwd }, "proto", ".")).toMatchObject({ code: 0, stdout: "" });
  expect(filesIn(join(cwd, "rota/v1"))).toEqual({ ...filesIn("proto/rota/v1"), "notes.txt": "mine\n" });
});

test("a folder that cannot be made is the user's mistake", async () => {
  const cwd = scratchFolder();
  writeFileSync(join(cwd, "taken"), "");
  const { code, stderr } = await rota({ cwd }, "proto", "taken");
  expect(code).toBe(2);
  expect(stderr).toContain("taken/rota/v1: not a directory");
});
