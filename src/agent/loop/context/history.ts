import { LRUCache } from "lru-cache";
import { make } from "../../../base/codec/make.js";
import {
  type ContextCompacted,
  type EffectList,
  type Event,
  type InputExcluded,
  type Message,
  MessageSchema,
  Role,
  type TurnExcluded,
} from "../../../base/contract.js";
import { limits } from "../../../base/limits.js";
import { isReport, resultOf, textPart } from "../../../base/parts.js";
import {
  cleared,
  describeOutcome,
  withoutMedia,
  withResultText,
} from "../../../engine/session/state/clearing.js";
import {
  describeEffects,
  effectsOf,
  fitEffects,
  hasEffects,
  joinEffects,
  noEffects,
  withoutResults,
} from "./effects.js";
import { bytesOf } from "./estimates.js";

export interface Entry {
  readonly sequence: number;
  /** The message as a model is now sent it. Content that was cleared is not kept in memory. */
  readonly message: Message;
  /** About how many bytes it holds. */
  readonly size: number;
  /** Set if the message is a note that lists these effects, in place of a turn that has left the context. */
  readonly effects?: EffectList;
}

/** What a model request is built from. */
export interface History {
  /** `summary` and `effects` replace everything before the entries. */
  readonly summary: string;
  readonly effects: EffectList;
  readonly entries: readonly Entry[];
  /** Text that a feature shows the model just before the live turn's input. Later turns have their own. */
  readonly preface?: { readonly turnId: string; readonly text: string };
  /** The sequence of the latest event that took anything out. */
  readonly shortenedAt: number;
  /** True if a provider's refusal has removed input since the model last replied. */
  readonly wasRefused: boolean;
}

export function userMessage(text: string, turnId = ""): Message {
  return make(MessageSchema, { role: Role.USER, turnId, parts: [textPart(text)] });
}

/** A history as of one sequence, which a log's later events bring up to date. */
export class FoldedHistory implements History {
  summary = "";
  effects = noEffects;
  entries: Entry[] = [];
  preface: History["preface"];
  shortenedAt = 0;
  wasRefused = false;
  /** True if the summary was stored without its effects, and the messages needed to rebuild them were not read. */
  lacksEffects = false;
  readonly #from: number;
  readonly #replacedIds = new Set<string>();
  /** Messages of replaced turns. Their calls may still finish, so their note waits for the next turn's message. */
  #replaced: Entry[] = [];

  constructor(public through: number) {
    this.#from = through;
  }

  /** Returns a copy of the history with these events applied. */
  static after(history: History, payloads: readonly Event["payload"][]): History {
    const { summary, effects, entries, preface, shortenedAt, wasRefused } = history;
    const copy = Object.assign(new FoldedHistory(0), { summary, effects, preface, shortenedAt, wasRefused });
    copy.entries = [...entries];
    for (const payload of payloads)
      copy.take(Math.max(shortenedAt, entries.at(-1)?.sequence ?? 0), payload, 0);
    return copy;
  }

  take(sequence: number, { case: kind, value }: Event["payload"], size: number): void {
    this.through = sequence;
    if (kind === "messageCompleted" && value.message)
      return this.#add({ sequence, message: this.#inTurn(value.message), size });
    if (kind === "turnExcluded") this.#replaceTurn(value, sequence);
    else if (kind === "inputExcluded") this.#excludeInput(value);
    else if (kind === "contextCompacted") this.#compact(value);
    else return;
    this.shortenedAt = sequence;
  }

