/**
 * Keeps requests within a model's context. Past four fifths of it, the results of earlier turns' tools are
 * cleared if that is enough; else the oldest turns are summarised; and when only the live turn is left, its
 * own earlier results are cleared. Cuts fall between turns, so a call is never parted from its result.
 */
import { create } from "@bufbuild/protobuf";
import { type Message, MessageSchema, type Part, Role } from "../contract.js";
import { limits } from "../limits.js";
import { callsOf, textOf, textPart } from "../parts.js";
import { clip } from "../text.js";
import { bytesPerToken, tokensOf } from "./estimates.js";
import type { Entry, History } from "./history.js";

/** Fractions of the window. */
const compactAbove = 0.8;
const comfortable = 0.6;
const keptVerbatim = 0.2;
const summarisedAtOnce = 0.6;
const largestSummary = 0.15;
const largestResult = 0.25;

/** In tokens, for a model whose own is not known. */
const usualWindow = 128_000;
/** Room for a path and a few lines. */
const smallestResultBytes = 512;

const cleared = "[This old result was cleared to save room. Call the tool again if you need it.]";

export type Compaction =
  | { readonly clearResultsThrough: number }
  | { readonly summarise: string; readonly through: number; readonly maxSummaryBytes: number };

/** The most of one result that a model is shown. The results of one step share at most half its window. */
export function resultBytes(window: number | undefined, calls: number): number {
  const share = Math.min(largestResult, 0.5 / Math.max(1, calls));
  const bytes = Math.floor((window ?? usualWindow) * share * bytesPerToken);
  return Math.min(Math.max(bytes, smallestResultBytes), limits.toolResultBytes);
}

/** The history as a model with this window, if it is known, is shown it. */
export function messagesFor(
  { summary, entries, recalled, resultsClearedThrough }: History,
  window?: number,
): Message[] {
  let maxBytes = Infinity;
  const messages = entries.map(({ sequence, message }) => {
    if (message.role === Role.ASSISTANT && window)
      maxBytes = resultBytes(window, callsOf(message.parts).length);
    if (message.role !== Role.TOOL || (sequence > resultsClearedThrough && !window)) return message;
    const shorten = (text: string) =>
      sequence > resultsClearedThrough ? clip(text, maxBytes) : text.length > cleared.length ? cleared : text;
    return { ...message, parts: message.parts.map((part) => withResult(part, shorten)) };
  });
  // Beside the input and not in the instructions, which would give them authority and spoil the provider's cache.
  const liveAt = recalled ? messages.findIndex(({ turnId }) => turnId === recalled.turnId) : -1;
  if (recalled && liveAt >= 0) messages.splice(liveAt, 0, userMessage(recalled.text));
  return summary
    ? [userMessage(`A summary of the conversation so far:\n\n${summary}`), ...messages]
    : messages;
}

export function userMessage(text: string): Message {
  return create(MessageSchema, { role: Role.USER, parts: [textPart(text)] });
}

/** The next thing to do to make room, if room is needed and can be made. */
export function planCompaction(
  history: History,
  liveTurnId: string,
  preamble: number,
  window: number,
): Compaction | undefined {
  const { entries, resultsClearedThrough } = history;
  const sizeIfCleared = (through: number) =>
    preamble +
    tokensOf(
      messagesFor({ ...history, resultsClearedThrough: Math.max(through, resultsClearedThrough) }, window),
    );
  const estimate = sizeIfCleared(0);
  const room = window / underestimation(history, estimate);
  if (estimate <= room * compactAbove) return undefined;

  const old = entries.filter(({ message }) => message.turnId !== liveTurnId);
  const lastOld = old.at(-1)?.sequence;
  if (lastOld !== undefined) {
    if (sizeIfCleared(lastOld) <= room * comfortable) return { clearResultsThrough: lastOld };
    return oldestTurns(history.summary, old, room);
  }
  const lastReply = entries.findLast(({ message }) => message.role === Role.ASSISTANT)?.sequence ?? 0;
  return sizeIfCleared(lastReply) < estimate ? { clearResultsThrough: lastReply } : undefined;
}

/** How far the provider's own count of the last request shows the estimate to fall short. */
function underestimation({ entries, shortenedAt }: History, estimate: number): number {
  const index = entries.findLastIndex(({ message }) => message.usage);
  const { sequence = 0, message } = entries[index] ?? {};
  if (!message?.usage || message.usage.estimated || sequence < shortenedAt) return 1;
  return Math.max(1, Number(message.usage.inputTokens + message.usage.outputTokens) / estimate);
}

/** At least one turn, and then as many as one call can read, short of the newest few. */
function oldestTurns(summary: string, old: readonly Entry[], window: number): Compaction {
  const maxBytes = Math.floor(window * summarisedAtOnce * bytesPerToken);
  let text = summary && `Summary of what came before:\n${summary}\n\n`;
  let left = tokensOf(old.map(({ message }) => message));
  let through = 0;
  for (const turn of byTurn(old)) {
    const messages = turn.map(({ message }) => message);
    const told = messages.map((message) => retell(message, maxBytes / 8)).join("");
    if (through > 0 && (left <= window * keptVerbatim || Buffer.byteLength(text + told) > maxBytes)) break;
    text += told;
    left -= tokensOf(messages);
    through = turn.at(-1)?.sequence ?? through;
  }
  const maxSummaryBytes = Math.min(Math.floor(window * largestSummary * bytesPerToken), limits.replyBytes);
  return { summarise: clip(text, maxBytes), through, maxSummaryBytes };
}

function byTurn(entries: readonly Entry[]): Entry[][] {
  const turns: Entry[][] = [];
  for (const entry of entries) {
    const last = turns.at(-1);
    if (last?.[0]?.message.turnId === entry.message.turnId) last.push(entry);
    else turns.push([entry]);
  }
  return turns;
}

function retell({ role, parts }: Message, maxResultBytes: number): string {
  const lines = parts.map(({ kind }) => {
    if (kind.case === "text") return `${role === Role.USER ? "User" : "Assistant"}: ${kind.value}\n`;
    if (kind.case === "file") return `User attached ${kind.value.name} (${kind.value.contentType})\n`;
    if (kind.case === "toolCall")
      return `Assistant called ${kind.value.name} with ${clip(kind.value.argumentsJson, maxResultBytes)}\n`;
    if (kind.case !== "toolResult") return "";
    return `Result of ${kind.value.name}: ${clip(textOf(kind.value.content), maxResultBytes)}\n`;
  });
  return lines.join("");
}

function withResult(part: Part, change: (text: string) => string): Part {
  if (part.kind.case !== "toolResult") return part;
  const content = [textPart(change(textOf(part.kind.value.content)))];
  return { ...part, kind: { case: "toolResult", value: { ...part.kind.value, content } } };
}
