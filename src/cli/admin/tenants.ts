import type { Command } from "commander";
import {
  GetTenantResponseSchema,
  type Spending,
  TenantSchema,
  UpdateTenantResponseSchema,
} from "../../client/index.js";
import { decimal, nonEmpty } from "../common/arguments.js";
import { clientCommand, connect, deadline } from "../common/connect.js";
import { collect, listCommand } from "../common/listing.js";
import { describeCost } from "../output/describe.js";
import { printJson, printList, printRecord, timeOf, type View } from "../output/print.js";
import { visible } from "../output/printable.js";

const view: View<typeof TenantSchema> = {
  schema: TenantSchema,
  plural: "tenants",
  row: ({ name, monthlyCostLimit, userDailyCostLimit, month }) => ({
    tenant: name,
    monthly: describeCap(monthlyCostLimit),
    "user-daily": describeCap(userDailyCostLimit),
    spent: `${describeCost(month?.cost) || 0}${month?.reached ? " (cap reached)" : ""}`,
  }),
  fields: ({ name, monthlyCostLimit, userDailyCostLimit, month }) => ({
    tenant: name,
    "monthly cap": describeCap(monthlyCostLimit),
    "user's daily cap": describeCap(userDailyCostLimit),
    "this month": describeSpending(month),
  }),
};

const withUser: Pick<View<typeof GetTenantResponseSchema>, "schema" | "fields"> = {
  schema: GetTenantResponseSchema,
  fields: ({ tenant, userDay }) => ({
    ...(tenant && view.fields(tenant)),
    user: userDay?.userId ?? "",
    today: describeSpending(userDay),
  }),
};

export function addTenants(program: Command): void {
  const tenants = clientCommand(program, "tenants", "set and read tenants' spending caps");

  listCommand(tenants, "list the tenants that have a cap")
    .option("--all", "and every other that is in use")
    .action(async ({ limit, all }: { limit?: number; all?: boolean }) => {
      const { rota, json } = connect(tenants);
      printList(
        view,
        await collect("tenants", (page) => rota.operator.listTenants({ ...page, all }, deadline), limit),
        json,
      );
    });

  tenants
    .command("get")
    .description("show a tenant's caps, and what it has spent this month (UTC)")
    .argument("[tenant]", "its name (default: the one that the command acts for)", nonEmpty)
    .option("--user <id>", "also show what this user has spent today", nonEmpty)
    .action(async (tenant: string | undefined, { user }: { user?: string }) => {
      const { rota, json } = connect(tenants);
      printRecord(withUser, await rota.operator.getTenant({ tenant, userId: user }, deadline), json);
    });

  const update: Command = tenants
    .command("update")
    .description("set a tenant's caps, in the currency of the prices; 0 removes one")
    .argument("<tenant>", "its name", nonEmpty)
    .option("--monthly-cost-limit <amount>", "for the tenant, in a calendar month (UTC)", decimal(0))
    .option("--user-daily-cost-limit <amount>", "for each of its users, in a day (UTC)", decimal(0))
    .action(async (tenant: string, caps: { monthlyCostLimit?: number; userDailyCostLimit?: number }) => {
      if (Object.keys(caps).length === 0)
        update.error("error: give --monthly-cost-limit, --user-daily-cost-limit or both");
      const { rota, json } = connect(tenants);
      const updated = await rota.operator.updateTenant({ tenant, ...caps }, deadline);
      if (json) return printJson(UpdateTenantResponseSchema, updated);
      printRecord(view, updated.tenant, false);
      const unpriced = updated.unpricedModels.join(", ");
      if (unpriced)
        console.error(visible(`These have no prices, so they are not called under a cap: ${unpriced}.`));
    });
}

function describeCap(limit: number): string {
  return limit ? String(limit) : "none";
}

function describeSpending(spending: Spending | undefined): string {
  if (!spending) return "";
  const { cost, reached, resetTime } = spending;
  return `${describeCost(cost) || 0} spent${reached ? ", cap reached" : ""}; resets ${timeOf(resetTime)}`;
}
