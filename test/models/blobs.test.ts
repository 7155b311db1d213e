import { createHash, randomBytes } from "node:crypto";
import { existsSync, readdirSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { expect, test } from "vitest";
import { FolderBlobs } from "../../src/artifacts/blobs.js";
import { ErrorReason } from "../../src/contract.js";
import { scratchFolder } from "../support/storage.js";

const notFound = { reason: ErrorReason.BLOB_NOT_FOUND };

test("a blob put many times at once is one file, which reads back whole and in chunks", async () => {
  const folder = join(scratchFolder(), "data", "blobs");
  const blobs = new FolderBlobs(folder);
  expect(existsSync(folder)).toBe(false);
  const bytes = randomBytes(700_000).subarray(7);
  const sha256 = createHash("sha256").update(bytes).digest("hex");

  expect(await Promise.all([1, 2, 3].map(() => blobs.put("acme", bytes)))).toEqual([sha256, sha256, sha256]);
  const entries = readdirSync(folder, { recursive: true, withFileTypes: true });
  expect(entries.filter((entry) => entry.isFile())).toHaveLength(1);
  expect(bytes.equals(await new FolderBlobs(folder).read("acme", sha256))).toBe(true);

  const chunks: Uint8Array[] = [];
  for await (const chunk of await blobs.stream("acme", sha256)) chunks.push(chunk);
  expect(Math.max(...chunks.map(({ length }) => length))).toBeLessThanOrEqual(256 * 1024);
  expect(bytes.equals(Buffer.concat(chunks))).toBe(true);
});

test("another tenant's blob, an unknown hash and a malformed one are not found", async () => {
  const blobs = new FolderBlobs(scratchFolder());
  const sha256 = await blobs.put("acme", new Uint8Array());
  await expect(blobs.read("Acme", sha256)).rejects.toMatchObject(notFound);
  for (const hash of ["0".repeat(64), "", "..", `${sha256}\n`]) {
    await expect(blobs.read("acme", hash)).rejects.toMatchObject(notFound);
    await expect(blobs.stream("acme", hash)).rejects.toMatchObject(notFound);
  }
});

test("a folder that cannot be written is unavailable", async () => {
  const file = join(scratchFolder(), "blobs");
  writeFileSync(file, "");
  await expect(new FolderBlobs(file).put("acme", randomBytes(1))).rejects.toMatchObject({
    reason: ErrorReason.STORE_UNAVAILABLE,
  });
});
