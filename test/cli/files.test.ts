import { randomBytes } from "node:crypto";
import { mkdirSync, readdirSync, readFileSync, statSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { create } from "@bufbuild/protobuf";
import { expect, test } from "vitest";
import { EventSchema } from "../../src/base/contract.js";
import { saveFile } from "../../src/cli/io/save-file.js";
import { showTransfer } from "../../src/cli/io/show-transfer.js";
import { fileChangeNotes } from "../../src/cli/run/show-progress.js";
import { newSession, pathsOf, put, sha256Of } from "../support/files.js";
import { startRota } from "../support/rota.js";
import { scratchFolder } from "../support/storage.js";
import { skillMd } from "../support/zip.js";
import { printed } from "./in-process.js";
import { rota } from "./launch.js";

const MiB = 1024 * 1024;

test("a large file goes up and comes down with its execute bit, and shows progress", async () => {
  const server = { ...(await startRota({})), cwd: scratchFolder() };
  const { sessionId } = await newSession(server);
  const bytes = randomBytes(10 * MiB);
  writeFileSync(join(server.cwd, "tool"), bytes, { mode: 0o755 });
  mkdirSync(join(server.cwd, "out"));
  const progress = /^bin\/tool: 8.\d MiB of 10.0 MiB \(8\d%\)\nbin\/tool: 10.0 MiB of 10.0 MiB \(100%\)\n$/;
  expect((await rota(server, "artifacts", "put", sessionId, "tool", "bin/")).stderr).toMatch(progress);
  expect((await rota(server, "artifacts", "get", sessionId, "bin/tool", "-o", "out")).stderr).toMatch(
    progress,
  );
  expect(sha256Of(readFileSync(join(server.cwd, "out/tool")))).toBe(sha256Of(bytes));
  expect(statSync(join(server.cwd, "out/tool")).mode & 0o100).toBe(0o100);
  expect(readdirSync(join(server.cwd, "out"))).toEqual(["tool"]);
});

test("files are written from a pipe, listed, read as of a checkpoint, linked to and deleted", async () => {
  const server = await startRota({});
  const session = await newSession(server);
  const { sessionId } = session;
  const { checkpointId } = await put(server, session, "a.txt", "old");
  await put(server, session, "b\u202e.txt", "");
  await rota({ ...server, input: "newer" }, "artifacts", "put", sessionId, "-", "a.txt");
  expect(await printed(server, "artifacts", "--session", sessionId)).toMatch(
    /5 B +644 .* a.txt\n0 B .* b\\u202e.txt\n/,
  );
  const old = await rota(server, "artifacts", "get", sessionId, "a.txt", "--checkpoint", checkpointId);
  expect(old).toEqual({ code: 0, stdout: "old", stderr: "" });
  const [link] = (await printed(server, "artifacts", "link", sessionId, "a.txt")).split("\n");
  expect(await (await fetch(link)).text()).toBe("newer");
  expect(await printed(server, "artifacts", "checkpoints", sessionId)).toMatch(
    new RegExp(`\n${checkpointId} +\\d+ +1 +3 B`),
  );
  await printed(server, "artifacts", "delete", sessionId, "a.txt");
  expect(await printed(server, "artifacts", "history", sessionId, "a.txt")).toMatch(
    new RegExp(` 5 B .*\n${checkpointId} +3 B`),
  );
  expect(await pathsOf(server, session)).toEqual(["b\u202e.txt"]);
});

test("a download that is damaged or breaks off leaves the old file, and nothing else", async () => {
  const folder = scratchFolder();
  const path = join(folder, "kept");
  writeFileSync(path, "old");
  async function* content(failure?: Error) {
    yield Buffer.from("new");
    if (failure) throw failure;
  }
  const damaged = saveFile("kept", path, async () => ({ content: content(), sha256: sha256Of("other") }));
  await expect(damaged).rejects.toThrow("Nothing was written");
  await expect(saveFile("kept", path, async () => ({ content: content(new Error("cut")) }))).rejects.toThrow(
    "cut",
  );
  expect([readdirSync(folder), readFileSync(path, "utf8")]).toEqual([["kept"], "old"]);
});

test("on a terminal, progress is one line that is erased at the end", async () => {
  const written: string[] = [];
  const screen = { isTTY: true, write: (text: string) => written.push(text) };
  await showTransfer("a\x1b", async ({ onProgress }) => onProgress(MiB, 4 * MiB), screen);
  expect(written).toEqual(["\r\x1b[Ka\\u001b: 1.0 MiB of 4.0 MiB (25%)", "\r\x1b[K"]);
});

test("a checkpoint of a thousand files is one note", () => {
  const noteOf = fileChangeNotes();
  const notes = [
    ...Array.from({ length: 1000 }, (_, n) => ({
      case: "artifactWritten",
      value: { artifact: { path: `f${n}` } },
    })),
    { case: "artifactDeleted", value: { artifact: { path: "old" } } },
    { case: "checkpointCreated", value: {} },
  ].flatMap((payload) => noteOf(create(EventSchema, { payload })) ?? []);
  expect(notes).toEqual(["Wrote f0, f1, f2 and 997 more. Deleted old."]);
});

test("skills and assets are stored, read and deleted", async () => {
  const server = await startRota({});
  const folder = scratchFolder();
  writeFileSync(join(folder, "SKILL.md"), skillMd("pdf"));
  writeFileSync(join(folder, "fill.sh"), "true", { mode: 0o755 });
  await printed(server, "skills", "put", folder);
  expect(await printed(server, "skills", "get", "pdf")).toMatch(/fill.sh \(4 B, executable\).*Use for pdf/s);
  await printed(server, "skills", "delete", "pdf");
  expect(await printed(server, "skills")).toBe("No skills.\n");

  await printed(server, "assets", "put", join(folder, "fill.sh"));
  await printed(server, "assets", "get", sha256Of("true"), "-o", join(folder, "copy"));
  expect(readFileSync(join(folder, "copy"), "utf8")).toBe("true");
  await printed(server, "assets", "delete", sha256Of("true"));
  expect(await printed(server, "assets")).toBe("No assets.\n");
});

test("a session's archive is a record that can be listed and read, and a sweep reports", async () => {
  const server = await startRota({});
  const { sessionId } = await newSession(server);
  const zip = join(scratchFolder(), "kept.zip");
  const { id } = JSON.parse(await printed(server, "sessions", "archive", sessionId, "--json"));
  expect(await printed(server, "records", "--kind", "session_zip")).toContain(id);
  await printed(server, "records", "get", id, "-o", zip);
  expect(readFileSync(zip, "latin1")).toMatch(/^PK/);
  expect(await printed(server, "sweep")).toMatch(/idle sessions deleted +0/);
});
