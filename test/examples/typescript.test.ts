import { writeFileSync } from "node:fs";
import { join, resolve } from "node:path";
import { beforeAll, describe, expect, onTestFinished, test } from "vitest";
import { openPage } from "../support/browser.js";
import { clientsFor } from "../support/clients.js";
import { lock } from "../support/keys.js";
import { never, startModelDouble } from "../support/model-double.js";
import { freePort } from "../support/ports.js";
import { startRota } from "../support/rota.js";
import { ServerProcess } from "../support/server-process.js";
import { scratchFolder } from "../support/storage.js";
import { ask, outcomesOf } from "../support/turns.js";
import { behavesAsAClient } from "./client-suite.js";
import { documented, exampleConfig, fenced, shell, start } from "./programs.js";

const readme = "examples/typescript/README.md";
const command = (name: string) => documented(readme, `node examples/typescript/dist/${name}.js`);

// This is also their type check, against the declarations that the package ships.
beforeAll(() => shell(documented(readme, "npm run build:examples")));

describe("the backend", () => {
  behavesAsAClient("typescript", (env) => start(command("backend"), { env }), "examples/python/README.md");
});

test("the embedded server runs one function unasked and one after approval, and stores the turn", async () => {
  const cwd = scratchFolder();
  const { ended } = start(command("embedded").replace("examples", resolve("examples")), { cwd });
  expect(await ended).toEqual({ code: 0, stdout: fenced(readme, "text"), stderr: "" });

  const rota = await startRota({}, { dataDir: join(cwd, ".rota/embedded") });
  const { approvals } = await rota.approvals.listApprovals({});
  expect(approvals).toMatchObject([{ actor: "embedded-example", toolCall: { name: "refund" } }]);
  expect(await outcomesOf(rota, approvals[0])).toEqual(["SUCCEEDED", "SUCCEEDED"]);
});

