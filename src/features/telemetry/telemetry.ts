import type { Logger } from "pino";
import type { Probes } from "../../agent/probes.js";
import type { Event } from "../../base/contract.js";
import { within } from "../../base/waiting.js";
import type { Config } from "../../config/schema.js";
import type { Queries } from "../../engine/db/database.js";
import type { Committer } from "../../engine/log/committer.js";
import type { SessionChange } from "../../engine/log/submission.js";
import type { Slots } from "../../engine/scheduler/slots.js";
import type { ActiveTurn } from "../../engine/session/state/head.js";
import { Metrics } from "./metrics.js";
import { isMilestone, type Milestone, readTurn, turnWithin } from "./milestones.js";
import { traceSettings } from "./trace-settings.js";
import type { Tracer } from "./tracer.js";

/** How long a node that is stopping waits for its collector. */
const flushMs = 3000;

/** Feeds this node's commits and reports to the metrics, and to the tracer if there is one. */
export class Telemetry {
  readonly #metrics: Metrics;
  /** A promise, so that what happens while OpenTelemetry loads is traced all the same. */
  readonly #tracer: Promise<Tracer> | undefined;
  readonly #reads = new Set<Promise<void>>();
  #loadedTracer: Tracer | undefined;

  constructor(
    config: Config,
    private readonly queries: Queries,
    committer: Committer,
    private readonly slots: Slots,
    probes: Probes,
    private readonly log: Logger,
  ) {
    this.#metrics = new Metrics(config, queries);
    probes.on("rpc", (report) => this.#metrics.rpc(report));
    probes.on("modelCall", (report) => this.#metrics.modelCall(report));
    probes.on("toolCall", (report) => this.#metrics.toolCall(report));
    probes.on("webhookDeliveries", (report) => this.#metrics.webhookDeliveries(report));
    probes.on("inputRefused", (report) => this.#metrics.inputRefused(report));
    committer.onCommit(({ changes }) => {
      for (const change of changes) {
        for (const { event } of change.events) if (isMilestone(event)) this.#committed(change, event);
      }
    });

    const settings = traceSettings(process.env, log);
    if (!settings) return;
    this.#tracer = import("./tracer.js").then(({ openTracer }) => openTracer(settings, log));
    probes.on("modelCall", (report) => this.#trace((tracer) => tracer.modelCall(report)));
    probes.on("toolCall", (report) => this.#trace((tracer) => tracer.toolCall(report)));
    this.#trace((tracer) => {
      this.#loadedTracer = tracer;
      log.info(settings, "Tracing is on");
    });
  }

  configure(config: Config): void {
    this.#metrics.configure(config);
  }

  /** Returns the trace context for a tool: that of the call's span or, with tracing off, the caller's own. */
  traceparentOf(turn: ActiveTurn, callId: string): string | undefined {
    return this.#loadedTracer ? this.#loadedTracer.traceparentOf(turn, callId) : turn.traceparent;
  }

  /** Resolves once the tracer, if there is one, has loaded. */
  async ready(): Promise<void> {
    await this.#tracer;
  }

  metrics(): Promise<{ contentType: string; text: string }> {
    return this.#metrics.scrape(this.slots.leases.size);
  }

  async close(): Promise<void> {
    if (!this.#tracer) return;
    const flushed = Promise.all(this.#reads).then(async () => (await this.#tracer)?.close());
    // The exporter has logged its own failure.
    await within(
      flushMs,
      flushed.catch(() => {}),
    );
  }

  #committed(change: SessionChange, event: Event): void {
    const turn = turnWithin(change, event);
    if (turn) return this.#reached({ event, turn, change });
    const read = readTurn(this.queries, change, event)
      .then((stored) => this.#reached({ event, turn: stored, change }))
      .catch((err: unknown) => this.log.debug({ err }, "A turn could not be read for telemetry"))
      .finally(() => this.#reads.delete(read));
    this.#reads.add(read);
  }

  #reached(milestone: Milestone): void {
    this.#metrics.milestone(milestone);
    this.#trace((tracer) => tracer.milestone(milestone));
  }

  #trace(record: (tracer: Tracer) => void): void {
    this.#tracer?.then(record).catch((err: unknown) => this.log.error({ err }, "Tracing failed"));
  }
}
