import { join, resolve } from "node:path";
import Sqlite from "better-sqlite3";
import {
  type CompiledQuery,
  type DatabaseConnection,
  DummyDriver,
  Kysely,
  type QueryResult,
  type SelectModifierNode,
  SqliteAdapter,
  SqliteIntrospector,
  SqliteQueryCompiler,
  sql,
} from "kysely";
import { LRUCache } from "lru-cache";
import type { Logger } from "pino";
import { ConfigError, FolderInUse } from "../../../base/config-error.js";
import { limits } from "../../../base/limits.js";
import { messageOf } from "../../../base/text.js";
import {
  type Database,
  type Disk,
  type Queries,
  storeUnavailable,
  type Transaction,
  type Write,
} from "../database.js";
import { emptyLog, erasureTriggers, FileEraser, isErasable, makeErasable } from "./erasure.js";
import { preparePrivateFolder } from "./folder.js";
import { DiskReserve } from "./reserve.js";

const longestPauseMs = 50;

/** Opens the database in a data folder, which no other server can then use until it is closed. */
export function openSqlite(dataDir: string, log?: Logger): Database {
  let lock: Sqlite.Database | undefined;
  try {
    preparePrivateFolder(dataDir);
    // This uses SQLite's own file lock, which the operating system releases however the process ends.
    lock = new Sqlite(join(dataDir, "rota.lock"), { timeout: 0 });
    lock.exec("pragma journal_mode = memory; begin exclusive");
    const reserve = new DiskReserve(dataDir);
    const connection = connect(dataDir);
    if (!isErasable(connection)) rewrite(connection, log);
    return sqliteDatabase(connection, { reserve, unlock: () => lock?.close() });
  } catch (error) {
    lock?.close();
    if (codeOf(error) !== "SQLITE_BUSY") throw cannotOpen(dataDir, error);
    throw new FolderInUse(
      `The data folder ${resolve(dataDir)} is in use by another Rota server. Stop that one, or pass --data-dir.`,
    );
  }
}

/** Opens the database alongside a server that may be running, for a command that touches no session. */
export function joinSqlite(dataDir: string): Database {
  try {
    preparePrivateFolder(dataDir);
    return sqliteDatabase(connect(dataDir));
  } catch (error) {
    throw cannotOpen(dataDir, error);
  }
}

function connect(dataDir: string): Sqlite.Database {
  const connection = new Sqlite(join(dataDir, "rota.db"));
  if (connection.pragma("page_count", { simple: true }) === 0) connection.pragma("auto_vacuum = incremental");
  connection.exec("pragma journal_mode = wal; pragma synchronous = full; pragma fullfsync = on");
  // The same few pages are written again and again, so rarer checkpoints copy far fewer of them.
  connection.pragma("wal_autocheckpoint = 4000");
  // SQLite's own wait for a lock would block the event loop.
  connection.exec("pragma secure_delete = on; pragma busy_timeout = 0");
  return connection;
}

/** If the rewrite fails the server still starts, since it may be needed to free the disk space. */
function rewrite(connection: Sqlite.Database, log: Logger | undefined): void {
  log?.info("Rewriting the database, once, so that it can shrink");
  try {
    makeErasable(connection);
  } catch (err) {
    log?.warn({ err }, "The database cannot shrink or be scrubbed until a later start can rewrite it");
  }
}

function cannotOpen(dataDir: string, error: unknown): ConfigError {
  return new ConfigError(`The data folder ${resolve(dataDir)} cannot be opened: ${messageOf(error)}`);
}

/** Wraps an open connection. Only the server that holds the data folder passes `folder`. */
export function sqliteDatabase(
  sqlite: Sqlite.Database,
  folder?: { reserve: DiskReserve; unlock(): void },
): Database {
  const connection = new Connection(sqlite, folder?.reserve);
  const eraser = new FileEraser(sqlite, (step) => connection.withReserve(step));
  const disk: Disk | undefined = folder && {
    get isNearlyFull() {
      return folder.reserve.isNearlyFull;
    },
    shrink: (signal) => eraser.shrink(signal),
    scrub: (signal) => eraser.scrub(signal),
  };
  return {
    queries: queriesOver((query) => connection.exclusively(() => connection.execute(query))),
    loadExtension: (path) => void sqlite.loadExtension(path),
    disk,
    ddl: {
      key: sql`text`,
      bytes: sql`blob`,
      clustered: sql`without rowid`,
      serial: sql`integer primary key`,
      floats: sql`blob`,
      erasureTriggers,
      shared: false,
      lock: async () => {},
      migrating: (work) => connection.transaction(({ queries }) => work(queries), true),
    },
    transaction: (work, kind) => connection.transaction(work, kind === "essential"),
    async close() {
      await connection.close();
      eraser.close();
      folder?.unlock();
    },
  };
}

