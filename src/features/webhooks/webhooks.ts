import type { Logger } from "pino";
import type { Probes } from "../../agent/probes.js";
import type { AddressGuard } from "../../base/net/address-guard.js";
import type { Sealer } from "../../base/seal.js";
import { pause } from "../../base/waiting.js";
import type { Config } from "../../config/schema.js";
import { cachesExpired } from "../../engine/db/brief-cache.js";
import type { Database, Transaction } from "../../engine/db/database.js";
import type { JobKind } from "../../engine/jobs/job.js";
import type { JobQueue } from "../../engine/jobs/queue.js";
import type { Committer } from "../../engine/log/committer.js";
import type { LogHook } from "../../engine/log/hooks.js";
import { deliveryKind, expireGivenUp, hasDeliveries, trimBacklog, webhooksOver } from "./deliveries.js";
import { deliveryJobKind } from "./delivery-job.js";
import { noticeDeliveries, WebhookOutbox } from "./outbox.js";
import type { Notice } from "./payload.js";
import { WebhookSender } from "./sender.js";

const longestTrimMs = 10_000;

/** Turns each commit's events into deliveries, provides the job that sends them, and trims their backlogs. */
export class Webhooks {
  readonly #outbox = new WebhookOutbox();
  /** Undefined on a node that has no key to decrypt secrets with. The other nodes do the sending. */
  readonly #sender: WebhookSender | undefined;
  readonly #stop = new AbortController();
  #trimming: Promise<void> | undefined;

  readonly logHook: LogHook = {
    afterWrite: async (transaction, changes) =>
      this.jobs.add(transaction, await this.#outbox.deliveriesFor(transaction, changes)),
  };

  constructor(
    private readonly config: Pick<Config, "webhooks" | "scheduler" | "retention">,
    private readonly database: Database,
    private readonly jobs: JobQueue,
    sealer: Sealer | undefined,
    guard: AddressGuard,
    private readonly probes: Probes,
    private readonly log: Logger,
  ) {
    this.#sender = sealer && new WebhookSender(config.webhooks, sealer, guard);
  }

  get jobKinds(): JobKind[] {
    const { config, probes, log } = this;
    return this.#sender ? [deliveryJobKind(config, this.#sender, (id) => this.wake(id), probes, log)] : [];
  }

  start(): void {
    this.#trimming = this.#keepTrimming();
  }

  /** Stores the deliveries of notices. Call `wake` after the commit. */
  async notify(transaction: Transaction, notices: readonly Notice[]): Promise<void> {
    await this.jobs.add(transaction, await noticeDeliveries(transaction, notices));
  }

  wake(webhookId?: string): void {
    this.jobs.wake(deliveryKind, webhookId);
  }

  /** Resolves once every node's commits take account of the webhooks made or changed so far. */
  async announce(committer: Committer): Promise<void> {
    this.#outbox.refresh();
    if (!this.database.broadcast) return committer.flushed();
    await cachesExpired();
    // Wait again for any batch that just missed the new webhook and has yet to commit.
    await cachesExpired();
  }

  /** Call this after the job queue has closed. */
  async close(): Promise<void> {
    this.#stop.abort();
    await Promise.all([this.#trimming, this.#sender?.close()]);
  }

  /** Trims backlogs in the background, so that no commit has to count one. */
  async #keepTrimming(): Promise<void> {
    const { signal } = this.#stop;
    while (!signal.aborted) {
      await this.#trim().catch((err: unknown) =>
        this.log.debug({ err }, "Webhooks' backlogs could not be trimmed"),
      );
      await pause(Math.min(longestTrimMs, this.config.retention.interval), signal);
    }
  }

  async #trim(): Promise<void> {
    const { database, log } = this;
    const { backlog, keepGivenUp } = this.config.webhooks;
    if (!(await hasDeliveries(database.queries))) return;
    await database.transaction((transaction) => expireGivenUp(transaction, keepGivenUp));
    for (const { id: webhookId } of await webhooksOver(database.queries, backlog)) {
      const dropped = await database.transaction((transaction) =>
        trimBacklog(transaction, webhookId, backlog),
      );
      this.probes.emit("webhookDeliveries", { outcome: "dropped", count: dropped });
      if (dropped > 0)
        log.warn({ webhookId, dropped }, "A webhook's backlog is full, and deliveries were dropped");
    }
  }
}
