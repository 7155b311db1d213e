import { sql } from "kysely";
import type { Migration } from "../../engine/db/database.js";

/** Usage by user, and a count of the calls that had no price. Of earlier days, it knows only those with no cost at all. */
export const userUsage: Migration = {
  oldestReader: 1,
  statements: ({ key, clustered }) => [
    ...["usage_days", "usage_version_days"].flatMap((table) => [
      sql`alter table ${sql.table(table)} add column unpriced_calls bigint not null default 0`,
      sql`update ${sql.table(table)} set unpriced_calls = calls where cost = 0 and input_tokens + output_tokens > 0`,
    ]),
    sql`create table usage_user_days (
      tenant ${key} not null, day ${key} not null, user_id ${key} not null,
      calls bigint not null, estimated_calls bigint not null, unpriced_calls bigint not null,
      input_tokens bigint not null, output_tokens bigint not null, cached_input_tokens bigint not null,
      cache_write_tokens bigint not null, reasoning_tokens bigint not null, cost double precision not null,
      primary key (tenant, day, user_id)
    ) ${clustered}`,
    sql`create index usage_user_days_by_day on usage_user_days (day)`,
    sql`create index usage_user_days_by_user on usage_user_days (user_id)`,
  ],
};
