import { type Turn, TurnState } from "rota/client";
import { msOf } from "../ui/format.js";

export interface Tally {
  turns: number;
  failed: number;
  medianMs?: number;
  p95Ms?: number;
}

export interface Bucket extends Tally {
  startMs: number;
}

const bucketCount = 30;

/** Latency is from acceptance to the answer, of the turns that completed. */
export function tallyOf(turns: readonly Turn[]): Tally {
  const tookMs = turns
    .filter(({ state }) => state === TurnState.COMPLETED)
    .map(({ createTime, endTime }) => msOf(endTime) - msOf(createTime))
    .sort((a, b) => a - b);
  const rank = (share: number) => tookMs[Math.ceil(tookMs.length * share) - 1];
  const failed = turns.filter(({ state }) => state === TurnState.FAILED).length;
  return { turns: turns.length, failed, medianMs: rank(0.5), p95Ms: rank(0.95) };
}

/** Equal stretches of time, each with the turns that were accepted in it. */
export function bucketsOf(turns: readonly Turn[], fromMs: number, toMs: number): Bucket[] {
  const widthMs = (toMs - fromMs) / bucketCount;
  const placeOf = ({ createTime }: Turn) =>
    Math.min(bucketCount - 1, Math.floor((msOf(createTime) - fromMs) / widthMs));
  return Array.from({ length: bucketCount }, (_, place) => ({
    startMs: fromMs + place * widthMs,
    ...tallyOf(turns.filter((turn) => placeOf(turn) === place)),
  }));
}
