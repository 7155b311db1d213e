import { sql } from "kysely";
import pg from "pg";
import type { Logger } from "pino";
import { ConfigError } from "../config/config-error.js";
import { ErrorReason } from "../contract.js";
import { newId } from "../ids.js";
import { isRefusal } from "../session/refusal.js";
import { messageOf } from "../text.js";
import { CommitInDoubt, type Database, type Queries, type Transaction, type Write } from "./database.js";
import { postgresBroadcast } from "./postgres-broadcast.js";
import { begin, Connection, queriesOver } from "./postgres-connection.js";
import { postgresSearch, postgresTermIndex } from "./postgres-search.js";

/** A serialisation failure, a deadlock, or an id that another node stored first. */
const conflictStates = new Set(["40001", "40P01", "23505"]);
const attempts = 4;
const oldestVersion = 13;
const markLifeMs = 7 * 24 * 3_600_000;

/**
 * The committer finds every row by a key. But the planner takes a JSON array for a hundred rows, and so would read all
 * of any table of up to some ten thousand at each commit. JIT is off since a forbidden plan's cost would set it going.
 */
const byKeyOnly = ["enable_seqscan", "enable_hashjoin", "enable_mergejoin", "jit"]
  .map((setting) => `, set_config('${setting}', 'off', true)`)
  .join("");

/** A commit that may have been stored, and so must not be tried again. */
class Unsettled {
  constructor(readonly refusal: unknown) {}
}

export interface PostgresOptions {
  url: string;
  poolSize: number;
  leaseMs: number;
}

export async function openPostgres(
  { url, poolSize, leaseMs }: PostgresOptions,
  log: Logger,
): Promise<Database> {
  const types = new pg.TypeOverrides();
  types.setTypeParser(pg.types.builtins.INT8, Number);
  const config: pg.PoolConfig = {
    connectionString: url,
    fallback_application_name: "rota",
    types,
    keepAlive: true,
    connectionTimeoutMillis: 5000,
    // A connection that has silently died must not hold up the committer for ever.
    query_timeout: Math.max(10_000, leaseMs),
  };
  const pool = new pg.Pool({ ...config, max: poolSize });
  // A dropped connection is also an error event, which would end the process if nobody listened.
  pool.on("error", (error) => log.debug(`A database connection closed: ${error.message}`));
  pool.on("connect", (client) => client.on("error", () => {}));
  await checkServer(pool);

  const queries = queriesOver(
    () => Connection.from(pool),
    (connection) => connection.release(),
  );
  const node = newId();

  // A node that freezes inside a transaction loses its locks long before its neighbours' leases suffer.
  const opening = `${begin}; set local idle_in_transaction_session_timeout = ${Math.ceil(leaseMs / 3)};
    select floor(extract(epoch from clock_timestamp()) * 1000)::bigint as now,
      case when current_setting('synchronous_commit') = 'off' then set_config('synchronous_commit', 'on', true) end`;

  async function attempt<Result>(
    work: (transaction: Transaction) => Promise<Result>,
    isMarked: boolean,
  ): Promise<Result> {
    const connection = await Connection.from(pool);
    let mark: string | undefined;
    try {
      const opened: unknown = await connection.query(isMarked ? opening + byKeyOnly : opening);
      const results = opened as pg.QueryResult<{ now: number }>[];
      const nowMs = Number(results.at(-1)?.rows[0]?.now);
      const result = await work({
        queries: queriesOver(
          async () => connection,
          () => {},
        ),
        nowMs,
        async write(writes) {
          if (!isMarked) return void (await connection.query(...statementFor(writes)));
          mark ??= newId();
          const rows = [{ id: node, mark, write_time: nowMs }];
          await connection.query(
            ...statementFor([...writes, { action: "upsert", table: "commit_marks", rows }]),
          );
        },
      });
      await connection.query("commit").catch((error: unknown) => {
        const written = mark;
        if (written) throw new CommitInDoubt(async () => (await latestMark()) === written);
        throw isMarked || !isRefusal(error, ErrorReason.STORE_UNAVAILABLE) ? error : new Unsettled(error);
      });
      return result;
    } catch (error) {
      await connection.rollback();
      throw error;
    } finally {
      connection.release();
    }
  }

  /**
   * Each marked transaction that writes leaves its mark in this node's row. Upserting that row waits for the lock
   * of the one in doubt, so by the time this reads, it has either committed or can never do so.
   */
  async function latestMark(): Promise<string> {
    const row = await queries
      .insertInto("commit_marks")
      .values({ id: node, mark: "", write_time: Date.now() })
      .onConflict((conflict) => conflict.column("id").doUpdateSet({ id: node }))
      .returning("mark")
      .executeTakeFirstOrThrow();
    return row.mark;
  }

  return {
    queries,
    search: postgresSearch(queries, lock),
    broadcast: postgresBroadcast(config, pool, log),
    ddl: {
      key: sql`text collate "C"`,
      bytes: sql`bytea`,
      clustered: sql``,
      serial: sql`bigint generated by default as identity primary key`,
      floats: sql`real[]`,
      termIndex: postgresTermIndex,
      shared: true,
      lock,
    },
    async transaction(work, marked) {
      for (let count = 1; ; count++) {
        try {
          return await attempt(work, marked !== undefined);
        } catch (error) {
          if (error instanceof Unsettled) throw error.refusal;
          const conflict = error instanceof pg.DatabaseError && conflictStates.has(error.code ?? "");
          // The pool may have lent a connection that had just been dropped.
          const dropped = count === 1 && isRefusal(error, ErrorReason.STORE_UNAVAILABLE);
          if (count === attempts || !(conflict || dropped)) throw error;
        }
      }
    },
    async close() {
      const stale = Date.now() - markLifeMs;
      await pool
        .query("delete from commit_marks where id = $1 or write_time < $2", [node, stale])
        .catch(() => {});
      await pool.end();
    },
  };
}