/** The one connection, which statements and transactions use in turn. */
class Connection {
  readonly #statements = new LRUCache<string, Sqlite.Statement>({
    max: 500,
    memoMethod: (text) => this.sqlite.prepare(text),
  });
  /** By action, table and columns, of which the code has few combinations. */
  readonly #writers = new Map<string, RowWriter>();
  readonly #inTransaction = queriesOver(async (query) => this.execute(query));
  #latest: Promise<unknown> = Promise.resolve();

  constructor(
    private readonly sqlite: Sqlite.Database,
    private readonly reserve: DiskReserve | undefined,
  ) {}

  execute({ sql: text, parameters }: Pick<CompiledQuery, "sql" | "parameters">): QueryResult<unknown> {
    const statement = this.#statements.memo(text);
    if (statement.reader) return { rows: statement.all(parameters) };
    return { rows: [], numAffectedRows: BigInt(statement.run(parameters).changes) };
  }

  /** Runs a step alone. If another process has the write lock, it frees the connection for reads, and retries. */
  async exclusively<Result>(step: () => Result | Promise<Result>): Promise<Result> {
    for (let waitedMs = 0; ; ) {
      const result = this.#latest.then(() => {
        if (!this.sqlite.open) throw storeUnavailable();
        return step();
      });
      this.#latest = result.then(ignore, ignore);
      try {
        return await result;
      } catch (error) {
        if (!codeOf(error).startsWith("SQLITE_BUSY") || waitedMs >= limits.sqliteLockMs) {
          const isOutage = /^SQLITE_(FULL|IOERR|BUSY|READONLY|CANTOPEN|NOMEM)/.test(codeOf(error));
          throw isOutage ? storeUnavailable(error) : error;
        }
      }
      const pauseMs = Math.min(waitedMs + 1, longestPauseMs);
      await new Promise((resolve) => setTimeout(resolve, pauseMs));
      waitedMs += pauseMs;
    }
  }

  /** Like `exclusively`, but on a full disk it frees the reserve and the write-ahead log, and retries once. */
  withReserve<Result>(step: () => Result | Promise<Result>): Promise<Result> {
    return this.exclusively(async () => {
      try {
        return await step();
      } catch (error) {
        if (!/^SQLITE_(FULL|IOERR)/.test(codeOf(error)) || !this.reserve?.isNearlyFull) throw error;
        this.reserve.release();
        emptyLog(this.sqlite);
        return step();
      }
    });
  }

  transaction<Result>(work: (transaction: Transaction) => Promise<Result>, isEssential: boolean) {
    const attempt = async () => {
      const changesBefore = isEssential || this.reserve?.ensure() !== false ? undefined : this.#changes();
      this.#statements.memo("begin immediate").run();
      try {
        const result = await work({
          queries: this.#inTransaction,
          nowMs: Date.now(),
          readClock: async () => Date.now(),
          isShortOfSpace: isEssential && this.reserve?.isNearlyFull,
          write: async (writes) => this.#write(writes),
        });
        if (changesBefore !== undefined && this.#changes() !== changesBefore)
          throw storeUnavailable(new Error("The disk is full, but for the room that deletions need"));
        this.#statements.memo("commit").run();
        return result;
      } finally {
        // After some errors, a full disk among them, SQLite has rolled back by itself.
        if (this.sqlite.inTransaction) this.#statements.memo("rollback").run();
      }
    };
    return isEssential ? this.withReserve(attempt) : this.exclusively(attempt);
  }

  async close(): Promise<void> {
    this.#latest = this.#latest.then(() => this.sqlite.close());
    await this.#latest;
  }

  #changes(): unknown {
    return this.#statements.memo("select total_changes()").pluck().get();
  }

  #write(writes: readonly Write[]): void {
    for (const { action, table, rows } of writes) {
      const columns = Object.keys(rows[0] ?? {});
      const key = `${action} ${table} ${columns}`;
      const writer = this.#writers.get(key) ?? this.#writerFor(action, table, columns);
      this.#writers.set(key, writer);
      for (const row of rows) writer(row);
    }
  }

  /** Values are bound by position, which costs much less than by name. */
  #writerFor(action: Write["action"], table: string, columns: string[]): RowWriter {
    const { text, parameters } = statementFor(action, table, columns);
    const statement = this.sqlite.prepare(text);
    return (row) => void statement.run(...parameters.map((column) => row[column as keyof object]));
  }
}

type RowWriter = (row: object) => void;

function ignore(): void {}

const adapter = new SqliteAdapter();

/** Builds a Kysely instance on `execute`. Transactions are begun by `Database.transaction`, never by Kysely. */
function queriesOver(execute: (query: CompiledQuery) => Promise<QueryResult<unknown>>): Queries {
  const connection = { executeQuery: execute } as DatabaseConnection;
  class Driver extends DummyDriver {
    override acquireConnection = async () => connection;
    override beginTransaction = () => Promise.reject(new Error("Use Database.transaction"));
  }
  return new Kysely({
    dialect: {
      createDriver: () => new Driver(),
      createAdapter: () => adapter,
      createQueryCompiler: () => new Compiler(),
      createIntrospector: (queries) => new SqliteIntrospector(queries),
    },
  });
}

/** `begin immediate` locks the whole database, so row locks are left out. */
class Compiler extends SqliteQueryCompiler {
  protected override visitSelectModifier(node: SelectModifierNode): void {
    if (!["ForUpdate", "ForKeyShare", "SkipLocked"].includes(node.modifier ?? ""))
      super.visitSelectModifier(node);
  }
}

/** Returns a write's statement, and the column that each of its parameters takes. */
function statementFor(action: Write["action"], table: string, columns: string[]) {
  const others = columns.filter((column) => column !== "id");
  const insert = `insert into ${table} (${columns}) values (${columns.map(() => "?")})`;
  switch (action) {
    case "insert":
      return { text: insert, parameters: columns };
    case "upsert": {
      const assignments = others.map((column) => `${column} = excluded.${column}`);
      return { text: `${insert} on conflict (id) do update set ${assignments}`, parameters: columns };
    }
    case "update": {
      const assignments = others.map((column) => `${column} = ?`);
      return { text: `update ${table} set ${assignments} where id = ?`, parameters: [...others, "id"] };
    }
    case "delete":
      return { text: `delete from ${table} where id = ?`, parameters: ["id"] };
  }
}

function codeOf(error: unknown): string {
  return error instanceof Sqlite.SqliteError ? error.code : "";
}
