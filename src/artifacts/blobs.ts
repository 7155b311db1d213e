import { createHash, hash, randomBytes } from "node:crypto";
import { Readable } from "node:stream";
import { buffer } from "node:stream/consumers";
import PQueue from "p-queue";
import { ErrorReason } from "../contract.js";
import { newId } from "../ids.js";
import { limits } from "../limits.js";
import { Refusal } from "../session/refusal.js";
import { type BlobName, getBlob, markStored, pinBlobs } from "../store/blobs.js";
import type { Database } from "../store/database.js";
import { discard } from "../store/garbage.js";
import { blobKey, type Lifetimes, stagingObject } from "./keys.js";
import type { ByteRange, ObjectStore } from "./object-store.js";
import { objectsUnavailable } from "./store-failures.js";

const writesAtOnce = 8;
/** A pin has five parameters, and SQLite takes 32,766 in a statement. */
const pinsAtOnce = 1000;

export interface StoredBlob {
  readonly sha256: string;
  readonly sizeBytes: number;
}

export function blobOf(content: Uint8Array): StoredBlob {
  return { sha256: hash("sha256", content, "hex"), sizeBytes: content.length };
}

/**
 * Content by its SHA-256, within a tenant. A put resolves once the blob would survive a power cut, and the blob is
 * then kept for the `pending` lifetime, in which a commit may name it. store/blobs.ts has the protocol.
 */
export class Blobs {
  constructor(
    private readonly database: Database,
    private readonly store: ObjectStore,
    private readonly lifetimes: Lifetimes,
  ) {}

  async put(tenant: string, content: Uint8Array): Promise<StoredBlob> {
    const blob = blobOf(content);
    await this.#place(tenant, new Map([[blob.sha256, (key: string) => this.store.write(key, content)]]));
    return blob;
  }

  async putAll<Item extends { content: Uint8Array }>(
    tenant: string,
    items: readonly Item[],
  ): Promise<(Item & StoredBlob)[]> {
    const named = items.map((item) => ({ ...item, ...blobOf(item.content) }));
    const writers = named.map(
      ({ sha256, content }) => [sha256, (key: string) => this.store.write(key, content)] as const,
    );
    while (writers.length > 0) await this.#place(tenant, new Map(writers.splice(0, pinsAtOnce)));
    return named;
  }

  /** The hash is known only at the end, so the bytes go to a staging object first. `check` may refuse them. */
  async putStream(
    tenant: string,
    content: AsyncIterable<Uint8Array>,
    check?: (blob: StoredBlob) => void,
  ): Promise<StoredBlob> {
    const { key, tag } = stagingObject(tenant, newId());
    const staleMs = Math.max(this.lifetimes.uploadStaging, limits.transferMs);
    await this.database.transaction(({ queries, nowMs }) => discard(queries, [key], nowMs + staleMs));
    const hasher = createHash("sha256");
    let sizeBytes = 0;
    async function* measured() {
      for await (const chunk of content) {
        sizeBytes += chunk.length;
        checkSize(sizeBytes);
        hasher.update(chunk);
        yield chunk;
      }
    }
    try {
      await this.store.write(key, Readable.from(measured(), { objectMode: false }), tag);
      const blob = { sha256: hasher.digest("hex"), sizeBytes };
      check?.(blob);
      await this.#place(tenant, new Map([[blob.sha256, (to: string) => this.store.move(key, to)]]));
      return blob;
    } finally {
      // If this fails, the sweeper still has the key.
      await this.store.delete(key).catch(() => {});
    }
  }

  /** The reader must consume or destroy the stream. */
  async open(tenant: string, sha256: string, range?: ByteRange): Promise<Readable> {
    return this.store.read(blobKey(await getBlob(this.database.queries, tenant, sha256)), range);
  }

  async read(tenant: string, sha256: string, range?: ByteRange): Promise<Buffer> {
    return buffer(await this.open(tenant, sha256, range));
  }

  /** Pins each blob, and has its writer put the bytes under its key unless they are there already. */
  async #place(tenant: string, writers: ReadonlyMap<string, (key: string) => Promise<void>>): Promise<void> {
    const generation = randomBytes(6).toString("hex");
    const rows = await this.database.transaction((transaction) =>
      pinBlobs(transaction, tenant, [...writers.keys()], generation),
    );
    const missing = rows.filter(({ stored }) => !stored);
    if (missing.length === 0) return;
    const queue = new PQueue({ concurrency: writesAtOnce });
    // After a failure, the rest would only go on knocking at a store that is away.
    await queue
      .addAll(missing.map((row) => async () => writers.get(row.sha256)?.(blobKey(row))))
      .finally(() => queue.clear());
    const swept = await this.database.transaction(async (transaction) => {
      const gone: BlobName[] = [];
      for (const row of missing) if (!(await markStored(transaction, row))) gone.push(row);
      await discard(transaction.queries, gone.map(blobKey), transaction.nowMs);
      return gone.length;
    });
    if (swept > 0)
      throw objectsUnavailable(new Error("A write took longer than retention.lifetimes.pending"));
  }
}

export function checkSize(sizeBytes: number): void {
  if (sizeBytes <= limits.artifactBytes) return;
  throw new Refusal(ErrorReason.LIMIT_EXCEEDED, `A file may be ${limits.artifactBytes} bytes. Send less.`, {
    field: "size_bytes",
    limit: String(limits.artifactBytes),
  });
}
