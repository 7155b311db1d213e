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

const refunds = {
  models: {
    main: {
      provider: "scripted" as const,
      replies: [
        { when: { input: "(\\d+)" }, toolCalls: [{ name: "refund", arguments: { order: "{{1}}" } }] },
        { text: "{{result}}" },
      ],
    },
  },
  agents: {
    main: {
      model: "main",
      approval: "required" as const,
      functions: {
        refund: { description: "", run: ({ order }: Record<string, unknown>) => `Refunded ${order}` },
      },
    },
  },
};

test("a call can be rejected, edited, or approved for the session", async () => {
  const { url } = await startRota(refunds);
  const input = 'Refund 1\r\nn\r\nToo old\nRefund 2\ne\n{\ne\n{"order":"22"}\nRefund 3\ns\nRefund 4';
  const { code, stdout } = await rota({ url, input }, "chat");
  expect(code).toBe(0);
  expect(stdout.match(/Too old|(?<=Refunded )\d+/g)).toEqual(["Too old", "22", "3", "4"]);
});

test("--session picks up a pending approval, and Ctrl-C cancels its turn but not the chat", async () => {
  const server = await startRota(refunds);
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
