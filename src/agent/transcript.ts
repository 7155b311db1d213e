import { type Event, type Message, type Part, Role } from "../contract.js";
import { describeMemories } from "../memory/describe.js";
import type { Lease } from "../scheduler/lease.js";
import type { TextRun } from "../session/steps.js";
import type { Queries } from "../store/database.js";
import { listEvents, readContext, readLog } from "../store/events.js";
import { extend } from "./draft.js";
import { partsOfRuns } from "./reply.js";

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

/**
 * A session's context for as long as a runner has it. It reads only what follows the last summary, and of
 * that only what this node did not see committed.
 */
export class Transcript {
  readonly #history = { summary: "", entries: [] as Entry[], resultsClearedThrough: 0, shortenedAt: 0 };
  readonly #excluded = new Set<string>();
  #through: number;
  #recalled: { sequence: number; text: string } | undefined;

  constructor(
    private readonly lease: Lease,
    private readonly queries: Queries,
  ) {
    this.#through = lease.head.contextFrom;
    lease.onEvents = (events) => {
      for (const { event } of events) {
        if (Number(event.sequence) !== this.#through + 1) return;
        this.#take(++this.#through, event.payload);
      }
    };
  }

  async history(): Promise<History> {
    const { sessionId, sequence: through } = this.lease.head;
    if (this.#through < through) {
      const unseen = await readContext(this.queries, { sessionId, after: this.#through, through });
      for (const { sequence, payload } of unseen) this.#take(sequence, payload);
      this.#through = through;
    }
    return this.lease.turn.recalled
      ? { ...this.#history, recalled: await this.#readRecalled() }
      : this.#history;
  }

  async #readRecalled(): Promise<History["recalled"]> {
    const { id: turnId, recalled: { sequence = 0 } = {} } = this.lease.turn;
    if (this.#recalled?.sequence !== sequence) {
      const { sessionId } = this.lease.head;
      const { payload } =
        (await listEvents(this.queries, { sessionId }, { size: 1, after: sequence - 1 })).items[0] ?? {};
      this.#recalled = {
        sequence,
        text: payload?.case === "memoriesRecalled" ? describeMemories(payload.value.memories) : "",
      };
    }
    return this.#recalled.text ? { turnId, text: this.#recalled.text } : undefined;
  }

  /** What readers have been shown of the message that was being written. */
  async shownDraft(): Promise<Part[]> {
    const { draft } = this.lease.turn;
    if (!draft) return [];
    const runs: TextRun[] = [];
    for await (const { payload } of readLog(this.queries, this.lease.head.sessionId, draft.afterSequence)) {
      if (payload.case === "textDelta") extend(runs, "text", payload.value.text);
      if (payload.case === "reasoningDelta") extend(runs, "reasoning", payload.value.text);
    }
    return partsOfRuns(runs);
  }

  #take(sequence: number, { case: kind, value }: Event["payload"]): void {
    const history = this.#history;
    if (kind === "messageCompleted" && value.message && !this.#excluded.has(value.message.turnId)) {
      history.entries.push({ sequence, message: value.message });
    } else if (kind === "turnExcluded") {
      this.#excluded.add(value.turnId);
      history.entries = history.entries.filter(({ message }) => message.turnId !== value.turnId);
      history.shortenedAt = sequence;
    } else if (kind === "inputExcluded") {
      const answered = history.entries.findLastIndex(({ message }) => message.role !== Role.USER);
      history.entries = history.entries.slice(0, answered + 1);
      history.shortenedAt = sequence;
    } else if (kind === "contextCompacted") {
      if (value.throughSequence > 0) history.summary = value.summary;
      history.entries = history.entries.filter((entry) => entry.sequence > value.throughSequence);
      history.resultsClearedThrough = Math.max(
        history.resultsClearedThrough,
        Number(value.resultsClearedThroughSequence),
      );
      history.shortenedAt = sequence;
    }
  }
}
