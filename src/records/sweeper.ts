import { setImmediate } from "node:timers/promises";
import { sql } from "kysely";
import PQueue from "p-queue";
import type { Logger } from "pino";
import { blobKey, classNames, recordKinds } from "../artifacts/keys.js";
import type { ObjectStore } from "../artifacts/object-store.js";
import type { Config } from "../config/schema.js";
import { expireMemories, mergeDuplicates, removeRetired } from "../memory/maintenance.js";
import { takeUnused } from "../store/blobs.js";
import type { Committer } from "../store/committer.js";
import { expireTokens } from "../store/credentials.js";
import type { Database, Transaction } from "../store/database.js";
import { expireLibrary, expireUploads, expireVersions } from "../store/expiry.js";
import { condemn, discard, forget } from "../store/garbage.js";
import { removeRecords } from "../store/records.js";
import { IdleSessions } from "./idle-sessions.js";
import type { Records } from "./records.js";
import { chunkUsage } from "./usage-chunks.js";

const blobsPerBatch = 200;
const deletionsAtOnce = 8;
/** For this long a token is refused as expired, which tells its page what to do, and not as unknown. */
const expiredTokenMs = 24 * 3_600_000;

interface Swept {
  usageLines: number;
  sessions: number;
  expired: number;
  objects: number;
}

export interface SweeperState {
  /** When the sweep under way began. */
  readonly startMs?: number;
  /** When the last one ended, and why if it was not done. */
  readonly endMs?: number;
  readonly failure?: unknown;
}

interface SweeperParts {
  readonly database: Database;
  readonly committer: Committer;
  readonly store: ObjectStore;
  readonly records: Records;
  readonly log: Logger;
}

/** Applies the lifetimes of the retention classes. Every node runs one, and any number may run at once. */
export class Sweeper {
  readonly #stop = new AbortController();
  readonly #sweeps = new PQueue({ concurrency: 1 });
  #timer: NodeJS.Timeout | undefined;
  #state: SweeperState = {};

  constructor(
    private readonly config: Config["retention"],
    private readonly retiredMemoryMs: number,
    private readonly parts: SweeperParts,
  ) {}

  get state(): SweeperState {
    return this.#state;
  }

  start(): void {
    if (this.#stop.signal.aborted) return;
    const sweep = () =>
      this.sweep()
        .catch((error: unknown) =>
          this.parts.log.warn({ err: error }, "A sweep failed, and the next will go on from there"),
        )
        .then(() => this.start());
    // Jitter, so that nodes which started together do not do the same work.
    this.#timer = setTimeout(sweep, this.config.interval * (0.5 + Math.random() / 2));
  }

  sweep(): Promise<Swept> {
    return this.#sweeps.add(async () => {
      this.#state = { ...this.#state, startMs: Date.now() };
      try {
        const swept = await this.#sweep();
        this.#state = { endMs: Date.now() };
        return swept;
      } catch (failure) {
        this.#state = { endMs: Date.now(), failure };
        throw failure;
      }
    });
  }

  async close(): Promise<void> {
    this.#stop.abort();
    clearTimeout(this.#timer);
    await this.#sweeps.onIdle();
  }

  /** References go before blobs, and blobs before objects, so that one sweep sees each thing through. */
  async #sweep(): Promise<Swept> {
    const { database, records } = this.parts;
    const { lifetimes } = this.config;
    const idle = new IdleSessions(this.config, this.parts, this.#stop.signal);
    // A store that is full must still be emptied, and one that forbids deleting must still get usage.
    const failures: unknown[] = [];
    const goOn = (failure: unknown) => {
      failures.push(failure);
      return 0;
    };
    const sessions = await idle.expire().catch(goOn);
    let expired = await idle.expireFiles();
    expired += await this.#expire(lifetimes.superseded, expireVersions);
    expired += await this.#expire(lifetimes.asset, expireLibrary);
    expired += await this.#expire(lifetimes.uploadStaging, expireUploads);
    expired += await this.#expire(0, expireMemories);
    await this.#expire(0, mergeDuplicates);
    await this.#expire(this.retiredMemoryMs, removeRetired);
    await this.#expire(expiredTokenMs, expireTokens);
    for (const retention of new Set(Object.values(recordKinds).map((kind) => kind.retention))) {
      expired += await this.#expire(lifetimes[classNames[retention]], (transaction, beforeMs) =>
        removeRecords(transaction, sql`retention_class = ${retention} and create_time <= ${beforeMs}`),
      );
    }
    await this.#expire(lifetimes.pending, async (transaction, beforeMs) => {
      const { seen, unused } = await takeUnused(transaction, beforeMs, blobsPerBatch);
      await discard(transaction.queries, unused.map(blobKey), transaction.nowMs);
      return seen;
    });
    const objects = await this.#repeat(() => this.#deleteObjects()).catch(goOn);
    const usageLines = await chunkUsage(database.queries, records, this.#stop.signal);
    if (failures.length > 0) throw failures[0];
    return { usageLines, sessions, expired, objects };
  }

  async #expire(
    lifetimeMs: number | undefined,
    batch: (transaction: Transaction, beforeMs: number) => Promise<number>,
  ): Promise<number> {
    if (lifetimeMs === undefined) return 0;
    return this.#repeat(() =>
      this.parts.database.transaction((transaction) =>
        batch(transaction, Math.floor(transaction.nowMs - lifetimeMs)),
      ),
    );
  }

  async #repeat(batch: () => Promise<number>): Promise<number> {
    let total = 0;
    while (!this.#stop.signal.aborted) {
      const count = await batch();
      if (count === 0) break;
      total += count;
      // SQLite's driver never yields, so without this no request would be read until the sweep was over.
      await setImmediate();
    }
    return total;
  }

  async #deleteObjects(): Promise<number> {
    const { database, store } = this.parts;
    const keys = await database.transaction(({ queries, nowMs }) => condemn(queries, nowMs, blobsPerBatch));
    await new PQueue({ concurrency: deletionsAtOnce }).addAll(keys.map((key) => () => store.delete(key)));
    await database.transaction(({ queries }) => forget(queries, keys));
    return keys.length;
  }
}
