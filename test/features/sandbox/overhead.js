// Prints what the sandbox adds to a command, for docs/guides/run-commands.md. Build first.
import { createHash, randomBytes } from "node:crypto";
import { mkdtempSync, rmSync } from "node:fs";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { Readable } from "node:stream";
import { sandboxConfig } from "../../../dist/src/config/sections/sandbox.js";
import { Sandbox } from "../../../dist/src/features/sandbox/sandbox.js";

const scratch = mkdtempSync(join(tmpdir(), "rota-overhead-"));
const sandbox = await Sandbox.open(sandboxConfig.parse({}), scratch);

for (const [count, sizeBytes] of [
  [0, 0],
  [100, 4096],
  [1000, 4096],
  [1, 100 * 2 ** 20],
]) {
  const content = randomBytes(sizeBytes);
  const sha256 = createHash("sha256").update(content).digest("hex");
  const read = async () => Readable.from([content]);
  const files = Array.from({ length: count }, (_, index) => ({
    path: `${index}`,
    sha256,
    sizeBytes,
    executable: false,
    read,
  }));
  const { signal } = new AbortController();
  const store = () => Promise.reject(new Error("No file changes."));
  const times = [];
  for (let round = 0; round < 15; round++) {
    const began = performance.now();
    await sandbox.run({
      command: "true",
      files,
      variables: {},
      network: false,
      size: "small",
      signal,
      store,
    });
    times.push(performance.now() - began);
  }
  console.log(`${count} files of ${sizeBytes} bytes: ${times.sort((a, b) => a - b)[7].toFixed(0)} ms`);
}
rmSync(scratch, { recursive: true });
