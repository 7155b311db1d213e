import { durationFromMs } from "@bufbuild/protobuf/wkt";
import type { ModelGate } from "../../agent/loop/steps/model-gates.js";
import type { ModelCallReport } from "../../agent/probes.js";
import { type HealthCheck, HealthStatus, ModelWaitReason } from "../../base/contract.js";
import { counted, degraded, failing, formatMs, ok } from "../../base/health/checks.js";
import { clip } from "../../base/text.js";
import type { Config } from "../../config/schema.js";
import { awaitedModels } from "../../engine/session/state/holds.js";

const callsKept = 200;
const errorBytes = 512;
const failingAfter = 3;
const degradedShare = 0.2;

interface Call {
  readonly endMs: number;
  readonly elapsedMs: number;
  readonly error?: string;
}

/** Judges a model's health by this node's latest calls to it, since a probe would cost money. */
export class ModelHistory {
  readonly #calls: Call[] = [];

  constructor(
    private readonly gate: ModelGate,
    private readonly config: Config["health"],
  ) {}

  /** Records a call. Returns true if it changed the model's status. */
  add({ startMs, endMs, reply, error, blamesConversation }: ModelCallReport): boolean {
    if ((!reply && error === undefined) || blamesConversation) return false;
    const before = statusOf(this.#recent(endMs));
    this.#calls.push({ endMs, elapsedMs: endMs - startMs, error: error && clip(error, errorBytes) });
    if (this.#calls.length > callsKept) this.#calls.shift();
    return statusOf(this.#calls) !== before;
  }

  /** `held` counts the cluster's turns under each hold. */
  check(nowMs: number, held: ReadonlyMap<string, number>): HealthCheck {
    const key = `models.${this.gate.account}`;
    const calls = this.#recent(nowMs);
    const errors = calls.flatMap(({ error }) => error ?? []);
    const times = calls.flatMap(({ elapsedMs, error }) => (error === undefined ? elapsedMs : []));
    times.sort((a, b) => a - b);
    const [median, p95] = [0.5, 0.95].map((share) => times[Math.ceil(share * times.length) - 1]);
    const silences = this.#silences();
    const silentMs = Math.round(Math.max(0, ...silences));
    const modelCalls = {
      calls: calls.length,
      errors: errors.length,
      medianLatency: median === undefined ? undefined : durationFromMs(median),
      p95Latency: p95 === undefined ? undefined : durationFromMs(p95),
      inFlight: silences.length,
      longestSilence: silences.length > 0 ? durationFromMs(silentMs) : undefined,
      circuitOpen: this.gate.breaker?.isOpen ?? false,
      outageTurns: this.#waiting(held, ModelWaitReason.OUTAGE),
      concurrencyTurns: this.#waiting(held, ModelWaitReason.CONCURRENCY),
    };

    const hanging = silences.filter((each) => each > this.config.modelSilence).length;
    const speed = median === undefined ? "" : `; median ${formatMs(median)}, p95 ${formatMs(p95 ?? median)}`;
    const found = [
      calls.length > 0
        ? `${counted(calls.length, "recent call")}, ${errors.length} failed${speed}.`
        : `No call has ended in the last ${formatMs(this.config.modelWindow)}.`,
      hanging > 0
        ? `${counted(hanging, "call")} in flight with no text, the longest for ${formatMs(silentMs)}.`
        : silences.length > 0 &&
          `${counted(silences.length, "call")} in flight, the quietest without text for ${formatMs(silentMs)}.`,
      modelCalls.circuitOpen && "Its circuit breaker is open.",
      modelCalls.outageTurns > 0 && `${counted(modelCalls.outageTurns, "turn")} waiting for it to come back.`,
      modelCalls.concurrencyTurns > 0 &&
        `${counted(modelCalls.concurrencyTurns, "turn")} waiting for its concurrency.`,
    ]
      .filter(Boolean)
      .join(" ");
    const status = modelCalls.circuitOpen ? HealthStatus.FAILING : statusOf(calls);
    if (status === HealthStatus.OK && hanging === 0 && modelCalls.outageTurns === 0)
      return ok(key, found, { modelCalls });
    const remedy = `Check the provider and ${key} with \`rota doctor\`.`;
    const message = `${found} ${remedy}${errors.length > 0 ? ` The last error: ${errors.at(-1)}` : ""}`;
    return (status === HealthStatus.FAILING ? failing : degraded)(key, message, { modelCalls });
  }

  /** Returns, for each call in flight, how long it has gone without text. */
  #silences(): number[] {
    const nowMs = performance.now();
    return [...this.gate.permits].flatMap(({ activeAtMs }) =>
      activeAtMs === undefined ? [] : nowMs - activeAtMs,
    );
  }

  #waiting(held: ReadonlyMap<string, number>, wanted: ModelWaitReason): number {
    return [...held].reduce((sum, [key, turns]) => {
      const { reason, models } = awaitedModels(key);
      return reason === wanted && models.includes(this.gate.account) ? sum + turns : sum;
    }, 0);
  }

  #recent(nowMs: number): readonly Call[] {
    while ((this.#calls[0]?.endMs ?? nowMs) < nowMs - this.config.modelWindow) this.#calls.shift();
    return this.#calls;
  }
}

/** A single error does not degrade a model, since a retry covers it. */
function statusOf(calls: readonly Call[]): HealthStatus {
  const answered = calls.findLastIndex(({ error }) => error === undefined);
  if (calls.length - 1 - answered >= failingAfter) return HealthStatus.FAILING;
  const errors = calls.reduce((total, { error }) => total + Number(error !== undefined), 0);
  return errors > 1 && errors >= degradedShare * calls.length ? HealthStatus.DEGRADED : HealthStatus.OK;
}
