import { text as read } from "node:stream/consumers";
import { expect, test } from "vitest";
import { newSession, pathsOf, put, remove } from "../support/files.js";
import { startRota } from "../support/rota.js";
import { ask, gate } from "../support/turns.js";
import { inspect } from "./inspect.js";
import { button, refusedCalls, shown, visit } from "./visit.js";

const previewOf = (page) => page.getByRole("region", { name: "Preview" });

async function download(page) {
  const [file] = await Promise.all([page.waitForEvent("download"), button(page, "Download").click()]);
  return [file.suggestedFilename(), await read(await file.createReadStream())];
}

test("each upload has its own result, and opens whatever its name", async () => {
  const rota = await startRota();
  const session = await newSession(rota);
  await put(rota, session, "taken/inside.txt", "inside");
  const page = await visit(rota, `/sessions/${session.sessionId}/files`, { tolerate: refusedCalls });
  await previewOf(page).getByText("inside", { exact: true }).waitFor();
  const names = ["re\u0301sume\u0301.txt", "a%20b.txt", "50% + #1 & ?.txt", "%2F%25.txt"];
  const files = names.map((name, index) => ({ name, buffer: Buffer.from(`Text ${index}`) }));
  files[3].buffer = Buffer.from("\ufeffText 3", "utf16le");
  files.splice(1, 0, { name: "taken", buffer: Buffer.from("refused") });

  await page
    .locator("input[type=file]")
    .setInputFiles(files.map((file) => ({ ...file, mimeType: "text/plain" })));
  const results = page.getByRole("region", { name: "Uploads" });
  await results.getByText("Uploaded 4 of 5 files").waitFor();
  await page.waitForURL(/path=/);
  await previewOf(page).getByText("Text 0").waitFor();
  expect(await results.getByRole("listitem").nth(1).textContent()).toMatch(
    /^Failedtaken .*a file and a folder/,
  );
  expect(await pathsOf(rota, session)).toHaveLength(5);
  await inspect(page, "uploads");
  for (const [index, name] of names.entries()) {
    await results.getByRole("link", { name: name.normalize() }).click();
    await previewOf(page).getByText(`Text ${index}`).waitFor();
  }
  await page.getByRole("navigation", { name: "Files" }).getByText("a%20b.txt").click();
  await page.reload();
  await previewOf(page).getByText("Text 1").waitFor();
  expect((await download(page))[1]).toBe("Text 1");
});

test("a file's history says who changed it, and a chosen checkpoint gives its own bytes on a slow line", async () => {
  const path = "reports/2026/fourth-quarter/by-region/europe-middle-east-and-africa/notes #1.txt";
  const write = { name: "write_file", arguments: { path, content: "second" } };
  const replies = [{ when: { tool: "write_file" }, text: "Done." }, { toolCalls: [write] }];
  const rota = await startRota({
    models: { main: { provider: "scripted", replies } },
    agents: { support: { model: "main", builtins: ["files"] } },
  });
  const session = await newSession(rota);
  const first = await put(rota, session, path, "first");
  const turn = await ask(rota, "Tidy up the notes", session);
  const page = await visit(rota, `/sessions/${session.sessionId}/files`);
  await previewOf(page).getByText("second").waitFor();
  expect(await page.locator("option").last().textContent()).toContain("Wrote notes #1.txt");

  const line = gate();
  await page.route("**/ListArtifacts", (route) => line.opened.then(() => route.continue()));
  await page.getByLabel("Checkpoint").selectOption(first.checkpointId);
  await page.getByRole("status", { name: "Loading" }).waitFor();
  expect(await button(page, "Download").count()).toBe(0);
  line.open();
  expect(await download(page)).toEqual(["notes #1.txt", "first"]);

  await page.getByLabel("Checkpoint").selectOption("");
  await page.getByRole("navigation", { name: "Files" }).getByText("notes #1.txt").click();
  await remove(rota, session, path);
  await shown(page, "Not in this checkpoint");
  await button(page, "History").click();
  const history = page.getByRole("dialog");
  const asked = history.getByRole("link", { name: "Tidy up the notes" });
  expect(await asked.getAttribute("href")).toBe(`/sessions/${session.sessionId}?turn=${turn.id}`);
  expect(await history.locator("li > small").allTextContents()).toEqual([
    "Removed through the API",
    "Written by support in Tidy up the notes",
    "Uploaded",
  ]);
  await inspect(page, "history");
  await history.getByRole("link").first().click();
  await previewOf(page).getByText("second").waitFor();
  await inspect(page, "file");
});
