import { execFileSync } from "node:child_process";
import { chmodSync, readFileSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { fileURLToPath } from "node:url";

/**
 * Builds slow-disk.c. A process that is started with `env` syncs slowly, unless it is linked statically or goes
 * round libc, which `fsyncs` shows. Syncs that overlap do not queue, and reads and writes are as fast as ever.
 */
export function slowDisk(scope, fsyncMs) {
  const folder = scope.folder();
  const [library, counter] = [join(folder, "slow-disk.so"), join(folder, "counter")];
  const source = fileURLToPath(new URL("slow-disk.c", import.meta.url));
  try {
    execFileSync("cc", ["-O2", "-shared", "-fPIC", "-o", library, source], { stdio: "pipe" });
  } catch (cause) {
    throw new Error("A slow disk needs Linux and a C compiler. On Debian: apt-get install gcc", { cause });
  }
  writeFileSync(counter, Buffer.alloc(8));
  // PostgreSQL may run as another user.
  chmodSync(folder, 0o711);
  chmodSync(library, 0o755);
  chmodSync(counter, 0o666);
  return {
    env: {
      LD_PRELOAD: library,
      SLOW_DISK_MICROS: `${Math.round(fsyncMs * 1000)}`,
      SLOW_DISK_COUNTER: counter,
    },
    fsyncs: () => Number(readFileSync(counter).readBigUInt64LE()),
  };
}
