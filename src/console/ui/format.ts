import { type Duration, durationMs, type Timestamp, timestampMs } from "@bufbuild/protobuf/wkt";
import type { Usage } from "rota/client";

const plain = new Intl.NumberFormat("en");
const compact = new Intl.NumberFormat("en", { notation: "compact", maximumFractionDigits: 1 });
const money = new Intl.NumberFormat("en", {
  maximumSignificantDigits: 3,
  maximumFractionDigits: 2,
  roundingPriority: "morePrecision",
});

export const msOf = (time: Timestamp | undefined) => (time ? timestampMs(time) : 0);
export const lengthMs = (span: Duration | undefined) => (span ? durationMs(span) : 0);

export const count = (value: number | bigint) => (value < 100_000 ? plain : compact).format(value);
export const plural = (value: number | bigint, noun: string, nouns = `${noun}s`) =>
  `${count(value)} ${Number(value) === 1 ? noun : nouns}`;

/** Prices are in whichever currency the operator wrote them in, so no symbol is shown. */
export const cost = (value: number) => money.format(value);

export function duration(ms: number): string {
  if (ms < 999.5) return `${Math.round(ms)} ms`;
  if (ms < 59_950) return `${(ms / 1000).toFixed(1)} s`;
  const seconds = Math.round(ms / 1000);
  const minutes = Math.floor(seconds / 60);
  const hours = Math.floor(seconds / 3600);
  if (hours === 0) return `${minutes} min ${seconds % 60} s`;
  return hours < 48 ? `${hours} h ${minutes % 60} min` : `${Math.floor(hours / 24)} d ${hours % 24} h`;
}

export function size(bytes: number | bigint): string {
  const value = Number(bytes);
  const power = Math.min(3, Math.floor(Math.log2(value || 1) / 10));
  return `${Number((value / 1024 ** power).toFixed(1))} ${["B", "KiB", "MiB", "GiB"][power]}`;
}

export function usageText(usage: Usage | undefined): string {
  const tokens = usage ? usage.inputTokens + usage.outputTokens : 0n;
  if (!usage || tokens === 0n) return "";
  return dotted(
    `${usage.estimated ? "~" : ""}${plural(tokens, "token")}`,
    usage.cost > 0 && `cost ${cost(usage.cost)}`,
  );
}

/** Strips the common Markdown marks, for a one-line preview in a list. */
export const stripMarkdown = (text: string) => text.replace(/\*\*|`+|^#+ /gm, "");

export const dotted = (...pieces: (string | false | undefined)[]) => pieces.filter(Boolean).join(" · ");

/** Returns the end of a UUIDv7, because its start is only a timestamp. */
export const shortId = (id: string) => id.slice(-8);

/** Turns `STEP_LIMIT` into "Step limit". */
export const humanize = (name = "") =>
  name.charAt(0).toUpperCase() + name.slice(1).toLowerCase().replaceAll("_", " ");

const units = [
  ["day", 86_400_000],
  ["hour", 3_600_000],
  ["minute", 60_000],
  ["second", 1000],
] as const;

/** Writes a configured length of time exactly, in the largest unit that divides it. */
export function period(ms: number): string {
  const [name, size] = units.find(([, size]) => ms % size === 0) ?? ["millisecond", 1];
  return plural(ms / size, name);
}
