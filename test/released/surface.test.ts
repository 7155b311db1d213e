import { readdirSync, readFileSync } from "node:fs";
import { expect, test } from "vitest";
import { surface } from "./surface.js";

const releases = readdirSync("test/released").filter((name) => /^v\d+$/.test(name));
const today = new Set(await surface());

test.each(releases)("every export, command, flag and config key of %s is still there", (release) => {
  const released = JSON.parse(readFileSync(`test/released/${release}/surface.json`, "utf8"));
  expect(released).toContain("config agents.*.tools.*.approval");
  expect(released.filter((name) => !today.has(name))).toEqual([]);
});
