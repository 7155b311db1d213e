/**
 * A model call is counted in exactly one place: the outbox, or its day's row. It moves from the one to the other in
 * one transaction, and a list reads both in one statement.
 */
import { create } from "@bufbuild/protobuf";
import { type SqlBool, sql } from "kysely";
import { type DailyUsage, DailyUsageSchema } from "../../base/contract.js";
import type { Queries } from "../../engine/db/database.js";
import type { Page, PageQuery } from "../../engine/db/page.js";
import { counts, type UsageDayRow } from "./tables.js";

type DayKey = [day: string, tenant: string, agentId: string, agentVersionId: string];

type DayRow = UsageDayRow & { agent_version_id?: string };

interface UsageFilter {
  readonly tenant: string;
  readonly agentId: string;
  readonly agentVersionId?: string;
  readonly byAgentVersion: boolean;
  readonly firstDay: string;
  readonly lastDay: string;
}

const figures = ["calls", "estimated_calls", "unpriced_calls", ...counts] satisfies (keyof UsageDayRow)[];
export const eachFigure = (write: (name: string) => string) => sql.raw(figures.map(write).join(", "));

const agentKey = sql`day, tenant, agent_id`;
const versionKey = sql`${agentKey}, agent_version_id`;
export const names = eachFigure((name) => name);
export const sums = eachFigure(
  (name) => `cast(sum(${name}) as ${name === "cost" ? "double precision" : "bigint"}) as ${name}`,
);
/** Selects each call in the outbox in the shape of a day's row. */
export const calls = sql`select substr(call_time, 1, 10) as day, tenant, coalesce(agent_id, '') as agent_id,
  coalesce(agent_version_id, '') as agent_version_id, coalesce(user_id, '') as user_id, 1 as calls,
  estimated as estimated_calls, case when cost = 0 and input_tokens + output_tokens > 0 then 1 else 0 end as unpriced_calls,
  ${sql.raw(counts.join(", "))} from usage_outbox`;

/** Adds these outbox calls to their days' totals, in key order so that two sweepers cannot deadlock. */
export async function addToDays(queries: Queries, ids: readonly string[]): Promise<void> {
  for (const { table, key, wanted } of [
    { table: "usage_days", key: agentKey, wanted: sql`` },
    { table: "usage_version_days", key: versionKey, wanted: sql`and agent_version_id is not null` },
    { table: "usage_user_days", key: sql`tenant, day, user_id`, wanted: sql`and user_id <> ''` },
  ]) {
    await sql`insert into ${sql.table(table)} (${key}, ${names})
      select ${key}, ${sums} from (${calls} where id in (${sql.join(ids)}) ${wanted}) as taken
      group by ${key} order by ${key}
      on conflict (${key}) do update set ${eachFigure((name) => `${name} = ${table}.${name} + excluded.${name}`)}`.execute(
      queries,
    );
  }
}

/** Selects what is left of each day's row without its versions' parts, which is the usage under no version. */
const unversioned = sql`(select ${agentKey}, '' as agent_version_id, ${eachFigure(
  (name) => `${name} - coalesce((select sum(part.${name}) from usage_version_days as part where
    (part.day, part.tenant, part.agent_id) = (whole.day, whole.tenant, whole.agent_id)), 0) as ${name}`,
)} from usage_days as whole) as rest`;

export async function listUsage(
  queries: Queries,
  { tenant, agentId, agentVersionId, byAgentVersion, firstDay, lastDay }: UsageFilter,
  { size, after = [firstDay, "", "", ""] }: PageQuery<DayKey>,
): Promise<Page<DailyUsage, DayKey>> {
  const isByVersion = byAgentVersion || agentVersionId !== undefined;
  const key = isByVersion ? versionKey : agentKey;
  const conditions = [sql<SqlBool>`(${key}) > (${sql.join(after.slice(0, isByVersion ? 4 : 3))})`];
  if (tenant) conditions.push(sql`tenant = ${tenant}`);
  if (agentId) conditions.push(sql`agent_id = ${agentId}`);
  if (agentVersionId !== undefined) conditions.push(sql`agent_version_id = ${agentVersionId}`);
  if (firstDay) conditions.push(sql`day >= ${firstDay}`);
  if (lastDay) conditions.push(sql`day <= ${lastDay}`);
  // `usage_days` has no version for its index to start from.
  if (isByVersion) conditions.push(sql`(${agentKey}) >= (${sql.join(after.slice(0, 3))})`);
  const wanted = sql.join(conditions, sql` and `);
  const firstBy = (order: typeof key) => sql`order by ${order} limit ${size + 1}`;
  const stored = isByVersion
    ? [
        { source: unversioned, order: agentKey },
        { source: sql`usage_version_days`, order: versionKey },
      ]
    : [{ source: sql`usage_days`, order: agentKey }];
  const summed = stored.map(
    ({ source, order }) =>
      sql`select * from (select ${key}, ${names} from ${source} where ${wanted} ${firstBy(order)}) as summed`,
  );
  const { rows } = await sql<DayRow>`select ${key}, ${sums} from (
      ${sql.join(summed, sql` union all `)}
      union all select ${key}, ${names} from (${calls}) as waiting where ${wanted}
    ) as spent group by ${key} ${firstBy(key)}`.execute(queries);
  const last = rows.length > size ? rows[size - 1] : undefined;
  return {
    // A day whose calls all had a version leaves an empty rest. Skipping those in the query could read every day.
    items: rows
      .slice(0, size)
      .filter((row) => !isByVersion || row.calls > 0)
      .map(dayFromRow),
    next: last && [last.day, last.tenant, last.agent_id, last.agent_version_id ?? ""],
  };
}

function dayFromRow(row: DayRow): DailyUsage {
  return create(DailyUsageSchema, {
    day: row.day,
    tenant: row.tenant,
    agentId: row.agent_id,
    agentVersionId: row.agent_version_id,
    ...figuresFromRow(row),
  });
}

export function figuresFromRow(row: Pick<UsageDayRow, (typeof figures)[number]>) {
  return {
    modelCalls: BigInt(row.calls),
    unpricedCalls: BigInt(Math.max(0, row.unpriced_calls)),
    usage: {
      inputTokens: BigInt(row.input_tokens),
      outputTokens: BigInt(row.output_tokens),
      cachedInputTokens: BigInt(row.cached_input_tokens),
      cacheWriteTokens: BigInt(row.cache_write_tokens),
      reasoningTokens: BigInt(row.reasoning_tokens),
      // A difference of floats can be just below zero.
      cost: Math.max(0, row.cost),
      estimated: row.estimated_calls > 0,
    },
  };
}
