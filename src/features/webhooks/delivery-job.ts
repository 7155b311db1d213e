import { sql } from "kysely";
import { LRUCache } from "lru-cache";
import type { Logger } from "pino";
import type { Probes } from "../../agent/probes.js";
import { WebhookState } from "../../base/contract.js";
import type { Config } from "../../config/schema.js";
import type { Transaction } from "../../engine/db/database.js";
import type { Attempt, JobKind } from "../../engine/jobs/job.js";
import { claimJobs, settleJobs } from "../../engine/jobs/queries.js";
import { type DeliveryArgs, deliveryKind } from "./deliveries.js";
import { webhookLimits } from "./limits.js";
import type { DeliveryFailure, DeliveryJob, Destination, WebhookSender } from "./sender.js";

/** More than a node can have attempts in flight, so that busy webhooks cannot hide the rest. */
const webhooksPerRound = 2000;
const longestGraceMs = 2000;

type DeliveryAttempt = Attempt<DeliveryJob, DeliveryFailure>;

/** Returns the job kind that posts one event to one webhook. `wake` makes the queue poll a webhook's lane. */
export function deliveryJobKind(
  { webhooks: { concurrency, timeout }, scheduler }: Pick<Config, "webhooks" | "scheduler">,
  sender: WebhookSender,
  wake: (webhookId: string) => void,
  probes: Probes,
  log: Logger,
): JobKind<DeliveryJob, DeliveryFailure> {
  /** The webhooks that have lately had a warning. A receiver that is down would otherwise cause one for each event. */
  const warned = new LRUCache<string, true>({ max: 1000, ttl: 600_000 });
  const kind = { name: deliveryKind, concurrency, holdMs: timeout + scheduler.lease };
  return {
    ...kind,
    graceMs: Math.min(scheduler.grace, longestGraceMs),
    async run(job, signal) {
      const failure = await sender.send(job, signal);
      if (!failure) probes.emit("webhookDeliveries", { outcome: "delivered", count: 1 });
      return failure;
    },
    async claim(transaction, running, lanes) {
      const due = await destinations(transaction, lanes);
      return { jobs: await claimFairly(transaction, kind, due, running), waiting: due.map(({ id }) => id) };
    },
    settle,
    report({ job: { id: deliveryId, tenant, lane: webhookId, args, failures }, failure }) {
      const about = {
        tenant,
        webhookId,
        deliveryId,
        type: args.eventType,
        attempts: failures + 1,
        error: failure?.error,
      };
      const outcome = failure?.retryMs === undefined ? "given_up" : "retrying";
      probes.emit("webhookDeliveries", { outcome, count: 1 });
      if (failure?.disables) log.warn(about, "A webhook is disabled, and its deliveries are given up");
      else if (outcome === "given_up") log.warn(about, "A webhook delivery is given up");
      else
        log[warned.has(webhookId) ? "debug" : "warn"](
          about,
          "A webhook delivery failed, and will be tried again",
        );
      if (!warned.has(webhookId)) warned.set(webhookId, true);
      if (failure?.holdMs) setTimeout(wake, failure.holdMs, webhookId).unref();
    },
  };
}

/** Returns the webhooks, among `ids` if given, that have a delivery due. The cost does not grow with backlogs. */
async function destinations(
  { queries, nowMs }: Transaction,
  ids: readonly string[] | undefined,
): Promise<Destination[]> {
  if (ids?.length === 0) return [];
  const firstDue = sql<number>`(select min(due_time) from jobs where lane = webhooks.id)`;
  const query = queries
    .selectFrom("webhooks")
    .select(["id", "tenant", "url", "sealed", "old_sealed", "state"])
    .where("hold_time", "<=", nowMs)
    .where(firstDue, "<=", nowMs)
    .orderBy(firstDue)
    .limit(webhooksPerRound);
  const rows = await (ids ? query.where("id", "in", ids) : query).execute();
  return rows.map((row) => ({ ...row, readMs: nowMs }));
}

/**
 * Shares the node's free concurrency among the webhooks that have work due. A failing webhook gets one attempt at a
 * time, and failing webhooks together get at most half, so they cannot crowd out healthy ones.
 */
