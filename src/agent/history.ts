import { LRUCache } from "lru-cache";
import { type Event, type Message, Role } from "../contract.js";
import { limits } from "../limits.js";

export interface Entry {
  readonly sequence: number;
  readonly message: Message;
}

/** What a model request is built from. */
export interface History {
  /** Stands for everything before the entries. */
  readonly summary: string;
  readonly entries: readonly Entry[];
  /** What the model is told of the live turn's memories. Later turns have their own. */
  readonly recalled?: { readonly turnId: string; readonly text: string };
  readonly resultsClearedThrough: number;
  /** The sequence of the latest event that took anything out. */
  readonly shortenedAt: number;
}

/** A history as of one sequence, which a log's later events bring up to date. */
export class FoldedHistory implements History {
  summary = "";
  entries: (Entry & { readonly size: number })[] = [];
  resultsClearedThrough = 0;
  shortenedAt = 0;
  readonly #excluded = new Set<string>();

  constructor(public through: number) {}

  take(sequence: number, { case: kind, value }: Event["payload"], size: number): void {
    this.through = sequence;
    if (kind === "messageCompleted" && value.message && !this.#excluded.has(value.message.turnId)) {
      this.entries.push({ sequence, message: value.message, size });
    } else if (kind === "turnExcluded") {
      this.#excluded.add(value.turnId);
      this.entries = this.entries.filter(({ message }) => message.turnId !== value.turnId);
      this.shortenedAt = sequence;
    } else if (kind === "inputExcluded") {
      const answered = this.entries.findLastIndex(({ message }) => message.role !== Role.USER);
      this.entries = this.entries.slice(0, answered + 1);
      this.shortenedAt = sequence;
    } else if (kind === "contextCompacted") {
      if (value.throughSequence > 0) this.summary = value.summary;
      this.entries = this.entries.filter((entry) => entry.sequence > value.throughSequence);
      this.resultsClearedThrough = Math.max(
        this.resultsClearedThrough,
        Number(value.resultsClearedThroughSequence),
      );
      this.shortenedAt = sequence;
    }
  }
}

/**
 * The histories of the sessions that this node has run lately, by session, so that the next turn reads only what it
 * has not seen. A log only grows, so none is ever wrong, whatever other nodes have done since.
 */
export type HotHistories = LRUCache<string, FoldedHistory>;

export function hotHistories(): HotHistories {
  return new LRUCache({
    max: limits.hotSessions,
    maxSize: limits.hotHistoryBytes,
    sizeCalculation: ({ summary, entries }) =>
      entries.reduce((sum, { size }) => sum + size, summary.length + 1),
  });
}
