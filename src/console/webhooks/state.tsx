import { type Webhook, WebhookState } from "rota/client";
import { useRead } from "../api/calls.js";
import { polled } from "../api/upkeep.js";
import { Badge } from "../ui/badge.js";
import { count } from "../ui/format.js";

function urgency({ state, givenUpCount }: Webhook): number {
  if (state === WebhookState.DISABLED) return 3;
  if (state === WebhookState.FAILING) return 2;
  return givenUpCount > 0 ? 1 : 0;
}

/** Reads the tenant's webhooks, with those that are failing first. A tenant may have 16, so one page holds them all. */
export const useWebhooks = (enabled = true) =>
  useRead(
    ["webhooks"],
    async (rota, call) =>
      (await rota.operator.listWebhooks({}, call)).webhooks.sort((a, b) => urgency(b) - urgency(a)),
    { ...polled, enabled },
  );

/** Leaves out the query, which may hold the receiver's secret. */
export function nameOf({ url }: Webhook): string {
  const { host, pathname } = new URL(url);
  return host + pathname.replace(/\/$/, "");
}

export function WebhookBadge({ webhook }: { webhook: Webhook }) {
  const { state, lastSuccessTime, lastFailureTime, pendingCount, givenUpCount } = webhook;
  if (state === WebhookState.DISABLED) return <Badge tone="bad">Disabled</Badge>;
  if (state === WebhookState.FAILING) return <Badge tone="bad">Failing</Badge>;
  if (pendingCount > 0)
    return <Badge tone={lastFailureTime ? "warn" : "busy"}>{count(pendingCount)} still to send</Badge>;
  if (givenUpCount > 0) return <Badge tone="warn">{count(givenUpCount)} given up</Badge>;
  return lastSuccessTime ? <Badge tone="good">Working</Badge> : <Badge>Nothing delivered yet</Badge>;
}