describe("the browser chat", () => {
  async function openChat(config = exampleConfig) {
    const PORT = String(await freePort());
    const origin = `http://127.0.0.1:${PORT}`;
    const server = await startRota({ ...config, server: { corsOrigins: [origin] } });
    const rota = await (await lock(server)).as("admin");
    await start(command("chat/server"), {
      env: { PORT, ROTA_URL: server.url, ROTA_API_KEY: rota.secret },
    }).sees(origin);
    const page = await openPage({ tolerate: /net::ERR_|status of 50[23]/ });
    const send = async (text: string) => {
      await page.getByLabel("Message").fill(text);
      await page.getByRole("button", { name: "Send" }).click();
    };
    return { server, rota, page, origin, send };
  }

  test("a user chats with a token, and approves after a reload and a restart", async () => {
    const { server, rota, page, origin, send } = await openChat();
    await ask(rota, "Not for the guest", { newSession: { userId: "another" } });
    await page.goto(origin);
    await send("Note: call <b>them</b>");
    await page.getByRole("button", { name: "Approve" }).waitFor();
    await page.reload();
    await page.getByRole("button", { name: "Approve" }).waitFor();

    await server.close();
    await page.getByText("Reconnecting").waitFor();
    await page.getByRole("button", { name: "Approve" }).click();
    await server.restart();
    await page.getByText("It is saved with this conversation.").waitFor();
    expect(await page.getByRole("listitem").allTextContents()).toEqual([
      "Note: call <b>them</b>",
      "I will write that down.",
      "It is saved with this conversation.",
    ]);
    expect(await page.getByRole("status").textContent()).toBe("");

    const [approval] = (await rota.approvals.listApprovals({})).approvals;
    expect(approval.actor).toBe("guest");
    expect(approval.credentialId).not.toBe(rota.key.id);
    const { artifacts } = await rota.artifacts.listArtifacts({ sessionId: approval.sessionId });
    expect(artifacts).toMatchObject([{ path: "note.md" }]);
  });

  test("messages that are typed while Rota is down run once each and in order, even after a reload", async () => {
    const { server, rota, page, origin, send } = await openChat({
      models: { main: { provider: "scripted", replies: [{ text: "Got {{input}}" }] } },
      agents: { support: { model: "main" } },
    });
    const unsent = page.getByRole("list", { name: "Not sent yet" }).getByRole("listitem");
    const texts = ["1", "2", "3", "4", "5", "6", "7", "8", "9"];
    await page.goto(origin);
    await send("1");
    await page.getByText("Got 1").waitFor();

    await server.close();
    for (const text of texts.slice(1, 5)) await send(text);
    await unsent.nth(3).waitFor();
    await server.restart();
    await page.getByText("Got 5").waitFor();

    await server.close();
    for (const text of texts.slice(5, 7)) await send(text);
    await page.reload();
    for (const text of texts.slice(7)) await send(text);
    await page.getByText("Reconnecting").waitFor();
    expect(await unsent.allTextContents()).toEqual(texts.slice(5));
    await server.restart();
    await page.getByText("Got 9").waitFor();
    const { turns } = await rota.turns.listTurns({});
    expect(turns.map(({ outputText }) => outputText).reverse()).toEqual(texts.map((text) => `Got ${text}`));
    expect([await unsent.count(), await page.getByRole("status").textContent()]).toEqual([0, ""]);
  });

  test("a background call is approved after a reload, and the page shows the turn that tells of its end", async () => {
    const replies = [
      { when: { input: "background call" }, text: "It is refunded." },
      { when: { input: "^Refund" }, toolCalls: [{ name: "refund" }] },
      { text: "It is under way." },
    ];
    const functions = { refund: { description: "", run: () => "<b>paid</b>" } };
    const tools = { refund: { approval: "required", background: true } };
    const { page, origin, send } = await openChat({
      models: { main: { provider: "scripted", replies } },
      agents: { support: { model: "main", functions, tools } },
    });
    await page.goto(origin);
    await send("Refund me");
    await page.getByText("It is under way.").waitFor();
    await page.reload();
    await page.getByRole("button", { name: "Approve" }).click();
    await page.getByText("It is refunded.").waitFor();
    expect(await page.getByRole("listitem").allTextContents()).toEqual([
      "Refund me",
      "It is under way.",
      "End of the background call to refund: succeeded",
      "It is refunded.",
    ]);
  });

  test("the page on useChat approves after a reload, and regenerates", async () => {
    const { rota, page, origin, send } = await openChat();
    await page.goto(`${origin}/use-chat/`);
    await send("Note: call <b>them</b>");
    await page.getByRole("button", { name: "Approve" }).waitFor();
    await page.reload();
    await page.getByText('"content": "call <b>them</b>"').waitFor();
    await page.getByRole("button", { name: "Approve" }).click();
    await page.getByText("It is saved with this conversation.").waitFor();
    expect(await page.getByRole("paragraph").allTextContents()).toEqual([
      "Note: call <b>them</b>",
      "I will write that down.",
      "It is saved with this conversation.",
    ]);
    await page.getByRole("button", { name: "Regenerate" }).click();
    await page.getByRole("button", { name: "Reject" }).click();
    await page.getByText("I have changed nothing").waitFor();
    const { approvals } = await rota.approvals.listApprovals({});
    expect(approvals.map(({ actor }) => actor)).toEqual(["guest", "guest"]);
    expect(await outcomesOf(rota, approvals[0])).toEqual(["SUCCEEDED", "REJECTED"]);
  });

  test("the page on useChat picks up an answer after a kill of the server, and stops it", async () => {
    const model = await startModelDouble((_, index) => [`Attempt ${index + 1}`, never]);
    const PORT = String(await freePort());
    const origin = `http://127.0.0.1:${PORT}`;
    const folder = scratchFolder();
    const file = join(folder, "rota.yaml");
    const agents = { support: { model: "main" } };
    const settings = { dataDir: join(folder, "data"), corsOrigins: [origin] };
    writeFileSync(file, JSON.stringify({ models: { main: model.config }, agents, server: settings }));
    const server = new ServerProcess(file);
    onTestFinished(() => server.kill("SIGKILL"));
    await server.start();
    const { secret } = await (await lock({ ...clientsFor(server.url), url: server.url })).as("admin");
    await start(command("chat/server"), { env: { PORT, ROTA_URL: server.url, ROTA_API_KEY: secret } }).sees(
      origin,
    );
    const page = await openPage({ tolerate: /net::ERR_/ });
    await page.goto(`${origin}/use-chat/`);
    await page.getByLabel("Message").fill("Go on");
    await page.getByRole("button", { name: "Send" }).click();
    await page.getByText("Attempt 1").waitFor();

    await server.kill("SIGKILL");
    await page.getByText("Reconnecting").waitFor();
    await server.start();
    await page.getByText("Attempt 2").waitFor();
    await page.getByRole("button", { name: "Stop" }).click();
    await model.requests[1].closed;
    for (const _ of ["before a reload", "after it"]) {
      await page.getByRole("button", { name: "Regenerate", disabled: false }).waitFor();
      await expect
        .poll(() => page.getByRole("paragraph").allTextContents(), { timeout: 20_000 })
        .toEqual(["Go on", "Attempt 2"]);
      await page.reload();
    }
  });

  test("a page that outlives its token gets another, and can reject a call", async () => {
    const { rota, page, origin, send } = await openChat();
    await page.goto(origin);
    await send("Note: never mind");
    await page.getByRole("button", { name: "Reject" }).waitFor();
    await send("Sent while it waits");
    await page.getByText("Sent while it waits").waitFor();
    await page.clock.setFixedTime(Date.now() + 600_000);
    const renewed = page.waitForResponse(`${origin}/token`);
    await page.getByRole("button", { name: "Reject" }).click();
    await renewed;
    await page.getByText("I have changed nothing").waitFor();
    const [approval] = (await rota.approvals.listApprovals({})).approvals;
    expect(await outcomesOf(rota, approval)).toEqual(["REJECTED"]);
  });
});
