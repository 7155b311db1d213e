import { sql } from "kysely";
import pg from "pg";
import type { Logger } from "pino";
import { ErrorReason } from "../../../base/contract.js";
import { newId } from "../../../base/ids.js";
import { isRefusal } from "../../../base/refusal.js";
import { CommitInDoubt, type Database, type Queries, type Transaction, type Write } from "../database.js";
import { postgresBroadcast } from "./broadcast.js";
import { begin, Connection, queriesOver } from "./connection.js";
import { usableUrl } from "./url.js";

/** A serialisation failure, a deadlock, or an id that another node stored first. */
const conflictStates = new Set(["40001", "40P01", "23505"]);
const attempts = 4;
const clockMs = "floor(extract(epoch from clock_timestamp()) * 1000)::bigint";
const markLifeMs = 7 * 24 * 3_600_000;

/**
 * The committer finds every row by key. But the planner assumes a JSON array has 100 rows, so each commit would scan
 * any table of up to about 10,000 rows. JIT is off too, because a disabled plan's high cost would trigger it.
 */
const byKeyOnly = ["enable_seqscan", "enable_hashjoin", "enable_mergejoin", "jit"]
  .map((setting) => `, set_config('${setting}', 'off', true)`)
  .join("");

/** Wraps the error of a commit that may have succeeded, and so must not be retried. */
class UnknownOutcome {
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
    connectionString: await usableUrl(url),
    fallback_application_name: "rota",
    types,
    keepAlive: true,
    connectionTimeoutMillis: 5000,
    // A connection that has silently died must not hold up the committer for ever.
    query_timeout: Math.max(10_000, leaseMs),
  };
  const pool = openPool({ ...config, max: poolSize }, log);

  const queries = queriesOver(
    () => Connection.from(pool),
    (connection) => connection.release(),
  );
  const node = newId();

  // A node that freezes inside a transaction loses its locks long before other nodes' leases are at risk.
  const opening = `${begin}; set local idle_in_transaction_session_timeout = ${Math.ceil(leaseMs / 3)};
    select ${clockMs} as now, pg_backend_pid() as pid,
      case when current_setting('synchronous_commit') = 'off' then set_config('synchronous_commit', 'on', true) end`;

  async function attempt<Result>(
    work: (transaction: Transaction) => Promise<Result>,
    isMarked: boolean,
  ): Promise<Result> {
    const connection = await Connection.from(pool);
    let mark: string | undefined;
    try {
      const opened: unknown = await connection.query(isMarked ? opening + byKeyOnly : opening);
      const results = opened as pg.QueryResult<{ now: number; pid: number }>[];
      const { now, pid } = results.at(-1)?.rows[0] ?? {};
      const nowMs = Number(now);
      const result = await work({
        queries: queriesOver(
          async () => connection,
          () => {},
        ),
        nowMs,
        readClock: async () => Number((await connection.query(`select ${clockMs} as now`)).rows[0]?.now),
        async write(writes) {
          if (!isMarked) return void (await connection.query(...statementFor(writes)));
          mark ??= newId();
          const rows = [{ id: node, mark, write_time: nowMs }];
          const [text, values] = statementFor([...writes, { action: "upsert", table: "commit_marks", rows }]);
          // Planning this statement takes longer than running it, so a direct connection keeps the plan.
          await connection.query(
            text,
            values,
            connection.reachesOnly(pid) ? connection.nameFor(text) : undefined,
          );
        },
      });
      await connection.query("commit").catch((error: unknown) => {
        const written = mark;
        if (written) throw new CommitInDoubt(async () => (await latestMark()) === written);
        throw isMarked || !isRefusal(error, ErrorReason.STORE_UNAVAILABLE)
          ? error
          : new UnknownOutcome(error);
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
    broadcast: postgresBroadcast(config, pool, log),
    ddl: {
      key: sql`text collate "C"`,
      bytes: sql`bytea`,
      clustered: sql``,
      serial: sql`bigint generated by default as identity primary key`,
      floats: sql`real[]`,
      erasureTriggers: () => [],
      shared: true,
      lock,
      migrating: (work) => migrating(config, log, work),
    },
    async transaction(work, kind) {
      for (let count = 1; ; count++) {
        try {
          return await attempt(work, kind === "marked");
        } catch (error) {
          if (error instanceof UnknownOutcome) throw error.refusal;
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

/** Takes Rota's advisory lock until the transaction ends. The number is "rota" in ASCII. */
async function lock(queries: Queries): Promise<void> {
  await sql`select pg_advisory_xact_lock(1919906913)`.execute(queries);
}

function openPool(config: pg.PoolConfig, log: Logger): pg.Pool {
  const pool = new pg.Pool(config);
  // A dropped connection is also an error event, which would end the process if nobody listened.
  pool.on("error", (error) => log.debug(`A database connection closed: ${error.message}`));
  pool.on("connect", (client) => client.on("error", () => {}));
  return pool;
}

/** Runs a migration. Indexing a large table may take any time, so neither our timeout nor the database's applies. */
async function migrating(config: pg.PoolConfig, log: Logger, work: (queries: Queries) => Promise<void>) {
  const pool = openPool({ ...config, query_timeout: undefined, max: 1 }, log);
  const untimed = queriesOver(
    () => Connection.from(pool),
    (connection) => connection.release(),
  );
  try {
    await untimed.transaction().execute(async (queries) => {
      await sql`select set_config(name, '0', true) from pg_settings
        where name in ('statement_timeout', 'lock_timeout', 'transaction_timeout')`.execute(queries);
      await lock(queries);
      await work(queries);
    });
  } finally {
    await pool.end();
  }
}

/** Builds one statement for all the writes. Each table's rows are sent as one JSON array, decoded by its row type. */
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

/** Copies a row with its bytes as hex. A replacer would take `JSON.stringify` off its fast path. */
function byteaAsHex(row: object): object {
  const copy: Record<string, unknown> = { ...row };
  for (const column in copy) {
    const value = copy[column];
    if (value instanceof Uint8Array) copy[column] = `\\x${Buffer.from(value).toString("hex")}`;
  }
  return copy;
}
