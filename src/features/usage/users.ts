/** What each user has spent. The users' rows are parts of the days' totals, and what is left of those is nobody's. */
import { create } from "@bufbuild/protobuf";
import { sql } from "kysely";
import { type UserUsage, UserUsageSchema } from "../../base/contract.js";
import type { Queries } from "../../engine/db/database.js";
import { type Expiry, expiryBatch } from "../../engine/db/expiry.js";
import type { Page, PageQuery } from "../../engine/db/page.js";
import { calls, eachFigure, figuresFromRow, names, sums } from "./days.js";
import type { UsageUserDayRow } from "./tables.js";

/** The cost is in whole millionths, because a sum of floats can differ from one reading to the next. */
type UserKey = [millionths: number, userId: string];

type UserRow = UsageUserDayRow & { millionths: number; last_day_cost: number };

export async function listUserUsage(
  queries: Queries,
  { tenant, firstDay, lastDay }: { tenant: string; firstDay: string; lastDay: string },
  { size, after }: PageQuery<UserKey>,
): Promise<Page<UserUsage, UserKey>> {
  const wanted = sql`tenant = ${tenant} and day between ${firstDay} and ${lastDay}`;
  const isLater = after && sql`and (-millionths, user_id) > (${-after[0]}, ${after[1]})`;
  const { rows } = await sql<UserRow>`select * from (
      select user_id, ${sums}, round(sum(cost) * 1000000) as millionths,
        sum(case when day = ${lastDay} then cost else 0 end) as last_day_cost
      from (
        select day, user_id, ${names} from usage_user_days where ${wanted}
        union all select day, '', ${eachFigure((name) => `-${name}`)} from usage_user_days where ${wanted}
        union all select day, '', ${names} from usage_days where ${wanted}
        union all select day, user_id, ${names} from (${calls}) as waiting where ${wanted}
      ) as spent group by user_id
    ) as users where calls > 0 ${isLater ?? sql``} order by millionths desc, user_id limit ${size + 1}`.execute(
    queries,
  );
  const last = rows.length > size ? rows[size - 1] : undefined;
  return {
    items: rows.slice(0, size).map((row) =>
      create(UserUsageSchema, {
        userId: row.user_id,
        lastDayCost: Math.max(0, row.last_day_cost),
        ...figuresFromRow(row),
      }),
    ),
    next: last && [last.millionths, last.user_id],
  };
}

/** A user's days name them, so they are kept no longer than the lines of usage that they were summed from. */
export function userDaysExpiry(lifetimeMs: number | undefined): Expiry {
  return {
    lifetimeMs,
    async remove({ queries }, beforeMs) {
      const day = new Date(beforeMs).toISOString().slice(0, 10);
      const { rows } = await sql`delete from usage_user_days where (tenant, day, user_id) in (
        select tenant, day, user_id from usage_user_days where day < ${day} limit ${expiryBatch})
        returning tenant`.execute(queries);
      return rows.length;
    },
  };
}
