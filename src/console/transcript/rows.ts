import {
  type Approval,
  type Artifact,
  type CallReport,
  type CheckFinished,
  type CheckRequested,
  type ChildStarted,
  describeCause,
  type Event,
  type Message,
  type ModelWait,
  type Part,
  Role,
  type ToolCall,
  type ToolProgressed,
  type ToolResult,
  type ToolWaiting,
  type TurnCause,
  textOf,
  type Usage,
} from "rota/client";
import { msOf } from "../ui/format.js";
import { type Note, noteOf } from "./event-notes.js";
import type { Draft } from "./session-log.js";

/** All that is known of one tool call. */
export interface CallRecord {
  call: ToolCall;
  startMs?: number;
  endMs?: number;
  attempt?: number;
  progress?: ToolProgressed;
  /** True while it waits for an answer, a sign-in or its server. */
  isSuspended?: boolean;
  approval?: Approval;
  /** The preview or verification that it waits for. */
  openCheck?: CheckRequested;
  /** Those that have ended, oldest first. */
  checks?: CheckFinished[];
  child?: ChildStarted;
  /** Set once a call to `sleep` or `wait_for_signal` has begun to wait. */
  wait?: ToolWaiting;
  result?: ToolResult;
  /** How it ended, if it went on in the background. */
  report?: CallReport;
}

/** A turn's own message, with the steers that followed it. */
export interface Opening {
  message: Message;
  sequence: bigint;
  steers: Message[];
  /** True if the message was imported or copied, so that its turn is not this session's. */
  isForeign: boolean;
  /** The sequence of the next turn's message, once there is one. */
  nextSequence?: bigint;
}

type RowContent = { key: string; turnId: string } & (
  | { is: "input"; message: Message; opening?: Opening }
  | { is: "reply"; reply: Draft; message?: Message }
  | { is: "call"; record: CallRecord; isCopied?: boolean }
  | { is: "files"; written: Map<string, Artifact> }
  | { is: "note"; note: Note }
  | { is: "boundary"; text: string }
  | { is: "end"; usage?: Usage; tookMs?: number; answer: string; opening?: Opening; isCopied?: boolean }
);

/** `sequence` is that of the event which the row came from. */
export type Row = RowContent & { sequence: bigint };

/** Input that the server has accepted, and that has yet to join the transcript. */
export interface QueuedInput {
  key: string;
  turnId: string;
  input: Part[];
  steers: boolean;
  cause?: TurnCause;
}

const joined = (parts: Part[], type: "text" | "reasoning") =>
  parts.flatMap(({ kind }) => (kind.case === type ? kind.value : [])).join("\n\n");

/** Returns the note that stands for input which nobody typed. Its text may be a tool's, so it is shown as it is. */
export function causeNote(turn: { cause?: TurnCause; input: Part[] }): Note | undefined {
  const text = describeCause(turn);
  return text ? { text, aside: "plain", more: [textOf(turn.input)] } : undefined;
}

/** Folds events into what the transcript draws. */
export class Rows {
  readonly rows: Row[] = [];
  readonly replaced = new Set<string>();
  queued: QueuedInput[] = [];
  /** The active turn's latest wait for a model. It lasts through the attempts that find the model still down. */
  modelWait: ModelWait | undefined;
  /** The turns in the order that they were queued, without those that were withdrawn. */
  #turnIds: string[] = [];
  #sequence = 0n;
  #opening: Opening | undefined;
  /** The latest message, if it was imported or copied and its turn has not been closed with a row. */
  #foreign: Message | undefined;
  readonly #directCalls = new Set<string>();
  readonly #calls = new Map<string, CallRecord>();
  readonly #queuedMs = new Map<string, number>();
  readonly #causes = new Map<string, TurnCause | undefined>();
  /** The input of turns that are not due yet, and so are no part of the conversation. */
  readonly #booked = new Map<string, QueuedInput>();

  constructor(events: readonly Event[]) {
    for (const event of events) this.#add(event);
    this.#closeForeign();
  }

  get latestTurnId(): string {
    return this.#turnIds.at(-1) ?? "";
  }

