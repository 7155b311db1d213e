import {
  type Event,
  FailureReason,
  type ModelWait,
  ModelWaitReason,
  type TurnRequeued,
  WaitReason,
} from "rota/client";
import { msOf } from "../ui/format.js";
import { CallSpans } from "./call-spans.js";
import { ModelSpans } from "./model-spans.js";
import { Sheet, type Span } from "./sheet.js";

/** The spans of a turn, and the time that they are in. A booked turn's time begins when it is due. */
export interface Trace {
  spans: Span[];
  startMs: number;
  /** The time of the latest event. */
  lastMs: number;
  hasEnded: boolean;
}

/** A first wait for a model is only a retry's delay, unless it outlasts that delay by this much. */
const delaySlackMs = 2000;

/** The waits that no call or approval has a bar for. */
const holds: Partial<Record<WaitReason, string>> = {
  [WaitReason.PAUSED]: "Paused",
  [WaitReason.RESTORED]: "Held since a restore",
};

/** Events that others add to a turn's log, which do not show that its node is alive. */
const fromOutside = new Set<Event["payload"]["case"]>([
  "turnSteered",
  "turnPaused",
  "turnUnpaused",
  "turnCancelling",
  "approvalResolved",
  "childSpent",
  "toolClaimed",
]);

export function traceOf(events: readonly Event[]): Trace {
  const builder = new TraceBuilder(msOf(events[0]?.createTime));
  for (const event of events) builder.add(event);
  return builder.trace();
}

/** Follows a turn in and out of its slot. What it does in one is drawn by `ModelSpans` and `CallSpans`. */
class TraceBuilder {
  readonly #sheet = new Sheet();
  readonly #models = new ModelSpans(this.#sheet);
  readonly #calls = new CallSpans(this.#sheet);
  #isInSlot = false;
  #isDirectCall = false;
  #hasEnded = false;
  #dueMs = 0;
  #aliveMs = 0;
  /** The latest outage. All its holds share `sinceMs`, and `delay` is the retry's delay while it has had only one. */
  #outage: { span: Span; sinceMs: number; delay?: Span } | undefined;

  constructor(private startMs: number) {}

  add(event: Event): void {
    const { payload, createTime } = event;
    // The clock may have been set back between two events.
    this.#sheet.atMs = Math.max(this.#sheet.atMs, msOf(createTime));
    if (this.#hasLostNode(payload)) this.#loseNode();
    this.#models.add(event);
    this.#calls.add(payload);
    this.#addTurn(payload);
    this.#models.setFree(this.#isInSlot && this.#calls.isIdle && !this.#isDirectCall);
    if (!fromOutside.has(payload.case)) this.#aliveMs = this.#sheet.atMs;
  }

  trace(): Trace {
    const inFlight = this.#models.inFlight();
    const spans = inFlight ? [...this.#sheet.spans, inFlight] : this.#sheet.spans;
    return { spans, startMs: this.startMs, lastMs: this.#sheet.atMs, hasEnded: this.#hasEnded };
  }

  #addTurn({ case: type, value }: Event["payload"]): void {
    const sheet = this.#sheet;
    switch (type) {
      case "turnQueued":
        this.#isDirectCall = value.settings?.toolCall !== undefined;
        this.#dueMs = msOf(value.dueTime);
        return void (value.dueTime
          ? sheet.begin("idle", "wait", "Scheduled")
          : sheet.begin("idle", "queue", "Queued"));
      case "turnDue":
        this.startMs = Math.max(this.startMs, Math.min(this.#dueMs, sheet.atMs));
        sheet.end("idle", { endMs: this.startMs });
        return void sheet.begin("idle", "queue", "Queued", { startMs: this.startMs });
      case "turnRequeued":
        this.#isInSlot = false;
        return this.#requeue(value);
      case "turnStarted":
      case "turnResumed":
        this.#isInSlot = true;
        return this.#endIdle();
      case "turnWaiting": {
        this.#isInSlot = false;
        this.#endIdle();
        this.#outage = undefined;
        const name = holds[value.reason];
        return void (name && sheet.begin("idle", "wait", name));
      }
      case "turnCompleted":
      case "turnFailed":
      case "turnCancelled":
        this.#isInSlot = false;
        this.#hasEnded = true;
        this.#endIdle();
        return sheet.endAll();
    }
  }

  #requeue({ modelWait, serverWait }: TurnRequeued): void {
    const sheet = this.#sheet;
    if (modelWait?.reason === ModelWaitReason.OUTAGE) return this.#waitOut(modelWait);
    if (serverWait)
      return void sheet.begin("idle", "outage", `Waiting for ${serverWait.server}`, {
        reason: serverWait.error,
      });
    const name = modelWait ? `Waiting for ${modelWait.models.join(" or ")}, which is busy` : "Queued";
    const startMs = Math.max(sheet.atMs, sheet.open("delay")?.untilMs ?? 0);
    sheet.begin("idle", "queue", name, { startMs });
  }

  /** Draws all the holds of one outage as one bar, with the attempts between them folded into it. */
  #waitOut({ models, error, startTime }: ModelWait): void {
    const sheet = this.#sheet;
    const name = `Waiting out an outage of ${models.join(" and ")}`;
    const delay = sheet.end("delay");
    const sinceMs = msOf(startTime);
    if (this.#outage?.sinceMs !== sinceMs) {
      const span = sheet.begin("idle", "outage", name, { reason: error });
      this.#outage = { span, sinceMs, delay };
      return;
    }
    const { span } = this.#outage;
    for (const each of sheet.spans.slice(Number(span.key) + 1))
      if (each.kind === "model" && each.mark === "failed") each.outageKey = span.key;
    this.#outage.delay = undefined;
    sheet.reopen("idle", Object.assign(span, { kind: "outage", name, reason: error, detail: undefined }));
  }

  #endIdle(): void {
    this.#sheet.end("delay");
    const span = this.#sheet.end("idle");
    const delay = span === this.#outage?.span ? this.#outage?.delay : undefined;
    if (span && delay?.untilMs && this.#sheet.atMs <= delay.untilMs + delaySlackMs)
      Object.assign(span, { kind: "retry", name: delay.name, detail: delay.detail, reason: undefined });
  }

  #hasLostNode({ case: type, value }: Event["payload"]): boolean {
    if (type === "turnResumed") return value.recovered;
    return type === "turnFailed" && value.failure?.reason === FailureReason.TOO_MANY_ATTEMPTS;
  }

  /** The log does not say when a node stopped, so its calls are drawn up to its last event. */
  #loseNode(): void {
    const startMs = this.#aliveMs;
    this.#models.lose(startMs);
    this.#calls.lose(startMs);
    this.#sheet.add("outage", "Waiting for a server to take over", {
      startMs,
      detail: "From the last event before its server stopped",
    });
  }
}