async function claimFairly(
  transaction: Transaction,
  kind: Pick<JobKind, "name" | "concurrency" | "holdMs">,
  due: readonly Destination[],
  running: readonly DeliveryJob[],
): Promise<DeliveryJob[]> {
  const { concurrency } = kind;
  const half = Math.ceil(concurrency / 2);
  const taken = [...running];
  const count = (test: (webhook: Destination) => boolean) =>
    taken.filter(({ webhook }) => test(webhook)).length;
  const loads = new Map(due.map(({ id }) => [id, count((other) => other.id === id)]));
  const loadOf = ({ id }: Destination) => loads.get(id) ?? 0;
  const evenShare = Math.ceil((concurrency - running.length) / due.length);
  for (const webhook of due.toSorted((a, b) => loadOf(a) - loadOf(b))) {
    const share = Math.min(
      evenShare,
      concurrency - taken.length,
      (isFailing(webhook) ? 1 : Math.min(webhookLimits.attemptsInFlight, half)) - loadOf(webhook),
      isFailing(webhook) ? half - count(isFailing) : concurrency,
    );
    const jobs = share > 0 ? await claimJobs<DeliveryArgs>(transaction, kind, share, webhook.id) : [];
    taken.push(...jobs.map((job) => ({ ...job, webhook })));
  }
  return taken.slice(running.length);
}

function isFailing({ state }: Destination): boolean {
  return state !== WebhookState.ACTIVE;
}

/** Records attempts. It locks webhooks in id order, and each before its jobs, so that nodes cannot deadlock. */
async function settle(
  transaction: Transaction,
  attempts: readonly DeliveryAttempt[],
): Promise<DeliveryAttempt[]> {
  const { queries, nowMs } = transaction;
  const recorded: DeliveryAttempt[] = [];
  for (const id of [...new Set(attempts.map(({ job }) => job.lane))].sort()) {
    const own = await postponeMisdirected(
      transaction,
      id,
      attempts.filter(({ job }) => job.lane === id),
    );
    const webhook = queries.updateTable("webhooks").where("id", "=", id);
    for (const { error, holdMs, isPostponed } of own.flatMap(({ failure }) => failure ?? [])) {
      if (isPostponed) continue;
      const hold = holdMs === undefined ? {} : { hold_time: nowMs + holdMs };
      await webhook
        .set({ state: unlessDisabled(WebhookState.FAILING), failure_time: nowMs, last_error: error, ...hold })
        .execute();
    }
    if (own.some(({ failure }) => !failure))
      await webhook.set({ state: unlessDisabled(WebhookState.ACTIVE), success_time: nowMs }).execute();
    const failed = await settleJobs(transaction, own);
    if (failed.some(({ failure }) => failure?.disables)) await disable(transaction, id);
    recorded.push(...failed);
  }
  return recorded;
}

/** A failure at a URL that the webhook has since left says nothing of its new one, so that delivery is due again now. */
async function postponeMisdirected(
  { queries }: Transaction,
  id: string,
  attempts: readonly DeliveryAttempt[],
): Promise<readonly DeliveryAttempt[]> {
  if (!attempts.some(({ failure }) => failure)) return attempts;
  // This no-op update locks the row against a change of URL, but not against the commits that add deliveries.
  const locking = queries.updateTable("webhooks").set({ dropped: sql`dropped` }).where("id", "=", id);
  const webhook = await locking.returning("url").executeTakeFirst();
  return attempts.map(({ job, failure }) =>
    failure && job.webhook.url !== webhook?.url
      ? { job, failure: { error: failure.error, retryMs: 0, isPostponed: true } }
      : { job, failure },
  );
}

async function disable({ queries, nowMs }: Transaction, id: string): Promise<void> {
  // This lock waits for the batches that are adding deliveries for the webhook.
  await queries.selectFrom("webhooks").select("id").where("id", "=", id).forUpdate().execute();
  await queries.updateTable("webhooks").set({ state: WebhookState.DISABLED }).where("id", "=", id).execute();
  await queries
    .updateTable("jobs")
    .set({ due_time: null, give_up_time: nowMs, claim: null })
    .where("lane", "=", id)
    .where("due_time", "is not", null)
    .execute();
}

function unlessDisabled(state: WebhookState) {
  return sql<number>`case when state = ${sql.lit(WebhookState.DISABLED)} then state else ${sql.lit(state)} end`;
}
