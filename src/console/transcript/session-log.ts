/**
 * Holds the end of a session's log, and extends it as events arrive or the reader scrolls back. Sequences have no
 * gaps, so older pages are found by subtraction, and a reloaded page is drawn from the same events as a live one. The
 * cursor moves only past events that are held, so no outage can repeat or lose text.
 */
import { create } from "@bufbuild/protobuf";
import { type Event, persist, Role, type Rota, type ToolCall, ToolCallSchema } from "rota/client";
import type { Activity } from "../api/activity.js";
import { throttle } from "../api/throttle.js";

/** A message that is still being written. */
export interface Draft {
  id: string;
  text: string;
  reasoning: string;
  /** The calls that it is making, with their arguments so far. */
  calls?: readonly ToolCall[];
}

interface LogView {
  /** Every event except the deltas. */
  events: readonly Event[];
  drafts: readonly Draft[];
  hasOlder: boolean;
  isLoaded: boolean;
  error?: unknown;
}

const pageSize = 1000;
const screenful = 60;
const gapMs = 60;

const isDelta = ({ payload }: Event) =>
  payload.case === "textDelta" || payload.case === "reasoningDelta" || payload.case === "toolCallDelta";

/** True if there is a screenful of messages. Leading tool results do not count, as each is drawn with its call. */
function fillsScreen(events: readonly Event[]): boolean {
  const roles = events.flatMap(({ payload }) =>
    payload.case === "messageCompleted" ? [payload.value.message?.role] : [],
  );
  const first = roles.findIndex((role) => role !== Role.TOOL);
  return first >= 0 && roles.length - first >= screenful;
}

export class SessionLog {
  readonly #listeners = new Set<() => void>();
  #view: LogView = { events: [], drafts: [], hasOlder: false, isLoaded: false };
  /** The events after `#floor` and through `#cursor` are held. */
  #floor = 0n;
  #cursor: bigint | undefined;
  #signal = AbortSignal.abort();
  #isReadingOlder = false;

  constructor(
    private readonly rota: Rota,
    private readonly sessionId: string,
    /** Picks out an event that the first read must go back to, however old it is. */
    private readonly isWanted?: (event: Event) => boolean,
  ) {}

  readonly view = (): LogView => this.#view;

  readonly subscribe = (listener: () => void): (() => void) => {
    this.#listeners.add(listener);
    return () => this.#listeners.delete(listener);
  };

  /** Follows the session until the returned function is called. */
  follow(activity: Activity): () => void {
    const leave = new AbortController();
    this.#signal = leave.signal;
    const unsubscribe = activity.subscribe((update) => {
      if (update.is === "open" || (update.is === "changed" && update.sessionId === this.sessionId))
        this.catchUp();
    });
    this.catchUp();
    return () => {
      unsubscribe();
      leave.abort();
    };
  }

  readonly catchUp = throttle(() => this.#readNewer().catch(this.#fail), gapMs);

  readonly loadOlder = (): void => {
    if (this.#view.hasOlder) this.#readOlder().catch(this.#fail);
  };

  async #readNewer(): Promise<void> {
    if (this.#cursor === undefined) {
      const { rota, sessionId } = this;
      // Every delta of an unfinished message comes after this sequence.
      const { resumeSequence } = await persist(
        rota,
        (call) => rota.sessions.listMessages({ sessionId, newestFirst: true, pageSize: 1 }, call),
        { signal: this.#signal },
      );
      this.#floor = resumeSequence;
      await this.#readOlder(this.isWanted);
      this.#cursor = resumeSequence;
    }
    for (let hasMore = true; hasMore; ) {
      const page = await this.#list(this.#cursor, pageSize);
      this.#cursor = page.events.at(-1)?.sequence ?? this.#cursor;
      hasMore = page.nextPageToken !== "";
      const kept = page.events.filter((event) => !isDelta(event));
      const { events, drafts, isLoaded } = this.#view;
      this.#show({
        events: kept.length > 0 ? [...events, ...kept] : events,
        drafts: page.events.reduce(draftsAfter, drafts),
        isLoaded: isLoaded || !hasMore,
        error: undefined,
      });
    }
  }

  async #readOlder(isWanted?: (event: Event) => boolean): Promise<void> {
    if (this.#isReadingOlder) return;
    this.#isReadingOlder = true;
    try {
      let floor = this.#floor;
      let older: Event[] = [];
      // A screenful is read above the wanted event too, so that its turn is whole and nothing has to load above it.
      const isEnough = () => fillsScreen(isWanted ? older.slice(0, older.findIndex(isWanted) + 1) : older);
      // Most of a log can be deltas, so each step back is longer than the last.
      for (let step = 250n; floor > 0n && !isEnough(); step *= 2n) {
        const from = floor > step ? floor - step : 0n;
        older = [...(await this.#between(from, floor)), ...older];
        floor = from;
      }
      this.#floor = floor;
      this.#show({ events: [...older, ...this.#view.events], hasOlder: floor > 0n });
    } finally {
      this.#isReadingOlder = false;
    }
  }

  async #between(after: bigint, through: bigint): Promise<Event[]> {
    const kept: Event[] = [];
    for (let cursor = after; cursor < through; ) {
      const { events } = await this.#list(cursor, Math.min(pageSize, Number(through - cursor)));
      kept.push(...events.filter((event) => !isDelta(event)));
      cursor = events.at(-1)?.sequence ?? through;
    }
    return kept;
  }

  #list(afterSequence: bigint, pageSize: number) {
    const { rota, sessionId } = this;
    return persist(rota, (call) => rota.events.listEvents({ sessionId, afterSequence, pageSize }, call), {
      signal: this.#signal,
    });
  }

  readonly #fail = (error: unknown): void => {
    if (!this.#signal.aborted) this.#show({ error });
  };

  #show(change: Partial<LogView>): void {
    this.#view = { ...this.#view, ...change };
    for (const listener of this.#listeners) listener();
  }
}

function draftsAfter(drafts: readonly Draft[], { payload }: Event): readonly Draft[] {
  const without = (id?: string) => drafts.filter((draft) => draft.id !== id);
  const draftOf = (id: string) => drafts.find((each) => each.id === id) ?? { id, text: "", reasoning: "" };
  switch (payload.case) {
    case "textDelta":
    case "reasoningDelta": {
      const { messageId: id, text } = payload.value;
      const draft = draftOf(id);
      const field = payload.case === "textDelta" ? "text" : "reasoning";
      return [...without(id), { ...draft, [field]: draft[field] + text }];
    }
    case "toolCallDelta": {
      const { messageId, toolCallId: id, name, text } = payload.value;
      const draft = draftOf(messageId);
      const calls = new Map(draft.calls?.map((call) => [call.id, call]));
      const argumentsJson = (calls.get(id)?.argumentsJson ?? "") + text;
      calls.set(id, create(ToolCallSchema, { id, name, argumentsJson }));
      return [...without(messageId), { ...draft, calls: [...calls.values()] }];
    }
    case "messageCompleted":
      return without(payload.value.message?.id);
    case "messageWithdrawn":
      return without(payload.value.messageId);
    default:
      return drafts;
  }
}
