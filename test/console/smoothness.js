// Measures the console on a session of 5,000 messages. After a build: node test/console/smoothness.js
// Times are the CPU time of the page's main thread, so other work on the machine does not count.
import { execSync } from "node:child_process";
import { mkdtempSync, rmSync } from "node:fs";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { chromium } from "playwright-core";
import { startServer } from "rota";
import { createRota, textPart } from "rota/client";

const answer =
  "About **{{input}}**:\n\n- It left the warehouse today.\n- It is due on `Thursday`.\n\nAnything else?";
const dataDir = mkdtempSync(join(tmpdir(), "rota-console-"));
const server = await startServer({
  server: { dataDir, httpPort: 0, grpcPort: 0, logLevel: "silent" },
  models: { main: { provider: "scripted", contextTokens: 4000, replies: [{ text: [answer] }] } },
  agents: { support: { model: "main" } },
});
const rota = createRota({ url: server.url });
const sessionId = (await rota.sessions.createSession({})).session.id;
for (let order = 0; order < 2500; order++) {
  const { turn } = await rota.turns.submitTurn({ sessionId, input: [textPart(`order ${order}`)] });
  if (order % 100 === 99) await rota.turns.waitTurn({ turnId: turn.id });
}

const browser = await chromium.launch({ executablePath: execSync("command -v chromium").toString().trim() });
const page = await browser.newPage({ viewport: { width: 1280, height: 800 } });
const devtools = await page.context().newCDPSession(page);
await devtools.send("Performance.enable", { timeDomain: "threadTicks" });
const metric = async (wanted) =>
  (await devtools.send("Performance.getMetrics")).metrics.find(({ name }) => name === wanted).value;
async function report(what, times, work) {
  const before = await metric("TaskDuration");
  await work();
  console.log(`${what}: ${((((await metric("TaskDuration")) - before) * 1000) / times).toFixed(1)} ms`);
}
const log = page.getByRole("log");
const frames = 300;

await report("Opening it", 1, async () => {
  await page.goto(`${server.url}/sessions/${sessionId}`);
  await page.getByText("order 2499").first().waitFor();
});
while (await page.locator(".older button").count()) await log.evaluate((port) => port.scrollTo(0, 0));
await report("A frame of scrolling at 60 px a frame, with all of it loaded", frames, () =>
  log.evaluate(async (port, frames) => {
    for (let frame = 0; frame < frames; frame++) {
      port.scrollBy(0, 60);
      await new Promise(requestAnimationFrame);
    }
  }, frames),
);
await page.getByLabel("Go to the end").click();
await report("A new turn", 1, async () => {
  await rota.turns.submitTurn({ sessionId, input: [textPart("the last order")] });
  await page.locator(".reply", { hasText: "the last order" }).waitFor();
});
await devtools.send("HeapProfiler.collectGarbage");
console.log(`Rows drawn: ${await page.locator(".row").count()}`);
console.log(`Heap: ${((await metric("JSHeapUsedSize")) / 2 ** 20).toFixed(0)} MiB`);

await browser.close();
await server.close();
rmSync(dataDir, { recursive: true });