  /** The context is cut only between turns, so each imported exchange counts as one, named for its first message. */
  #inTurn(message: Message): Message {
    if (!message.imported) return message;
    const before = message.role === Role.USER ? undefined : this.entries.at(-1)?.message.turnId;
    return { ...message, turnId: before ?? message.id };
  }

  #add(entry: Entry): void {
    const { turnId, role } = entry.message;
    if (this.#replacedIds.has(turnId)) {
      this.#replaced.push(changed(entry, cleared));
      return;
    }
    // Nothing may come between a call and its result.
    if (this.#replaced.length > 0 && role !== Role.TOOL) {
      const source = "an earlier attempt at the next message, which the user has replaced";
      this.entries.push(...effectsNote(effectsOf(this.#replaced), source, entry));
      this.#replaced = [];
    }
    if (role === Role.ASSISTANT) this.wasRefused = false;
    this.entries.push(entry);
  }

  #replaceTurn({ turnId, effects }: TurnExcluded, sequence: number): void {
    if (effects) this.#replaced.push({ sequence, message: userMessage("", turnId), size: 0, effects });
    this.#replacedIds.add(turnId);
    const isOwn = ({ message }: Entry) => message.turnId === turnId;
    const own = this.entries.filter(isOwn).map((entry) => changed(entry, cleared));
    const next = this.entries[this.entries.findLastIndex(isOwn) + 1];
    // A later turn, such as a background call's report, may be running, and its next request must have the note.
    const source = "an earlier message's turn, which the user has replaced";
    // It keeps the turn's sequence, so that a summary of that turn which is already being written takes its place.
    const note = effectsNote(
      effectsOf(own),
      source,
      next && { ...next, sequence: own.at(-1)?.sequence ?? 0 },
    );
    if (!next) this.#replaced.push(...own);
    this.entries = this.entries.flatMap((entry) => {
      if (entry === next) return [...note, entry];
      return isOwn(entry) ? [] : entry;
    });
  }

  #excludeInput({ turnId, toolResults }: InputExcluded): void {
    const isOwn = ({ message }: Entry) => !turnId || message.turnId === turnId;
    const answered = this.entries.findLastIndex(
      (entry) => isOwn(entry) && entry.message.role === Role.ASSISTANT,
    );
    this.entries = this.entries.flatMap((entry, index) => {
      if (index <= answered || !isOwn(entry) || entry.effects) return entry;
      if (entry.message.role === Role.USER)
        return entry.message.parts.some(isReport) ? changed(entry, withheldReport) : [];
      return toolResults ? changed(entry, withheld) : entry;
    });
    this.wasRefused = true;
  }

  #compact(compaction: ContextCompacted): void {
    if (compaction.throughSequence > 0n) this.#summarise(compaction);
    for (const turnId of compaction.refusedTurnIds) this.#withholdTurn(turnId);
    const { resultsClearedThroughSequence, filesClearedThroughSequence, stateDroppedThroughSequence } =
      compaction;
    this.entries = this.entries.map((entry) => {
      const { sequence, message } = entry;
      if (message.role === Role.ASSISTANT)
        return sequence <= stateDroppedThroughSequence ? changed(entry, withoutState) : entry;
      const isResult = message.role === Role.TOOL || message.parts.some(({ fromTool }) => fromTool);
      if (isResult && sequence <= resultsClearedThroughSequence) return changed(entry, cleared);
      return sequence <= filesClearedThroughSequence ? changed(entry, withoutMedia) : entry;
    });
  }

  #summarise({ throughSequence, summary, effects }: ContextCompacted): void {
    const gone = this.entries.filter(({ sequence }) => sequence <= throughSequence);
    this.entries = this.entries.slice(gone.length);
    this.summary = summary;
    this.lacksEffects = !effects && summary !== "" && this.#from > 0;
    if (effects) {
      this.effects = effects;
    } else if (summary) {
      // The first release stored summaries without a list.
      this.effects = fitEffects(joinEffects(this.effects, effectsOf(gone)));
    } else {
      // A restart begins with nothing.
      this.effects = noEffects;
      this.#replaced = [];
    }
  }

  #withholdTurn(turnId: string): void {
    const own = this.entries.filter(({ message }) => message.turnId === turnId);
    const note = effectsNote(
      withoutResults(effectsOf(own)),
      "a part of the conversation that is left out",
      own.at(-1),
    );
    this.entries = this.entries.flatMap((entry) => {
      if (entry === own.at(-1)) return note;
      return entry.message.turnId === turnId ? [] : entry;
    });
  }
}

/** Returns a note of the effects, in the same turn as `beside`, so that a summary takes both or neither. */
function effectsNote(all: EffectList, source: string, beside: Entry | undefined): Entry[] {
  if (!beside || !hasEffects(all)) return [];
  const effects = fitEffects(all);
  const message = userMessage(describeEffects(effects, source), beside.message.turnId);
  return [{ sequence: beside.sequence, message, size: 2 * bytesOf(message.parts), effects }];
}

function changed(entry: Entry, change: (message: Message) => Message): Entry {
  const message = change(entry.message);
  if (message === entry.message) return entry;
  return { ...entry, message, size: Math.min(entry.size, bytesOf(message.parts) + entryOverheadBytes) };
}

const entryOverheadBytes = 200;

function withheld(message: Message): Message {
  const result = resultOf(message.parts);
  if (!result) return message;
  const outcome = describeOutcome(result.outcome);
  return withResultText(
    withoutMedia(message),
    `[The call ${outcome}. Its result is left out, because the provider refused it.]`,
  );
}

/** The model was told that the call is pending, so it must still hear how it ended. */
function withheldReport(message: Message): Message {
  const note = textPart(" Its result is left out, because the provider refused it.");
  return {
    ...message,
    parts: message.parts.map((part) => (isReport(part) ? { ...note, fromTool: part.fromTool } : part)),
  };
}

export function hasState({ parts }: Message): boolean {
  return parts.some(({ kind, providerState }) => providerState !== "" || kind.case === "reasoning");
}

function withoutState(message: Message): Message {
  if (!hasState(message)) return message;
  const parts = message.parts.flatMap((part) =>
    part.kind.case === "reasoning" ? [] : { ...part, providerState: "" },
  );
  return { ...message, parts };
}

/**
 * Caches the histories of sessions that this node ran lately, so that the next turn reads only new events. The events that
 * it is built from never change, so an entry is never wrong, whatever other nodes have done since.
 */
export type HistoryCache = LRUCache<string, FoldedHistory>;

export function historyCache(): HistoryCache {
  return new LRUCache({
    max: limits.hotSessions,
    maxSize: limits.hotHistoryBytes,
    sizeCalculation: ({ summary, effects, entries }) =>
      entries.reduce(
        (sum, { size }) => sum + size,
        summary.length + effects.effects.length * entryOverheadBytes + 1,
      ),
  });
}
