import { create } from "@bufbuild/protobuf";
import { z } from "zod";
import { OperatorService, type Tenant, TenantSchema } from "../../base/contract.js";
import { limits } from "../../base/limits.js";
import { checkName, invalid } from "../../base/validate.js";
import { tenantName } from "../../config/sections/limits.js";
import type { Queries } from "../../engine/db/database.js";
import { statsTenant } from "../../rpc/call.js";
import { type Handler, serve } from "../../rpc/handler.js";
import { paging } from "../../rpc/paging.js";
import { readCaps } from "./caps.js";
import type { SpendingCaps } from "./spending.js";
import type { CapsRow, TotalRow } from "./tables.js";
import { isUntallied, readTotals, toSpending, totalAt } from "./totals.js";

const access = {
  updateTenant: { needs: "operate", rateLimitExempt: "operate" },
  getTenant: { needs: "read" },
  listTenants: { needs: "operate" },
} as const;

/** The names that are in use as tenants, which several features' tables tell. */
export interface KnownTenants {
  has(name: string): Promise<boolean>;
  list(after: string, most: number): Promise<string[]>;
}

/** `unpricedModels` names the models that are open to a tenant and have no prices. */
export function tenantHandlers(
  queries: Queries,
  spending: SpendingCaps,
  unpricedModels: (tenant: string) => Promise<string[]>,
  known: KnownTenants,
): Handler[] {
  async function listCapped(after: string, most: number): Promise<CapsRow[]> {
    const query = queries.selectFrom("spending_caps").selectAll().where("tenant", ">", after);
    return query.orderBy("tenant").limit(most).execute();
  }

  async function listKnown(after: string, most: number): Promise<CapsRow[]> {
    const names = await known.list(after, most);
    if (names.length === 0) return [];
    const rows = await queries.selectFrom("spending_caps").selectAll().where("tenant", "in", names).execute();
    const capped = new Map(rows.map((caps) => [caps.tenant, caps]));
    return names.map((tenant) => capped.get(tenant) ?? { tenant, monthly: 0, user_daily: 0 });
  }

  async function read(tenant: string, userId: string) {
    const caps = await readCaps(queries, tenant);
    const periods = [...new Set(["", userId])].map((id) => totalAt(tenant, id, Date.now()));
    const [month, day] = await readTotals(queries, periods, isUntallied);
    return { tenant: toTenant(caps, month), userDay: day && toSpending(day, caps) };
  }

  return serve(OperatorService, access, {
    async updateTenant(request, call) {
      const name = statsTenant(request.tenant || call.tenant, call);
      await spending.update(name, {
        monthly: checkCap("monthly_cost_limit", request.monthlyCostLimit),
        userDaily: checkCap("user_daily_cost_limit", request.userDailyCostLimit),
      });
      const { tenant } = await read(name, "");
      const hasCap = tenant.monthlyCostLimit > 0 || tenant.userDailyCostLimit > 0;
      return { tenant, unpricedModels: hasCap ? await unpricedModels(name) : [] };
    },

    async getTenant({ tenant, userId }, call) {
      checkName("user_id", userId);
      const name = statsTenant(tenant || call.tenant, call);
      return { ...(await read(name, userId)), known: await known.has(name) };
    },

    async listTenants(request) {
      const page = paging("", request, z.string().pipe(tenantName));
      const rows = await (request.all ? listKnown : listCapped)(page.after ?? "", page.size + 1);
      const shown = rows.slice(0, page.size);
      const months = await readTotals(
        queries,
        shown.map(({ tenant }) => totalAt(tenant, "", Date.now())),
      );
      return {
        tenants: shown.map((caps, index) => toTenant(caps, months[index])),
        nextPageToken: page.tokenFor(rows.length > shown.length ? shown.at(-1)?.tenant : undefined),
      };
    },
  });
}

function checkCap(field: string, cap: number | undefined): number | undefined {
  if (cap === undefined || (cap >= 0 && cap <= limits.spendingCap)) return cap;
  throw invalid(field, `must be a number from 0, which removes the cap, to ${limits.spendingCap}`);
}

function toTenant(caps: CapsRow, month: TotalRow | undefined): Tenant {
  return create(TenantSchema, {
    name: caps.tenant,
    monthlyCostLimit: caps.monthly,
    userDailyCostLimit: caps.user_daily,
    month: month && toSpending(month, caps),
  });
}
