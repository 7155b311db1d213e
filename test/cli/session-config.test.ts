import { mkdirSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { expect, onTestFinished, test, vi } from "vitest";
import { TurnState } from "../../src/base/contract.js";
import { readConfigFile } from "../../src/cli/run/session-config.js";
import { treeOf } from "../support/files.js";
import { call, never, startModelDouble } from "../support/model-double.js";
import { startRota } from "../support/rota.js";
import { inStore, scratchFolder } from "../support/storage.js";
import { printed } from "./in-process.js";
import { launch, rota } from "./launch.js";

const firstSteps = {
  write: [call("write_file", { path: "out.txt", content: "made" })],
  ask: [call("ask_user", { question: "Which?" })],
  fail: [{ finish: "content_filter" }],
  hang: ["thinking", never],
};

async function start(config: object | string) {
  const model = await startModelDouble(
    ({ input, step }) => (step === 0 && firstSteps[input]) || [`did ${input}`],
  );
  const server = await startRota({
    models: { main: model.config },
    agents: { main: { model: "main", builtins: ["files", "ask_user"] } },
    sessions: { allow: ["prompt", "files", "timeout", "mcpServers"] },
  });
  const cwd = scratchFolder();
  mkdirSync(join(cwd, "job"));
  writeFileSync(join(cwd, "job/s.json"), typeof config === "string" ? config : JSON.stringify(config));
  const states = async () =>
    (await server.turns.listTurns({})).turns.map(({ state }) => TurnState[state]).reverse();
  return { ...server, cwd, states };
}

const withConfig = ["--config", "job/s.json"];

test("run follows a saved config's prompts in order and then the message, and exits by the failed one", async () => {
  const server = await start(
    '\uFEFF{ // A job.\r\n"prompt": ["write", "fail",],\r\n/* Beside this file. */ "files": [{"source": "in.csv"}],\r\n}',
  );
  writeFileSync(join(server.cwd, "job/in.csv"), "a,b");
  const { code, stdout, stderr } = await rota(server, "run", ...withConfig, "last");
  expect({ code, stdout }).toEqual({ code: 1, stdout: "did write\ndid last\n" });
  expect(stderr).toMatch(/Wrote out.txt\..*The turn failed/s);
  const sessionId = /Session (\S+)\./.exec(stderr)?.[1];
  expect(await treeOf(server, { sessionId })).toEqual({ "in.csv": "a,b", "out.txt": "made" });
});

test("a prompt that waits exits 3 with the rest still queued, and stdin is not waited for", async () => {
  const server = await start({ prompt: ["ask", "next"] });
  const { code, stderr } = await launch(server, "run", ...withConfig).ended;
  expect({ code, stderr }).toEqual({ code: 3, stderr: expect.stringContaining("Queued to run after it") });
  expect(await server.states()).toEqual(["WAITING", "QUEUED"]);
});

test("Ctrl-C cancels the turns that are still to come too", async () => {
  const server = await start({ prompt: ["hang", "next"] });
  const running = launch(server, "run", ...withConfig, "last");
  await running.sees("thinking");
  running.child.kill("SIGINT");
  expect((await running.ended).code).toBe(4);
  expect(await server.states()).toEqual(["CANCELLED", "CANCELLED", "CANCELLED"]);
});

test("chat follows the prompt before it reads a message", async () => {
  const server = await start({ prompt: "first" });
  const { stdout } = await rota({ ...server, input: "second\n" }, "chat", ...withConfig);
  expect(stdout).toBe("did first\ndid second\n");
  expect((await server.sessions.listSessions({})).sessions).toMatchObject([{ title: "first", turnCount: 2 }]);
});

test("with nothing to run, or a mistake that the server finds, no session is made", async () => {
  const server = await start({ timeout: "9h" });
  const [empty, refused] = await Promise.all([
    rota(server, "run", ...withConfig),
    rota(server, "run", ...withConfig, "go"),
  ]);
  expect(empty).toMatchObject({ code: 2, stderr: expect.stringContaining("nothing to run") });
  expect(refused).toMatchObject({ code: 5, stderr: expect.stringMatching(/^job\/s.json: config.timeout: /) });
  expect((await server.sessions.listSessions({})).sessions).toEqual([]);
});

test.each([
  ['{"headers": {"a": Bearer secret}}', /s.json: line 1, column 19: invalid symbol$/],
  ['{"prompt": "a",\n"prompt": "b"}', /line 2, column 1: duplicate key$/],
  ["", /value expected/],
  ["[]", /expected a mapping/],
  ['{"files": [{"source": "gone"}]}', /config.files\[0\].source: .*gone: no such file/],
  ['{"files": [{"source": "."}]}', /expected a file, got a folder/],
  ['{"files": [{"source": "s.json", "text": ""}]}', /cannot be given with asset or text/],
  [Buffer.from('{"prompt": "café"}', "latin1"), /save the file as UTF-8/],
])("a mistake in the file itself is named: %s", async (text, message) => {
  const path = join(scratchFolder(), "s.json");
  writeFileSync(path, text);
  await expect(readConfigFile(path)).rejects.toThrow(message);
});

test("headers are set from the file, a pipe or a variable, and never printed", async () => {
  // The session runs no turn, so nothing is ever sent to this address.
  const crm = { url: "https://crm.invalid/mcp", headers: { Authorization: "Bearer s3cret" } };
  const server = await start({ mcpServers: { crm } });
  const sealed = async () => JSON.stringify(await inStore(server.storage, "select sealed from secrets"));
  const created = await printed(server, "sessions", "create", "--config", join(server.cwd, "job/s.json"));
  expect(created).toMatch(/config +mcpServers: .*crm.invalid/);
  expect(created).not.toContain("s3cret");
  const before = await sealed();
  const setHeaders = ["sessions", "set-headers", /id +(\S+)/.exec(created)?.[1] ?? "", "crm"];
  const input = "\uFEFFAuthorization: Bearer s3cret\r\nX-Team: a\r\n";
  expect(await rota({ ...server, input }, ...setHeaders)).toEqual({
    code: 0,
    stdout: "",
    stderr: "crm now gets 2 headers.\n",
  });
  expect(await sealed()).not.toBe(before);

  vi.stubEnv("TOKEN", "Bearer s3cret");
  onTestFinished(() => void vi.unstubAllEnvs());
  const fromEnv = (pair: string) => printed(server, ...setHeaders, "--from-env", pair);
  expect(await fromEnv("Authorization=TOKEN")).toBe("crm now gets 1 header.\n");
  await expect(fromEnv("Authorization=Bearer s3cret")).rejects.toThrow(
    /^(?!.*s3cret).*a variable that is set/,
  );
});
