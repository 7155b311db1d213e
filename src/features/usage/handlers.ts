import { z } from "zod";
import { OperatorService } from "../../base/contract.js";
import { checkName, invalid } from "../../base/validate.js";
import type { Queries } from "../../engine/db/database.js";
import { statsTenant } from "../../rpc/call.js";
import { type Handler, serve } from "../../rpc/handler.js";
import { paging } from "../../rpc/paging.js";
import { listUsage } from "./days.js";
import { listUserUsage } from "./users.js";

const day = z.iso.date();

const name = z.string().regex(/^[\w.-]*$/);

export function usageHandlers(queries: Queries): Handler[] {
  return serve(
    OperatorService,
    { listUsage: { needs: "read" }, listUserUsage: { needs: "read" } },
    {
      async listUsage(request, call) {
        const tenant = statsTenant(request.tenant, call);
        const { agentId, agentVersionId, firstDay, lastDay } = request;
        checkName("agent_id", agentId);
        checkName("agent_version_id", agentVersionId ?? "");
        checkDays(firstDay, lastDay);
        const page = paging(tenant, request, z.tuple([day, name, name, name]));
        const { items, next } = await listUsage(queries, { ...request, tenant }, page);
        return { days: items, nextPageToken: page.tokenFor(next) };
      },

      async listUserUsage(request, call) {
        const tenant = statsTenant(request.tenant || call.tenant, call);
        const { firstDay } = request;
        checkDays(firstDay, request.lastDay);
        const lastDay = request.lastDay || new Date().toISOString().slice(0, 10);
        const page = paging(tenant, request, z.tuple([z.number(), z.string().regex(/^[^\0]*$/)]));
        const { items, next } = await listUserUsage(queries, { tenant, firstDay, lastDay }, page);
        return { users: items, nextPageToken: page.tokenFor(next) };
      },
    },
  );
}

function checkDays(firstDay: string, lastDay: string): void {
  for (const [field, value] of Object.entries({ first_day: firstDay, last_day: lastDay }))
    if (value && !day.safeParse(value).success) throw invalid(field, "must be a date, such as 2030-01-31");
  if (lastDay && lastDay < firstDay) throw invalid("last_day", "must not be before first_day");
}
