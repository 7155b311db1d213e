/** What is wrong in one tenant's own affairs, which the service's health checks do not cover. */
import { type Agent, type Schedule, type Tenant, type Webhook, WebhookState } from "rota/client";
import { Link } from "wouter";
import { useAllAgents } from "../agents/queries.js";
import { readPages, useRead } from "../api/calls.js";
import { canManage, useConnection } from "../api/connection.js";
import { nameOf as scheduleName } from "../schedules/controls.js";
import { Badge } from "../ui/badge.js";
import { count, dotted, plural } from "../ui/format.js";
import { messageOf } from "../ui/states.js";
import { slowlyPolled } from "../usage/breakdowns.js";
import { amount, capLevel } from "../usage/figures.js";
import { today } from "../usage/range.js";
import { useWebhooks, nameOf as webhookName } from "../webhooks/state.js";

interface Problem {
  name: string;
  href: string;
  detail: string;
  state: string;
  tone: "bad" | "warn";
}

const mostOfAKind = 5;

export function Attention() {
  const { caller } = useConnection();
  const tenant = useRead(["tenant"], (rota, call) => rota.operator.getTenant({}, call), slowlyPolled);
  const dailyCap = tenant.data?.tenant?.userDailyCostLimit ?? 0;
  const users = useRead(
    ["top users today"],
    (rota, call) => rota.operator.listUserUsage({ firstDay: today(), pageSize: mostOfAKind + 2 }, call),
    { ...slowlyPolled, enabled: dailyCap > 0 },
  );
  const schedules = useRead(
    ["self-paused schedules"],
    (rota, call) =>
      readPages(
        (pageToken) => rota.schedules.listSchedules({ pageSize: 1000, pageToken }, call),
        (page) => page.schedules.filter(({ pauseMessage }) => pauseMessage),
        (paused) => paused.length > mostOfAKind,
      ),
    slowlyPolled,
  );
  const agents = useAllAgents();
  const webhooks = useWebhooks(canManage(caller));
  const ofUsers = users.data?.users.flatMap(({ userId, lastDayCost }) =>
    userId ? ofCap(`Daily cap of ${userId}`, byUser(), lastDayCost, dailyCap) : [],
  );
  const problems = [
    ...listed("Monthly cap", "/usage", tenant.error, ofMonth(tenant.data?.tenant)),
    ...listed("Agents", "/agents", agents.error, agents.data?.flatMap(ofAgent)),
    ...listed("Webhooks", "/webhooks", webhooks.error, webhooks.data?.flatMap(ofWebhook)),
    ...listed("Schedules", "/schedules", schedules.error, schedules.data?.items.map(ofSchedule)),
    ...listed("Daily caps", byUser(), users.error, ofUsers),
  ].sort((a, b) => Number(b.tone === "bad") - Number(a.tone === "bad"));
  if (problems.length === 0) return null;
  const title = `Needs attention, in ${caller.tenant}`;
  return (
    <>
      <h2 className="eyebrow">{title}</h2>
      <ul className="card rows problems" aria-label={title}>
        {problems.map(({ name, href, detail, state, tone }) => (
          <li key={`${href} ${name}`}>
            <Link href={href} className="link clip" title={name}>
              {name}
            </Link>
            <span className="muted">{detail}</span>
            <Badge tone={tone}>{state}</Badge>
          </li>
        ))}
      </ul>
    </>
  );
}

const byUser = () => `/usage?from=${today()}&to=${today()}&by=user`;

/** Returns the first problems of one kind. A list that is cut, or that could not be read, says so in a row. */
function listed(name: string, href: string, error: unknown, problems: Problem[] = []): Problem[] {
  if (error) return [{ name, href, detail: messageOf(error), state: "Could not be read", tone: "warn" }];
  if (problems.length <= mostOfAKind) return problems;
  const detail = `Only ${count(mostOfAKind)} of them are shown here.`;
  return [...problems.slice(0, mostOfAKind), { name, href, detail, state: "And more", tone: "warn" }];
}

const ofMonth = (tenant?: Tenant) =>
  tenant && ofCap("Monthly cap", "/usage", tenant.month?.cost ?? 0, tenant.monthlyCostLimit);

function ofCap(name: string, href: string, spent: number, cap: number): Problem[] {
  const level = capLevel(spent, cap);
  const detail = `${amount(spent)} of ${amount(cap)} is spent.`;
  if (level === "reached")
    return [{ name, href, detail: `${detail} New turns are refused.`, state: "Reached", tone: "bad" }];
  return level === "near" ? [{ name, href, detail, state: "Nearly reached", tone: "warn" }] : [];
}

/** An agent with nothing published is inactive too, but by choice. */
function ofAgent({ id, inactiveReason: detail, versionId }: Agent): Problem[] {
  if (!detail || !versionId) return [];
  return [{ name: `Agent ${id}`, href: `/agents/${id}`, detail, state: "Cannot run", tone: "bad" }];
}

function ofWebhook(webhook: Webhook): Problem[] {
  const { id, state, lastError, pendingCount, givenUpCount } = webhook;
  const isActive = state === WebhookState.ACTIVE;
  if (isActive && givenUpCount === 0) return [];
  const undelivered = plural(pendingCount + givenUpCount, "undelivered event");
  return [
    {
      name: `Webhook ${webhookName(webhook)}`,
      href: `/webhooks/${id}`,
      detail: dotted(undelivered, lastError),
      state: isActive ? "Some given up" : state === WebhookState.DISABLED ? "Disabled" : "Failing",
      tone: isActive ? "warn" : "bad",
    },
  ];
}

const ofSchedule = (schedule: Schedule): Problem => ({
  name: `Schedule ${scheduleName(schedule)}`,
  href: `/schedules/${schedule.id}`,
  detail: schedule.pauseMessage,
  state: "Paused itself",
  tone: "bad",
});
