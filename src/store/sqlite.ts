import { mkdirSync } from "node:fs";
import { join, resolve } from "node:path";
import Sqlite from "better-sqlite3";
import {
  Kysely,
  type SelectModifierNode,
  SqliteDialect,
  SqliteDriver,
  SqliteQueryCompiler,
  sql,
} from "kysely";
import { LRUCache } from "lru-cache";
import { ConfigError, FolderInUse } from "../config/config-error.js";
import { messageOf } from "../text.js";
import { type Database, storeUnavailable, type Write } from "./database.js";
import { sqliteSearch, sqliteTermIndex } from "./sqlite-search.js";
import type { Tables } from "./tables.js";

/** Opens the database in a data folder, which no other server can then use until it is closed. */
export function openSqlite(dataDir: string): Database {
  let lock: Sqlite.Database | undefined;
  try {
    mkdirSync(dataDir, { recursive: true, mode: 0o700 });
    // SQLite's own file lock, which the system lets go of however the process ends.
    lock = new Sqlite(join(dataDir, "rota.lock"), { timeout: 0 });
    lock.exec("pragma journal_mode = memory; begin exclusive");
    return sqliteDatabase(connect(dataDir), () => lock?.close());
  } catch (error) {
    lock?.close();
    if (codeOf(error) !== "SQLITE_BUSY") throw cannotOpen(dataDir, error);
    throw new FolderInUse(
      `The data folder ${resolve(dataDir)} is in use by another Rota server. Stop that one, or pass --data-dir.`,
    );
  }
}

/** Opens it beside a server that may be running, for a command that touches no session. */
export function joinSqlite(dataDir: string): Database {
  try {
    mkdirSync(dataDir, { recursive: true, mode: 0o700 });
    return sqliteDatabase(connect(dataDir));
  } catch (error) {
    throw cannotOpen(dataDir, error);
  }
}

function connect(dataDir: string): Sqlite.Database {
  const connection = new Sqlite(join(dataDir, "rota.db"));
  connection.exec("pragma journal_mode = wal; pragma synchronous = full; pragma fullfsync = on");
  // The same few pages are written again and again, so rarer checkpoints copy far fewer of them.
  connection.pragma("wal_autocheckpoint = 4000");
  return connection;
}

function cannotOpen(dataDir: string, error: unknown): ConfigError {
  return new ConfigError(`The data folder ${resolve(dataDir)} cannot be opened: ${messageOf(error)}`);
}

export function sqliteDatabase(connection: Sqlite.Database, onClose?: () => void): Database {
  const statements = new LRUCache<string, Sqlite.Statement>({
    max: 500,
    memoMethod: (text) => connection.prepare(text),
  });
  const prepare = (text: string) => statements.memo(text);
  const config = { database: { prepare, close: () => {} } };

  class Driver extends SqliteDriver {
    override async beginTransaction() {
      prepare("begin immediate").run();
    }
    /** After some errors, a full disk among them, SQLite has rolled back by itself. */
    override async rollbackTransaction() {
      if (connection.inTransaction) prepare("rollback").run();
    }
  }
  class Dialect extends SqliteDialect {
    override createDriver = () => new Driver(config);
    override createQueryCompiler = () => new Compiler();
  }
  const queries = new Kysely<Tables>({ dialect: new Dialect(config) });

  async function write(writes: readonly Write[]): Promise<void> {
    for (const { action, table, rows } of writes) {
      const statement = prepare(statementFor(action, table, Object.keys(rows[0] ?? {})));
      for (const row of rows) statement.run(row);
    }
  }

  return {
    queries,
    search: sqliteSearch(connection),
    ddl: {
      key: sql`text`,
      bytes: sql`blob`,
      clustered: sql`without rowid`,
      serial: sql`integer primary key`,
      floats: sql`blob`,
      termIndex: sqliteTermIndex,
      shared: false,
      lock: async () => {},
    },
    async transaction(work) {
      try {
        return await queries
          .transaction()
          .execute((inner) => work({ queries: inner, nowMs: Date.now(), write }));
      } catch (error) {
        throw /^SQLITE_(FULL|IOERR|BUSY|READONLY|CANTOPEN|NOMEM)/.test(codeOf(error))
          ? storeUnavailable(error)
          : error;
      }
    },
    async close() {
      await queries.destroy();
      connection.close();
      onClose?.();
    },
  };
}

/** `begin immediate` locks the whole database, so row locks are left out. */
class Compiler extends SqliteQueryCompiler {
  protected override visitSelectModifier(node: SelectModifierNode): void {
    if (!["ForUpdate", "ForKeyShare", "SkipLocked"].includes(node.modifier ?? ""))
      super.visitSelectModifier(node);
  }
}

function statementFor(action: Write["action"], table: string, columns: string[]): string {
  const assignments = columns.flatMap((column) => (column === "id" ? [] : `${column} = @${column}`));
  const insert = `insert into ${table} (${columns}) values (${columns.map((column) => `@${column}`)})`;
  switch (action) {
    case "insert":
      return insert;
    case "upsert":
      return `${insert} on conflict (id) do update set ${assignments}`;
    case "update":
      return `update ${table} set ${assignments} where id = @id`;
    case "delete":
      return `delete from ${table} where id = @id`;
  }
}

function codeOf(error: unknown): string {
  return error instanceof Sqlite.SqliteError ? error.code : "";
}
