/** Records the statements that a server sends, and counts the rows that the database reads to answer each. */
import { join } from "node:path";
import Sqlite from "better-sqlite3";
import pg from "pg";
import { onTestFinished, vi } from "vitest";

/** The statements that search a table while `work` runs, from either driver. */
export async function searchesDuring(work) {
  const scratch = new Sqlite(":memory:");
  const statement = Object.getPrototypeOf(scratch.prepare("select 1"));
  scratch.close();
  const spies = [
    vi.spyOn(pg.Client.prototype, "query"),
    ...["all", "get", "run"].map((name) => vi.spyOn(statement, name)),
  ];
  try {
    await work();
    const [postgres, ...sqlite] = spies.map(({ mock }) => mock);
    return [
      ...postgres.calls.map(([query, values]) => ({
        text: query.text ?? query,
        values: query.values ?? values,
      })),
      ...sqlite.flatMap(({ calls, contexts }) =>
        calls.map((values, index) => ({ text: contexts[index].source, values: values.flat() })),
      ),
    ].filter(({ text }) => /^(select|with recursive|update .*\(select) /s.test(text));
  } finally {
    for (const spy of spies) spy.mockRestore();
  }
}

/**
 * A connection to a stopped server's store. `explain` runs a statement, undoes it, and gives its plan and how many
 * rows it read from each table, whether or not they passed.
 */
export function inspect({ dataDir, databaseUrl }) {
  return databaseUrl ? inspectPostgres(databaseUrl) : inspectSqlite(dataDir);
}

async function inspectPostgres(url) {
  const client = new pg.Client(url);
  await client.connect();
  onTestFinished(() => client.end());
  return {
    run: (text) => client.query(text),
    bytes: (hex) => `decode(${hex}, 'hex')`,
    async columnsOf(table) {
      const text = `select column_name as name, data_type as type, is_nullable = 'NO' and is_identity = 'NO' as required
        from information_schema.columns where table_name = $1`;
      return (await client.query(text, [table])).rows;
    },
    /** As autovacuum would have. */
    settle: () => client.query("vacuum analyze"),
    async explain({ text, values }) {
      await client.query("begin");
      const { rows } = await client.query(`explain (analyze, timing off, format json) ${text}`, values);
      await client.query("rollback");
      const read = {};
      const describe = (node, indent = "") => {
        const table = node["Relation Name"];
        const count = (node["Actual Rows"] + (node["Rows Removed by Filter"] ?? 0)) * node["Actual Loops"];
        if (table) read[table] = (read[table] ?? 0) + count;
        const line = `${indent}${node["Node Type"]} ${node["Index Name"] ?? table ?? ""} (${count})`;
        return [line, ...(node.Plans ?? []).flatMap((child) => describe(child, `${indent} `))];
      };
      return { plan: describe(rows[0]["QUERY PLAN"][0].Plan), read };
    },
  };
}

/** SQLite's plans have no row counts, so each table is hidden behind a view whose first condition counts. */
function inspectSqlite(dataDir) {
  const [plain, counting] = [0, 1].map(() => new Sqlite(join(dataDir, "rota.db")));
  onTestFinished(() => void [plain.close(), counting.close()]);
  plain.pragma("synchronous = off");
  let read = {};
  counting.function("visit", (table, _key) => {
    read[table] = (read[table] ?? 0) + 1;
    return 1;
  });
  for (const { name, type, wr: clustered } of plain.pragma("main.table_list")) {
    if (type !== "table" || name.startsWith("sqlite_")) continue;
    // Every index holds this column, so naming it changes no plan.
    const key = clustered ? plain.pragma(`table_info(${name})`).find(({ pk }) => pk === 1).name : "rowid";
    counting.exec(`create temp view ${name} as select * from main.${name} where visit('${name}', ${key})`);
  }
  return {
    run: (text) => plain.exec(text),
    bytes: (hex) => `unhex(${hex})`,
    columnsOf: (table) =>
      plain
        .pragma(`table_info(${table})`)
        .map(({ name, type, notnull }) => ({ name, type, required: notnull })),
    /** A server never analyses SQLite. */
    settle() {},
    explain({ text, values }) {
      read = {};
      counting.exec("begin");
      const statement = counting.prepare(text.replace(/^update /, "update main."));
      statement.run(...values);
      counting.exec("rollback");
      const steps = plain.prepare(`explain query plan ${text}`).all(...values);
      return { plan: steps.map(({ detail }) => detail), read };
    },
  };
}

/**
 * Adds rows numbered `n` to a table. `given` has SQL for the columns that matter, and the other required ones are
 * blank, so no server can read the store afterwards.
 */
export async function addRows(store, table, count, given) {
  const blanks = (await store.columnsOf(table))
    .filter(({ required }) => required)
    .map(({ name, type }) => [name, /int|double/i.test(type) ? "0" : "''"]);
  const row = { ...Object.fromEntries(blanks), ...given };
  await store.run(`with recursive numbers (n) as (select 1 union all select n + 1 from numbers where n < ${count})
    insert into ${table} (${Object.keys(row)}) select ${Object.values(row)} from numbers`);
}
