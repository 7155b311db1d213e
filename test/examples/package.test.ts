/**
 * The package, installed outside the checkout as the tutorial says, and then the rest of the tutorial.
 *
 * ROTA_TEST_SOURCE is what to install in place of this checkout's tarball, such as a git URL. ROTA_TEST_NODE is another
 * Node binary, and ROTA_TEST_DRIVER a `better_sqlite3.node` that was built for it.
 */
import {
  cpSync,
  existsSync,
  mkdirSync,
  mkdtempSync,
  readdirSync,
  readFileSync,
  rmSync,
  symlinkSync,
  writeFileSync,
} from "node:fs";
import { tmpdir } from "node:os";
import { delimiter, dirname, join, resolve } from "node:path";
import { afterAll, beforeAll, expect, test } from "vitest";
import { openPage } from "../support/browser.js";
import { call, startModelDouble } from "../support/model-double.js";
import { freePort } from "../support/ports.js";
import { PageReader } from "./page-reader.js";
import { shell } from "./programs.js";

const {
  ROTA_TEST_SOURCE: source,
  ROTA_TEST_NODE: node = process.execPath,
  ROTA_TEST_DRIVER: driver = "node_modules/better-sqlite3/build/Release/better_sqlite3.node",
} = process.env;
const root = mkdtempSync(join(tmpdir(), "rota-package-"));
const cwd = join(root, "project");
const [httpPort, grpcPort, pagePort] = [await freePort(), await freePort(), await freePort()];
const url = `http://127.0.0.1:${httpPort}`;

// What `npm run` puts in the environment would point the project's npm and npx at this checkout.
const isOurs = /^(ROTA_|npm_(?!config_)|npm_config_local_prefix$)/;
const env = {
  ...Object.fromEntries(Object.entries(process.env).filter(([name]) => !isOurs.test(name))),
  PATH: [
    dirname(node),
    ...process.env.PATH.split(delimiter).filter((folder) => !folder.includes("node_modules")),
  ].join(delimiter),
  ROTA_HTTP_PORT: `${httpPort}`,
  ROTA_GRPC_PORT: `${grpcPort}`,
  ROTA_URL: url,
  npm_config_prefer_offline: "true",
  npm_config_audit: "false",
  npm_config_ignore_scripts: "false",
  npm_config_engine_strict: "true",
  npm_config_update_notifier: "false",
  npm_config_better_sqlite3_local_prebuilds: root,
};

const reader = new PageReader("docs/start/tutorial.md", { cwd, env });
reader.substitute(/\b7410\b/g, `${httpPort}`);
reader.substitute(/\b7420\b/g, `${pagePort}`);
if (source) reader.substitute("../rota/rota-*.tgz", source);

/** Leaves the SQLite driver where its install script looks first, so that the script neither downloads nor compiles it. */
async function offerDriver() {
  const { version } = JSON.parse(readFileSync("node_modules/better-sqlite3/package.json", "utf8"));
  const abi = (await shell("node -p process.versions.modules", { env })).stdout.trim();
  cpSync(driver, join(root, "build/Release/better_sqlite3.node"));
  const archive = `better-sqlite3-v${version}-node-v${abi}-${process.platform}-${process.arch}.tar.gz`;
  await shell(`tar -c build | gzip -1 > ${archive}`, { cwd: root });
}

beforeAll(async () => {
  mkdirSync(cwd);
  mkdirSync(join(root, "rota"));
  await offerDriver();
  if (!source) await shell(`npm pack --ignore-scripts --silent --pack-destination ${root}/rota`);
  await reader.followThrough("npm install");
}, 900_000);
afterAll(async () => {
  await reader.close();
  rmSync(root, { recursive: true, force: true });
});

test("it has the protos, the schema and the licence, and no tests or sources", () => {
  const installed = join(cwd, "node_modules/rota");
  const files = readdirSync(installed, { recursive: true, encoding: "utf8" }).filter(
    (path) => !path.startsWith("node_modules"),
  );
  const tops = new Set(files.map((path) => path.split("/")[0]));
  expect(tops).toEqual(
    new Set(["LICENSE", "README.md", "dist", "package.json", "proto", "rota.schema.json"]),
  );
  expect(files).toContain("proto/rota/v1/turn_service.proto");
  expect(files.filter((path) => /\btests?\b|(?<!\.d)\.tsx?$/.test(path))).toEqual([]);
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
  mkdirSync(join(cwd, "node_modules/@types"), { recursive: true });
  if (!existsSync(join(cwd, "node_modules/@types/node")))
    symlinkSync(resolve("node_modules/@types/node"), join(cwd, "node_modules/@types/node"));
  const options = "--strict --module nodenext --target es2023 --types node";
  const compiled = await shell(`${resolve("node_modules/.bin/tsc")} ${options} program.ts`, { cwd }).catch(
    (error) => error,
  );
  expect(compiled.stdout).toBe("");
  expect((await shell("node program.js", { cwd, env })).stdout).toContain("Refunded order 7");
});

