// Puts and gets one large file with the CLI, and reports the peak memory of the server and of the CLI. Linux only.
import { spawn } from "node:child_process";
import { randomBytes } from "node:crypto";
import { once } from "node:events";
import { mkdtempSync, readFileSync, rmSync, statSync, writeFileSync } from "node:fs";
import { writeFile } from "node:fs/promises";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { createInterface } from "node:readline";
import { text } from "node:stream/consumers";
import { fileURLToPath } from "node:url";
import { Command } from "commander";

const cli = fileURLToPath(new URL("../dist/command/rota.js", import.meta.url));
const reportPeak = `data:text/javascript,process.on("exit",()=>console.error(process.resourceUsage().maxRSS))`;
const megabytesOf = (kibibytes) => Math.round((kibibytes * 1024) / 1e6);

const { mib, blobs } = new Command("node bench/large-file.js")
  .option("--mib <n>", "the file's size", Number, 1024)
  .option("--blobs <json>", "the server's `blobs` setting (default: a folder)", JSON.parse, {})
  .parse()
  .opts();

function* randomMebibytes() {
  for (let count = 0; count < mib; count++) yield randomBytes(1024 * 1024);
}

function memoryOf({ pid }, field) {
  return megabytesOf(new RegExp(`${field}:\\s+(\\d+)`).exec(readFileSync(`/proc/${pid}/status`, "utf8"))[1]);
}

function urlOf(server) {
  return new Promise((resolve, reject) => {
    server.once("close", () => reject(new Error("The server did not start.")));
    createInterface(server.stderr).on("line", (line) => {
      if (line.includes("Rota is ready")) resolve(JSON.parse(line).url);
      else console.error(line);
    });
  });
}

async function rota(url, ...args) {
  const startMs = performance.now();
  const child = spawn(process.execPath, ["--import", reportPeak, cli, ...args, "--url", url, "--json"]);
  const [stdout, stderr, [code]] = await Promise.all([
    text(child.stdout),
    text(child.stderr),
    once(child, "close"),
  ]);
  if (code !== 0) throw new Error(stderr);
  const seconds = Math.round((performance.now() - startMs) / 100) / 10;
  return { stdout, seconds, peak: megabytesOf(stderr.trim().split("\n").at(-1)) };
}

async function measure(server, folder) {
  const url = await urlOf(server);
  const [original, copy] = [join(folder, "original"), join(folder, "copy")];
  await writeFile(original, randomMebibytes());
  const { id } = JSON.parse((await rota(url, "sessions", "create")).stdout);
  const before = memoryOf(server, "VmRSS");
  const figures = {};
  for (const [verb, ...args] of [
    ["put", original],
    ["get", "original", "--output", copy],
  ]) {
    // Resets VmHWM, so that each step has a peak of its own.
    writeFileSync(`/proc/${server.pid}/clear_refs`, "5");
    const { seconds, peak: cliPeak } = await rota(url, "artifacts", verb, id, ...args);
    const peak = memoryOf(server, "VmHWM");
    const after = memoryOf(server, "VmRSS");
    figures[verb] = {
      seconds,
      "idle MB": before,
      "peak MB": peak,
      "extra MB": peak - before,
      "after MB": after,
      "CLI peak MB": cliPeak,
    };
  }
  if (statSync(copy).size !== statSync(original).size) throw new Error("The copy is not whole.");
  return figures;
}

const folder = mkdtempSync(join(tmpdir(), "rota-large-file-"));
writeFileSync(join(folder, "rota.yaml"), JSON.stringify({ blobs }));
const server = spawn(process.execPath, [cli, "serve", "--http-port", "0", "--grpc-port", "0"], {
  cwd: folder,
  // Without the caller's own settings, which could name a real database.
  env: Object.fromEntries(Object.entries(process.env).filter(([name]) => !/^ROTA_(?!TEST_)/.test(name))),
  stdio: ["ignore", "ignore", "pipe"],
});
const stopped = once(server, "close");
try {
  console.table(await measure(server, folder));
} finally {
  server.kill();
  await stopped;
  rmSync(folder, { recursive: true });
}