/** Its number is "rota" in ASCII. */
async function lock(queries: Queries): Promise<void> {
  await sql`select pg_advisory_xact_lock(1919906913)`.execute(queries);
}

async function checkServer(pool: pg.Pool): Promise<void> {
  try {
    const { rows } = await pool.query(`select current_setting('server_encoding') as encoding,
      current_setting('server_version_num')::integer / 10000 as version`);
    const { encoding, version } = rows[0];
    if (encoding !== "UTF8") throw new Error(`its encoding is ${encoding}, not UTF8`);
    if (version < oldestVersion)
      throw new Error(`it is PostgreSQL ${version}, not ${oldestVersion} or later`);
  } catch (error) {
    await pool.end();
    // Node reports a name with several addresses, none of which answers, as an error without a message.
    const cause = error instanceof AggregateError ? error.errors[0] : error;
    throw new ConfigError(`The database at --database-url cannot be used: ${messageOf(cause)}`);
  }
}

/** One statement for all the writes. Each table's rows travel as one JSON array, which its row type decodes. */
function statementFor(writes: readonly Write[]): [string, string[]] {
  const parts = writes.map(({ action, table, rows }, index) => {
    const columns = Object.keys(rows[0] ?? {});
    const given = `json_populate_recordset(null::${table}, $${index + 1}) as given`;
    const from = (source: string) =>
      columns.flatMap((name) => (name === "id" ? [] : `${name} = ${source}.${name}`));
    const insert = `insert into ${table} (${columns}) select ${columns} from ${given}`;
    const statement = {
      insert,
      upsert: `${insert} on conflict (id) do update set ${from("excluded")}`,
      update: `update ${table} set ${from("given")} from ${given} where ${table}.id = given.id`,
      delete: `delete from ${table} using ${given} where ${table}.id = given.id`,
    }[action];
    return `write${index} as (${statement})`;
  });
  return [`with ${parts.join(", ")} select`, writes.map(({ rows }) => JSON.stringify(rows.map(byteaAsHex)))];
}

/** A replacer would do, but it takes `JSON.stringify` off its fast path. */
function byteaAsHex(row: object): object {
  const copy: Record<string, unknown> = { ...row };
  for (const column in copy) {
    const value = copy[column];
    if (value instanceof Uint8Array) copy[column] = `\\x${Buffer.from(value).toString("hex")}`;
  }
  return copy;
}
