import { durationFromMs } from "@bufbuild/protobuf/wkt";
import { type HealthCheck, HealthStatus } from "../contract.js";
import type { ModelCallReport } from "../telemetry/probes.js";
import { clip } from "../text.js";
import { counted, degraded, failing, ok, span } from "./checks.js";

const callsKept = 200;
const errorBytes = 512;
const failingAfter = 3;
const degradedShare = 0.2;

interface Call {
  readonly endMs: number;
  readonly elapsedMs: number;
  readonly error?: string;
}

/** A model's latest calls on this node. It is judged by those that turns make, since a probe would cost money. */
export class ModelHistory {
  readonly #calls: Call[] = [];

  constructor(
    private readonly name: string,
    private readonly windowMs: number,
  ) {}

  /** Whether the call changed the model's status. */
  add({ startMs, endMs, reply, error }: ModelCallReport): boolean {
    if (!reply && error === undefined) return false;
    const before = statusOf(this.#recent(endMs));
    this.#calls.push({ endMs, elapsedMs: endMs - startMs, error: error && clip(error, errorBytes) });
    if (this.#calls.length > callsKept) this.#calls.shift();
    return statusOf(this.#calls) !== before;
  }

  check(nowMs: number): HealthCheck {
    const key = `models.${this.name}`;
    const calls = this.#recent(nowMs);
    const errors = calls.flatMap(({ error }) => error ?? []);
    const times = calls.flatMap(({ elapsedMs, error }) => (error === undefined ? elapsedMs : []));
    times.sort((a, b) => a - b);
    const [median, p95] = [0.5, 0.95].map((share) => times[Math.ceil(share * times.length) - 1]);
    const modelCalls = {
      calls: calls.length,
      errors: errors.length,
      medianLatency: median === undefined ? undefined : durationFromMs(median),
      p95Latency: p95 === undefined ? undefined : durationFromMs(p95),
    };
    if (calls.length === 0) return ok(key, `No call in the last ${span(this.windowMs)}.`, { modelCalls });

    const speed = median === undefined ? "" : `; median ${span(median)}, p95 ${span(p95 ?? median)}`;
    const found = `${counted(calls.length, "recent call")}, ${errors.length} failed${speed}.`;
    const status = statusOf(calls);
    if (status === HealthStatus.OK) return ok(key, found, { modelCalls });
    const remedy = `Check the provider and ${key} with \`rota doctor\`, or give its agents fallbacks.`;
    const message = `${found} ${remedy} The last error: ${errors.at(-1)}`;
    return (status === HealthStatus.FAILING ? failing : degraded)(key, message, { modelCalls });
  }

  #recent(nowMs: number): readonly Call[] {
    while ((this.#calls[0]?.endMs ?? nowMs) < nowMs - this.windowMs) this.#calls.shift();
    return this.#calls;
  }
}

/** One error alone is what retries are for. */
function statusOf(calls: readonly Call[]): HealthStatus {
  const answered = calls.findLastIndex(({ error }) => error === undefined);
  if (calls.length - 1 - answered >= failingAfter) return HealthStatus.FAILING;
  const errors = calls.reduce((total, { error }) => total + Number(error !== undefined), 0);
  return errors > 1 && errors >= degradedShare * calls.length ? HealthStatus.DEGRADED : HealthStatus.OK;
}
