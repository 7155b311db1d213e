import type { Span, SpanKind } from "./sheet.js";
import type { Trace } from "./spans.js";

export type Bar = Span & { endMs: number };

export interface Breakdown {
  /** In the order that they began. */
  bars: Bar[];
  /** Every instant of the turn is in exactly one part, so that the parts add up to `wholeMs`. */
  parts: Record<SpanKind, number>;
  wholeMs: number;
}

/** Where bars overlap, the time goes to the first of these: a tool that runs while a person is asked is tool time. */
const precedence: SpanKind[] = ["model", "tool", "retry", "outage", "queue", "wait", "other"];

/** A shorter stretch with no bar is counted, but gets no row. */
const shortestGapMs = 100;

/** Divides a turn's time, up to `nowMs` if it has not ended. */
export function breakdownOf({ spans, startMs, lastMs, hasEnded }: Trace, nowMs: number): Breakdown {
  const endMs = hasEnded ? lastMs : Math.max(lastMs, nowMs);
  const bars = spans
    .map((span) => ({ ...span, endMs: Math.min(span.endMs ?? endMs, span.untilMs ?? endMs) }))
    // A delay or a wait that took no time is not worth a row, but for the queueing that opens every turn.
    .filter((bar) => bar.endMs >= bar.startMs && bar.startMs >= startMs)
    .filter((bar, index) => bar.endMs > bar.startMs || index === 0 || !["queue", "retry"].includes(bar.kind));
  const edges = bars
    .flatMap(({ kind, ...bar }) => [
      { atMs: bar.startMs, kind, by: 1 },
      { atMs: bar.endMs, kind, by: -1 },
    ])
    .sort((a, b) => a.atMs - b.atMs);

  const parts = noneOfEach();
  const open = noneOfEach();
  let fromMs = startMs;
  for (const { atMs, kind, by } of [...edges, { atMs: endMs, kind: "other", by: 0 } as const]) {
    const owner = precedence.find((each) => open[each] > 0);
    parts[owner ?? "other"] += atMs - fromMs;
    if (!owner && atMs - fromMs >= shortestGapMs)
      bars.push({ key: `gap ${fromMs}`, kind: "other", name: "Between steps", startMs: fromMs, endMs: atMs });
    open[kind] += by;
    fromMs = atMs;
  }
  return { bars: bars.sort((a, b) => a.startMs - b.startMs), parts, wholeMs: endMs - startMs };
}

const noneOfEach = () => ({ queue: 0, model: 0, tool: 0, retry: 0, outage: 0, wait: 0, other: 0 });
