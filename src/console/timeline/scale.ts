import type { Bar } from "./breakdown.js";

/** How much of the turn's working time one idle stretch may take up. */
const idleShare = 0.25;

/** Returns the total time covered by the spans, counting overlaps once. */
function coveredMs(spans: readonly Bar[]): number {
  let totalMs = 0;
  let reachMs = 0;
  for (const { startMs, endMs } of spans.toSorted((a, b) => a.startMs - b.startMs)) {
    totalMs += Math.max(0, endMs - Math.max(startMs, reachMs));
    reachMs = Math.max(reachMs, endMs);
  }
  return totalMs;
}

/** Maps times to positions from 0 to 1. Long waits are drawn short, or an hour's wait would dwarf everything else. */
export function scaleOf(spans: readonly Bar[]) {
  const times = [...new Set(spans.flatMap(({ startMs, endMs }) => [startMs, endMs]))].sort((a, b) => a - b);
  const work = spans.filter(({ kind }) => kind !== "wait" && kind !== "outage");
  const longestIdleMs = Math.max(coveredMs(work) * idleShare, 50);
  const positions = new Map<number, number>();
  const cuts: { fromMs: number; toMs: number }[] = [];
  let drawnMs = 0;
  for (const [index, toMs] of times.entries()) {
    const fromMs = times[index - 1] ?? toMs;
    const isCut =
      toMs - fromMs > 2 * longestIdleMs &&
      !work.some(({ startMs, endMs }) => startMs < toMs && endMs > fromMs);
    if (isCut) cuts.push({ fromMs, toMs });
    drawnMs += isCut ? longestIdleMs : toMs - fromMs;
    positions.set(toMs, drawnMs);
  }
  return {
    /** Returns the position of a time, which must be the start or the end of a span. */
    positionOf: (ms: number) => (positions.get(ms) ?? 0) / (drawnMs || 1),
    isShortened: ({ startMs, endMs }: Bar) =>
      cuts.some(({ fromMs, toMs }) => startMs <= fromMs && endMs >= toMs),
  };
}
