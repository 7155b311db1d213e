import { createReadStream } from "node:fs";
import { access, mkdir, open, readFile } from "node:fs/promises";
import { dirname, join, resolve } from "node:path";
import writeFileAtomic from "write-file-atomic";
import { ErrorReason } from "../contract.js";
import { Refusal } from "../session/refusal.js";
import { storeUnavailable } from "../store/database.js";
import { objectKey } from "./object-key.js";

const chunkBytes = 256 * 1024;

/** Content too large for a message, in files named by their SHA-256. A tenant sees only what it stored. */
export class FolderBlobs {
  readonly #folder: string;

  constructor(folder: string) {
    this.#folder = resolve(folder);
  }

  /** Resolves with the hash once the blob would survive a power cut, so that an event may then name it. */
  async put(tenant: string, bytes: Uint8Array): Promise<string> {
    const content = Buffer.from(bytes.buffer, bytes.byteOffset, bytes.byteLength);
    const sha256 = Buffer.from(await crypto.subtle.digest("SHA-256", content)).toString("hex");
    const path = this.#pathOf(tenant, sha256);
    try {
      const made = await mkdir(dirname(path), { recursive: true, mode: 0o700 });
      await writeFileAtomic(path, content, { mode: 0o600, fsync: true });
      // Every level, because another put may have made one and not yet synced it.
      const top = made && made.length < this.#folder.length ? made : this.#folder;
      for (let entry = path; entry !== dirname(top); entry = dirname(entry)) await syncFolder(dirname(entry));
    } catch (error) {
      throw storeUnavailable(error);
    }
    return sha256;
  }

  async read(tenant: string, sha256: string): Promise<Uint8Array> {
    return readFile(this.#pathOf(tenant, sha256)).catch(refuse);
  }

  /** A missing blob is refused here, before the first chunk. The file is open only while it is being read. */
  async stream(tenant: string, sha256: string): Promise<AsyncIterable<Uint8Array>> {
    const path = this.#pathOf(tenant, sha256);
    await access(path).catch(refuse);
    return chunksOf(path);
  }

  #pathOf(tenant: string, sha256: string): string {
    const key = objectKey(tenant, sha256);
    if (key === undefined) throw notFound();
    return join(this.#folder, key);
  }
}

async function* chunksOf(path: string): AsyncIterable<Uint8Array> {
  try {
    yield* createReadStream(path, { highWaterMark: chunkBytes });
  } catch (error) {
    refuse(error);
  }
}

async function syncFolder(folder: string): Promise<void> {
  // Windows cannot sync a folder.
  if (process.platform === "win32") return;
  const handle = await open(folder, "r");
  await handle.sync().finally(() => handle.close());
}

function refuse(error: unknown): never {
  const missing = error instanceof Error && "code" in error && error.code === "ENOENT";
  throw missing ? notFound() : storeUnavailable(error);
}

function notFound(): Refusal {
  return new Refusal(ErrorReason.BLOB_NOT_FOUND, "There is no blob with this hash.");
}
