/** The tarball, installed in an empty folder outside the checkout, with only the dependencies that it declares. */
import { cpSync, mkdtempSync, rmSync, writeFileSync } from "node:fs";
import { tmpdir } from "node:os";
import { join, resolve } from "node:path";
import { afterAll, beforeAll, expect, test } from "vitest";
import { freePort } from "../support/ports.js";
import { shell, start } from "./programs.js";

const cwd = mkdtempSync(join(tmpdir(), "rota-package-"));
const driver = "node_modules/better-sqlite3/build/Release/better_sqlite3.node";
let files: string[];

beforeAll(async () => {
  const { stdout } = await shell(`npm pack --ignore-scripts --json --pack-destination ${cwd}`);
  const [packed] = JSON.parse(stdout);
  files = packed.files.map(({ path }) => path);
  writeFileSync(join(cwd, "package.json"), '{ "type": "module" }');
  const flags = "--ignore-scripts --prefer-offline --no-audit --no-fund --engine-strict";
  await shell(`npm install ${flags} ./${packed.filename} @types/node@20`, { cwd });
  // In place of the driver's install script, which may take minutes to compile the same file.
  cpSync(driver, join(cwd, driver));
}, 300_000);
afterAll(() => rmSync(cwd, { recursive: true, force: true }));

test("it has the protos, the schema and the licence, and no tests or sources", () => {
  const tops = new Set(files.map((path) => path.split("/")[0]));
  expect(tops).toEqual(
    new Set(["LICENSE", "README.md", "dist", "package.json", "proto", "rota.schema.json"]),
  );
  expect(files).toContain("proto/rota/v1/turn_service.proto");
  expect(files.filter((path) => /\btests?\b|(?<!\.d)\.tsx?$/.test(path))).toEqual([]);
});

test("its command serves the console, and runs the demo turn through an approval", async () => {
  const [httpPort, grpcPort] = [await freePort(), await freePort()];
  const url = `http://127.0.0.1:${httpPort}`;
  start(`node_modules/.bin/rota serve --http-port ${httpPort} --grpc-port ${grpcPort}`, { cwd });
  await expect.poll(async () => (await fetch(`${url}/readyz`)).status, { timeout: 30_000 }).toBe(200);

  const [, script] = /<script[^>]* src="(.+?)"/.exec(await (await fetch(url)).text());
  expect(await (await fetch(new URL(script, url))).text()).toContain("listApprovals");

  const env = { ...process.env, ROTA_URL: url };
  const rota = async (args) => (await shell(`npx --no rota ${args}`, { cwd, env })).stdout;
  await expect(rota("run 'Refund order 1042'")).rejects.toMatchObject({ code: 3 });
  const [{ id }] = JSON.parse(await rota("approvals list --json")).approvals;
  await rota(`approvals approve ${id}`);
  await expect.poll(() => rota("turns list --json"), { timeout: 30_000 }).toContain("Refunded order 1042");
});

test("both entries compile with their types, and run", async () => {
  const program = `
    import { type RotaConfig, startServer } from "rota";
    import { createRota, run, type Turn } from "rota/client";

    const config: RotaConfig = { server: { dataDir: "embedded", httpPort: 0, grpcPort: 0, logLevel: "silent" } };
    // @ts-expect-error
    const misspelt: RotaConfig = { sever: {} };
    const server = await startServer(config);
    const turn: Turn = await run(
      createRota({ url: server.url }),
      { input: "Refund order 7" },
      { onApproval: () => ({ case: "approve", value: {} }) },
    );
    // @ts-expect-error
    turn.outputTxt;
    console.log(turn.outputText);
    await server.close();`;
  writeFileSync(join(cwd, "program.ts"), program);
  const options = "--strict --module nodenext --target es2023 --types node";
  const compiled = await shell(`${resolve("node_modules/.bin/tsc")} ${options} program.ts`, { cwd }).catch(
    (error) => error,
  );
  expect(compiled.stdout).toBe("");
  expect((await shell("node program.js", { cwd })).stdout).toContain("Refunded order 7");
});