  #push(row: RowContent): void {
    this.rows.push({ ...row, sequence: this.#sequence });
  }

  /** Ends an imported or copied turn, which has no events of its own. With no `next`, the session's own part begins. */
  #closeForeign(next?: Message): void {
    const last = this.#foreign;
    this.#foreign = next;
    if (!last) return;
    const { id, turnId, imported } = last;
    if (turnId && turnId !== next?.turnId) {
      const answer = last.role === Role.ASSISTANT ? joined(last.parts, "text") : "";
      this.#turnIds.push(turnId);
      this.#push({
        is: "end",
        key: `${id}.end`,
        turnId,
        answer,
        opening: this.#openingOf(turnId),
        isCopied: true,
      });
    }
    if (next?.imported === imported) return;
    const text = imported ? "Imported up to here" : "Copied from another session up to here";
    this.#push({ is: "boundary", key: `${id}.boundary`, turnId: "", text });
  }

  #openingOf(turnId: string): Opening | undefined {
    return this.#opening?.message.turnId === turnId && !this.#directCalls.has(turnId)
      ? this.#opening
      : undefined;
  }

  #add(event: Event): void {
    const { payload, turnId } = event;
    const key = `${event.sequence}`;
    const atMs = msOf(event.createTime);
    const message = payload.case === "messageCompleted" ? payload.value.message : undefined;
    if (turnId || message || payload.case === "artifactWritten")
      this.#closeForeign(turnId ? undefined : message);
    this.#sequence = event.sequence;
    if (payload.case === "turnCancelled" && this.#withdraw(turnId)) return;
    const note = noteOf(event);
    if (note?.aside) this.#addNote(`${key}.note`, turnId, note);
    this.#addTurnEvent(event, key, atMs);
    this.#addStepEvent(event, key, atMs);
  }

  /** Forgets a turn that is cancelled before it has begun, as it never joined the conversation. */
  #withdraw(turnId: string): boolean {
    if (this.#booked.delete(turnId)) return true;
    if (!this.queued.some((each) => each.turnId === turnId && !each.steers)) return false;
    this.queued = this.queued.filter((each) => each.turnId !== turnId);
    this.#turnIds = this.#turnIds.filter((each) => each !== turnId);
    return true;
  }

  /** A run of notes of one series is drawn as its latest, or an outage would fill the screen. */
  #addNote(key: string, turnId: string, note: Note): void {
    const last = this.rows.at(-1);
    if (!note.series || last?.is !== "note" || last.note.series !== note.series) {
      return this.#push({ is: "note", key, turnId, note });
    }
    last.note = { ...note, more: [...(last.note.more ?? []), ...(note.more ?? [])] };
  }

  #addTurnEvent({ payload, turnId }: Event, key: string, atMs: number): void {
    switch (payload.case) {
      case "turnQueued": {
        const { input, cause, dueTime, settings, steers } = payload.value;
        if (settings?.toolCall) this.#directCalls.add(turnId);
        const queued = { key, turnId, input, cause, steers: false };
        this.#causes.set(turnId, cause);
        if (dueTime) return void this.#booked.set(turnId, queued);
        this.#enqueue(turnId, atMs, queued);
        for (const [index, steer] of steers.entries())
          this.queued.push({ key: `${key}.${index}`, turnId, input: steer.input, steers: true });
        return;
      }
      case "turnRequeued":
        this.modelWait = payload.value.modelWait;
        return;
      case "turnDue":
        return this.#enqueue(turnId, atMs, this.#booked.get(turnId));
      case "turnSteered":
        this.queued.push({ key, turnId, input: payload.value.input, steers: true });
        return;
      case "turnStarted":
        this.queued = this.queued.filter((each) => each.turnId !== turnId || each.steers);
        return;
      case "turnExcluded":
        this.replaced.add(payload.value.turnId);
        return;
      case "turnCompleted":
      case "turnFailed":
      case "turnCancelled": {
        const queuedMs = this.#queuedMs.get(turnId);
        const answer = payload.case === "turnCompleted" ? payload.value.outputText : "";
        this.queued = this.queued.filter((each) => each.turnId !== turnId);
        this.modelWait = undefined;
        this.#push({
          is: "end",
          opening: this.#openingOf(turnId),
          key,
          turnId,
          usage: payload.value.usage,
          tookMs: queuedMs && atMs - queuedMs,
          answer,
        });
        return;
      }
    }
  }

  #enqueue(turnId: string, atMs: number, queued: QueuedInput | undefined): void {
    this.#turnIds.push(turnId);
    this.#queuedMs.set(turnId, atMs);
    this.#booked.delete(turnId);
    if (queued) this.queued.push(queued);
  }

  #addStepEvent({ payload, turnId }: Event, key: string, atMs: number): void {
    switch (payload.case) {
      case "messageCompleted":
        return payload.value.message && this.#addMessage(payload.value.message, turnId === "");
      case "toolStarted": {
        const { toolCall: call, attempt } = payload.value;
        if (!call) return;
        const goesOn = this.#calls.get(call.id)?.attempt === attempt;
        const start = goesOn ? {} : { attempt, startMs: atMs, progress: undefined };
        return this.#setCall(call.id, { call, isSuspended: false, ...start });
      }
      case "toolWaiting":
        return this.#setCall(payload.value.toolCallId, { wait: payload.value, startMs: atMs });
      case "toolProgressed":
        return this.#setCall(payload.value.toolCallId, { progress: payload.value });
      case "toolSuspended":
        return this.#setCall(payload.value.toolCallId, { isSuspended: true });
      case "toolFinished":
        return this.#setCall(payload.value.toolCallId, { endMs: atMs });
      case "checkRequested":
        return this.#setCall(payload.value.toolCallId, { openCheck: payload.value, progress: undefined });
      case "checkFinished": {
        const { toolCallId } = payload.value;
        const checks = [...(this.#calls.get(toolCallId)?.checks ?? []), payload.value];
        return this.#setCall(toolCallId, { openCheck: undefined, checks });
      }
      case "childStarted":
        return this.#setCall(payload.value.toolCallId, { child: payload.value });
      case "approvalRequested":
      case "approvalResolved":
        return this.#setCall(payload.value.approval?.toolCall?.id ?? "", {
          approval: payload.value.approval,
        });
      case "artifactWritten": {
        const { artifact } = payload.value;
        const last = this.rows.at(-1);
        if (!artifact) return;
        if (last?.is === "files") last.written.set(artifact.path, artifact);
        else this.#push({ is: "files", key, turnId, written: new Map([[artifact.path, artifact]]) });
        return;
      }
    }
  }

  #addMessage(message: Message, isForeign: boolean): void {
    // In a fork, only the message still names its turn.
    const { id, turnId, role, parts } = message;
    if (role === Role.USER) {
      const delivered = message.steers && this.queued.find((each) => each.steers && each.turnId === turnId);
      this.queued = this.queued.filter((each) => each !== delivered);
      const note = causeNote({ cause: message.steers ? undefined : this.#causes.get(turnId), input: parts });
      this.#noteInput(message, isForeign);
      const opening = this.#opening?.message === message ? this.#openingOf(turnId) : undefined;
      this.#push(
        note ? { is: "note", key: id, turnId, note } : { is: "input", key: id, turnId, message, opening },
      );
    }
    if (role === Role.ASSISTANT) this.modelWait = undefined;
    if (role === Role.ASSISTANT && parts.some(({ kind }) => kind.case !== "toolCall" && kind.value)) {
      const reply = { id, text: joined(parts, "text"), reasoning: joined(parts, "reasoning") };
      this.#push({ is: "reply", key: id, turnId, reply, message });
    }
    for (const { kind, fromTool } of parts) {
      if (fromTool) this.#setCall(fromTool.toolCallId, { report: fromTool });
      if (kind.case === "toolResult") this.#setCall(kind.value.toolCallId, { result: kind.value });
      if (kind.case !== "toolCall") continue;
      const record = { call: kind.value };
      this.#calls.set(kind.value.id, record);
      this.#push({
        is: "call",
        key: `${id}.${kind.value.id}`,
        turnId,
        record,
        isCopied: isForeign && !message.imported,
      });
    }
  }

  /** A turn's later user messages are steers, or the server's requests to repair an answer. */
  #noteInput(message: Message, isForeign: boolean): void {
    const before = this.#opening;
    const goesOn = message.turnId !== "" && before?.message.turnId === message.turnId;
    if (goesOn && message.steers) before.steers.push(message);
    if (goesOn || message.steers) return;
    if (before) before.nextSequence = this.#sequence;
    this.#opening = { message, sequence: this.#sequence, steers: [], isForeign };
  }

  /** Updates a call's row. A check has no row, nor has a call from before the loaded events, so both are skipped. */
  #setCall(callId: string, change: Partial<CallRecord>): void {
    Object.assign(this.#calls.get(callId) ?? {}, change);
  }
}
