import { expect, test, vi } from "vitest";
import { createRota, run } from "../../src/client/index.js";
import { spawnRota } from "../support/process.js";
import { startRota } from "../support/rota.js";
import { launch, rota } from "./launch.js";

test("the demo's approval outlives kill -9, and its tool runs once", async () => {
  const server = await spawnRota({});
  const chat = launch(server, "chat");
  chat.type("Refund order 1042");
  await chat.sees("Run it?");
  await server.kill("SIGKILL");
  await chat.sees("Lost the server");
  chat.type("y");
  await server.start();
  chat.child.stdin.end();

  const { code, stdout, stderr } = await chat.ended;
  expect(code).toBe(0);
  expect(stdout).toMatch(/Refunded order 1042.*scripted/s);
  expect(stderr).toContain("Reconnected");
  expect(stderr.match(/→ refund/g)).toHaveLength(1);
});

test("a call can be rejected, edited, or approved for the session", async () => {
  const { url } = await startRota({});
  const lines = [
    "Refund 1",
    "n",
    "Too old.",
    "Refund 2",
    "e",
    "{",
    "e",
    '{"order":"22"}',
    "Refund 3",
    "s",
    "Refund 4",
  ];
  const { code, stdout, stderr } = await rota({ url, input: lines.join("\r\n") }, "chat");
  expect(code).toBe(0);
  expect(stdout.match(/(?<=Refunded order )\d+|leave that order/g)).toEqual([
    "leave that order",
    "22",
    "3",
    "4",
  ]);
  expect(stderr).toMatch(/← refund rejected.*Too old/);
});

test("--session picks up a pending approval, and Ctrl-C cancels its turn but not the chat", async () => {
  const server = await startRota({});
  const { sessionId } = await run(createRota(server), { input: "Refund 5" });
  const chat = launch(server, "chat", "--session", sessionId);
  await chat.sees("Run it?");
  chat.child.kill("SIGINT");
  await chat.sees("The turn was cancelled");
  chat.child.stdin.end("Refund 6\n");
  expect(await chat.ended).toMatchObject({
    code: 3,
    stderr: expect.stringContaining("rota approvals approve"),
  });
});

test("an unknown outcome takes a retry or an answer, and never a yes", async () => {
  const hang = vi.fn(() => new Promise(() => {}));
  const replies = [{ when: { tool: "hang" }, text: "{{result}}" }, { toolCalls: [{ name: "hang" }] }];
  const { url } = await startRota({
    models: { main: { provider: "scripted", replies } },
    agents: {
      main: {
        model: "main",
        functions: { hang: { description: "", run: hang } },
        tools: { hang: { approval: "never", timeout: "20ms" } },
      },
    },
  });
  const { stdout } = await rota({ url, input: "Go\ny\nr\na\nIt went through.\n" }, "chat");
  expect(stdout).toContain("It went through.");
  expect(hang).toHaveBeenCalledTimes(2);
});
