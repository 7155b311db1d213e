import { mkdir, readdir, readFile, writeFile } from "node:fs/promises";
import { createRequire } from "node:module";
import { join } from "node:path";
import type { Command } from "commander";
import { asUsageError } from "../io/local-files.js";
import { visible } from "../output/printable.js";

/** The files import each other by this path, so the copy keeps it. */
const packagePath = "rota/v1";

export function addProto(program: Command): void {
  program
    .command("proto")
    .description("write this version's .proto files, to generate a client in any language")
    .argument("<folder>", `the files go in ${packagePath} under it; give protoc the folder as -I`)
    .action(async (folder: string) => {
      const target = join(folder, packagePath);
      await mkdir(target, { recursive: true }).catch(asUsageError(target));
      const shipped = join(
        createRequire(import.meta.url).resolve("rota/package.json"),
        "../proto",
        packagePath,
      );
      const names = (await readdir(shipped)).filter((name) => name.endsWith(".proto"));
      for (const name of names) {
        // A plain copy would keep the mode of a read-only install, and could not be replaced after an upgrade.
        const path = join(target, name);
        await writeFile(path, await readFile(join(shipped, name))).catch(asUsageError(path));
      }
      console.error(`Wrote ${names.length} files to ${visible(target)}.`);
    });
}
