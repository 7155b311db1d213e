import { existsSync } from "node:fs";
import { readFile } from "node:fs/promises";
import { join } from "node:path";
import { expect, test } from "vitest";
import { deadUrl } from "../client/relay.js";
import { folderWith } from "../config/folder.js";
import { launch, rota } from "./launch.js";

const anyPorts = { ROTA_HTTP_PORT: "0", ROTA_GRPC_PORT: "0" };

test("the starter file serves as written, a flag beats its variable, and a doubled Ctrl-C stops cleanly", async () => {
  const cwd = await folderWith();
  await rota({ cwd }, "init");
  const url = await deadUrl();
  const env = { ...anyPorts, ROTA_DATA_DIR: "from-variable", ROTA_SLOTS: "" };
  const server = launch({ cwd, env }, "serve", "--http-port", new URL(url).port);
  await server.sees(url);
  expect((await rota({ url }, "run", "hello")).stdout).toContain("You said: hello");
  expect(existsSync(join(cwd, "from-variable"))).toBe(true);
  server.child.kill("SIGINT");
  server.child.kill("SIGTERM");
  expect((await server.ended).code).toBe(0);
});

test("init never overwrites", async () => {
  const cwd = await folderWith({ "rota.yaml": "# Mine." });
  expect((await rota({ cwd }, "init")).code).toBe(2);
  expect(await readFile(join(cwd, "rota.yaml"), "utf8")).toBe("# Mine.");
});

test("a mistake in the file stops start-up in one line", async () => {
  const cwd = await folderWith({ "rota.yaml": "scheduler: { slots: many }" });
  const stderr = "rota.yaml: scheduler.slots: expected a number, got text\n";
  expect(await rota({ cwd, env: anyPorts }, "serve")).toEqual({ code: 2, stdout: "", stderr });
});

test("a model with no key stops start-up, naming the variable", async () => {
  const { code, stderr } = await rota(
    { cwd: await folderWith(), env: anyPorts },
    "serve",
    "--model",
    "openai/any",
  );
  expect(code).toBe(2);
  expect(stderr).toMatch(/^.*OPENAI_API_KEY.*\n$/);
});
