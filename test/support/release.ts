import { execFile } from "node:child_process";
import { createHash } from "node:crypto";
import { existsSync } from "node:fs";
import { mkdir, mkdtemp, readFile, rename, rm, symlink, writeFile } from "node:fs/promises";
import { homedir } from "node:os";
import { join } from "node:path";
import { fileURLToPath } from "node:url";
import { promisify } from "node:util";

/** The commit of the release before this one, 0.1.0. */
const commit = "76abc479e14e53c113e65f254092c34e384f4b6a";

const checkout = fileURLToPath(new URL("../..", import.meta.url));
const cache = join(homedir(), ".cache/rota/releases");
const run = (cwd, command, ...args) => promisify(execFile)(command, args, { cwd });
const manifestIn = async (folder) => JSON.parse(await readFile(join(folder, "package.json"), "utf8"));

/** The path of the last release's `rota` command, which is built from git's history once for each lock file. */
export async function lastRelease() {
  const lock = await readFile(join(checkout, "package-lock.json"));
  const key = createHash("sha256").update(checkout).update(lock).digest("hex");
  const folder = join(cache, `${commit.slice(0, 7)}-${key.slice(0, 12)}`);
  if (!existsSync(folder)) {
    await mkdir(cache, { recursive: true });
    // The folder gets its name last, so that a build that was interrupted is never used.
    const scratch = await mkdtemp(`${folder}-building-`);
    try {
      await build(scratch);
      await rename(scratch, folder);
    } finally {
      await rm(scratch, { recursive: true, force: true });
    }
  }
  return join(folder, "own/rota/dist/command/rota.js");
}

/**
 * Node looks for a package in each folder above the source. `own` has the release's dependencies that this checkout
 * lacks or has in another version, and above that is a link to the checkout's, so SQLite is not compiled again.
 */
async function build(folder) {
  await run(checkout, "git", "cat-file", "-e", `${commit}^{commit}`).catch((cause) => {
    const message = `This test builds the last release from commit ${commit}, which this checkout lacks.`;
    throw new Error(`${message} In a shallow clone, run: git fetch --unshallow`, { cause });
  });
  const own = join(folder, "own");
  const source = join(own, "rota");
  const archive = join(folder, "source.tar");
  await mkdir(source, { recursive: true });
  await run(checkout, "git", "archive", "--output", archive, commit);
  await run(source, "tar", "-xf", archive);
  await rm(archive);
  await symlink(join(checkout, "node_modules"), join(folder, "node_modules"));

  const ours = await manifestIn(checkout);
  const installed = { ...ours.dependencies, ...ours.devDependencies };
  const { dependencies } = await manifestIn(source);
  const others = Object.entries(dependencies).filter(([name, version]) => installed[name] !== version);
  if (others.length > 0) {
    await writeFile(join(own, "package.json"), JSON.stringify({ dependencies: Object.fromEntries(others) }));
    await run(own, "npm", "install", "--ignore-scripts", "--no-audit", "--no-fund");
  }
  await run(source, join(checkout, "node_modules/.bin/vite"), "build", "-c", "vite.cli.config.ts");
}
