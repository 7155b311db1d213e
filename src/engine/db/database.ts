import type { Kysely, RawBuilder } from "kysely";
import { ErrorReason } from "../../base/contract.js";
import { Refusal } from "../../base/refusal.js";
import type { Tables } from "./tables.js";

export type Queries = Kysely<Tables>;

/** Hides the differences between SQLite and PostgreSQL. Every query is written once, against this interface. */
export interface Database {
  /** For reads outside a transaction. */
  readonly queries: Queries;
  readonly ddl: Ddl;
  /** Present if other nodes may share the database. */
  readonly broadcast?: Broadcast;
  /** Present if the database is a file that this node must look after. */
  readonly disk?: Disk;
  /**
   * Runs `work`, perhaps more than once, and commits. If the connection breaks during the commit, the outcome is
   * unknown. A `marked` transaction then rejects with a `CommitInDoubt`, which can look it up; a node may run only one
   * at a time. An `essential` transaction, such as a deletion, may use the space that is reserved on a full disk.
   */
  transaction<Result>(
    work: (transaction: Transaction) => Promise<Result>,
    kind?: "marked" | "essential",
  ): Promise<Result>;
  /** Loads a SQLite extension from a file. Absent on PostgreSQL. */
  loadExtension?(path: string): void;
  close(): Promise<void>;
}

export interface Disk {
  /** True if the disk is so nearly full that only essential transactions can be relied on. */
  readonly isNearlyFull: boolean;
  /** Returns the space of deleted rows to the file system, and empties the write-ahead log. */
  shrink(signal: AbortSignal): Promise<void>;
  /**
   * Zeroes stale copies of deleted rows. It reads the whole file, if anything was deleted since the last scrub.
   * Resolves to false if it was stopped, or another process kept it from finishing.
   */
  scrub(signal: AbortSignal): Promise<boolean>;
}

export interface Transaction {
  readonly queries: Queries;
  /** The database's clock when the transaction began. */
  readonly nowMs: number;
  readClock(): Promise<number>;
  /** Set in an essential transaction on a disk that is nearly full. */
  readonly isShortOfSpace?: boolean;
  write(writes: readonly Write[]): Promise<void>;
}

/**
 * A change to many rows of one table, which all have the same columns. All but `insert` find rows by
 * `id`. No row is named twice in one call, so a dialect may send them all as one statement.
 */
export interface Write {
  readonly action: "insert" | "upsert" | "update" | "delete";
  readonly table: keyof Tables;
  readonly rows: readonly object[];
}

/** Sends short messages to every node, including the sender. Any of them may be lost. */
export interface Broadcast {
  send(message: string): Promise<void>;
  /** Returns a function that stops the listening. */
  listen(onMessage: (message: string) => void): () => void;
}

/** The dialect's column types and helpers, for use in migrations. */
export interface Ddl {
  /** Text that sorts by its bytes. */
  readonly key: RawBuilder<unknown>;
  readonly bytes: RawBuilder<unknown>;
  /** Ends the definition of a table whose rows should be stored in key order. */
  readonly clustered: RawBuilder<unknown>;
  /** A primary key that counts up by itself. */
  readonly serial: RawBuilder<unknown>;
  /** The type of a vector of single-precision numbers. */
  readonly floats: RawBuilder<unknown>;
  /** Returns triggers that mark a `Disk.scrub` as due whenever a row of these tables is deleted. */
  erasureTriggers(tables: readonly string[]): RawBuilder<unknown>[];
  /** True if several nodes may use the database. */
  readonly shared: boolean;
  /** Keeps other nodes from migrating until the transaction ends. */
  lock(queries: Queries): Promise<void>;
  /** Runs a transaction that has no time limit, once no other node is migrating. */
  migrating(work: (queries: Queries) => Promise<void>): Promise<void>;
}

export interface Migration {
  /**
   * The oldest schema version whose code can still run once this is applied. A migration that only adds keeps the
   * previous migration's value, which allows a rolling upgrade.
   */
  readonly oldestReader: number;
  statements(ddl: Ddl): RawBuilder<unknown>[];
}

/** The connection broke after COMMIT was sent. */
export class CommitInDoubt extends Error {
  /** `committed` looks up the outcome, and rejects while the database is unreachable. */
  constructor(readonly committed: () => Promise<boolean>) {
    super("The outcome of a commit is unknown");
  }
}

export function storeUnavailable(cause?: unknown): Refusal {
  const message = "The database is unavailable. Retry, with the same request_id if the call takes one.";
  return new Refusal(ErrorReason.STORE_UNAVAILABLE, message, {}, { cause });
}