/** Answers as a model would: it calls the refund tool if it has one and is asked to, and then reports the result. */
function supportModel({ body, input, step, results }) {
  const [, euros, order] = /Refund (\d+) euros on order (\d+)/.exec(input) ?? [];
  const tool = body.tools?.find((each) => each.function.name.endsWith("refund"));
  if (!tool || !order) return ["I can help ", "with your orders."];
  if (step === 0) return [call(tool.function.name, { order: Number(order), euros: Number(euros) })];
  return [`<b>Order ${order}</b>: `, results[0]];
}

async function approveTheDemoAfterAKill() {
  await reader.followThrough("rota serve");
  const page = await openPage({ tolerate: /net::ERR_/ });
  await page.goto(reader.says(url));
  await page.getByRole("link", { name: "Start a session" }).click();
  await page.getByRole("textbox", { name: "Message" }).fill(reader.says("Refund order 1042"));
  await page.keyboard.press("Enter");
  const approve = page.getByRole("button", { name: /^Approve/ }).first();
  await approve.waitFor();

  await reader.followThrough("rota serve");
  await approve.click();
  await page.getByRole("log").getByText(reader.says("Refunded order 1042")).first().waitFor();
  await page.close();
}

async function approveInTheFrontEnd() {
  const refunds = () => readFileSync(join(cwd, "refunds.log"), "utf8");
  const before = refunds();
  const page = await openPage();
  const credentials = new Set();
  page.on("request", (request) => credentials.add(request.headers().authorization));
  const minted = page.waitForResponse("**/token");
  await page.goto(reader.says(`http://127.0.0.1:${pagePort}`), { waitUntil: "networkidle" });
  const decide = async (input, button) => {
    await page.getByLabel("Message").fill(input);
    await page.getByRole("button", { name: "Send" }).click();
    await page.getByText(/^Allow shop__refund .*"euros":80/).waitFor();
    expect(refunds()).toBe(before);
    await page.getByRole("button", { name: button }).click();
  };

  await decide("Refund 80 euros on order 11", "Reject");
  await page.getByText("<b>Order 11</b>: ").waitFor();
  await decide(reader.says("Refund 80 euros on order 10"), "Approve");
  await page.getByText("<b>Order 10</b>: Refunded.").waitFor();
  expect(refunds()).toBe(`${before}order 10: 80 euros\n`);
  expect(await page.getByRole("button").allTextContents()).toEqual(["Send"]);

  const token = `Bearer ${await (await minted).text()}`;
  expect(credentials).toEqual(new Set([undefined, token]));
  const status = async (rpc, headers = {}) => {
    const request = {
      method: "POST",
      headers: { "content-type": "application/json", ...headers },
      body: "{}",
    };
    return (await fetch(`${url}/rota.v1.${rpc}`, request)).status;
  };
  expect(await status("SessionService/ListSessions")).toBe(401);
  expect(await status("OperatorService/ListKeys", { authorization: token })).toBe(403);
}

test("the tutorial works, from the demo to an approval in the reader's own page", async () => {
  const model = await startModelDouble(supportModel);
  reader.substitute("http://127.0.0.1:11434/v1", model.config.baseUrl);
  await approveTheDemoAfterAKill();

  expect(await reader.followThrough("Hello!")).toContain("I can help with your orders.");
  expect(await reader.followThrough("Run it?")).toContain("<b>Order 7</b>: Refunded.");
  expect(await reader.followThrough("cat refunds.log")).toMatch(
    /Order 8<.b>: Refunded.*Order 9<.b>: [^\n]*(denied|not allow)/is,
  );
  await reader.followThrough("node backend.js");
  expect(readFileSync(join(cwd, "refunds.log"), "utf8")).not.toContain("order 9");

  await approveInTheFrontEnd();
  expect(model.requests.at(-1).messages.filter(({ role }) => role === "user")).toHaveLength(2);
  expect(reader.unread).toEqual([]);
}, 300_000);

test.each([
  ["python", "print()", "no way to run"],
  ["js", "console.log(1);", "no way to run"],
  ["yaml", "# rota.yaml, somewhere\nagents: {}", "no way to run"],
  ["sh", "false\ntrue", "exited with 1"],
  ["text", "This was never printed.", "never printed"],
])("a block of %s that cannot be followed fails: %j", async (language, text, problem) => {
  const page = join(root, "mistake.md");
  writeFileSync(page, `~~~sh\ntrue\n~~~\n\n~~~${language}\n${text}\n~~~\n`);
  await expect(new PageReader(page, { cwd: root, env }).followThrough(text)).rejects.toThrow(problem);
});
