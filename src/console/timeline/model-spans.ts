import {
  type Event,
  FailureReason,
  type Message,
  Role,
  type SentRequest,
  type TurnFailed,
  type Usage,
} from "rota/client";
import { dotted, duration, lengthMs, usageText } from "../ui/format.js";
import type { Sheet, Span } from "./sheet.js";

const modelFailures = [FailureReason.MODEL_ERROR, FailureReason.CONTEXT_OVERFLOW, FailureReason.REMOTE_ERROR];

/**
 * Draws a turn's model calls. No event marks the start of one, so it is taken to begin as soon as the turn is free to
 * make it: in a slot, with no open tool call, and past any retry's delay.
 */
export class ModelSpans {
  /** When the call in flight began or will begin, if the turn is free to make one. */
  #startMs: number | undefined;
  #firstDeltaMs: number | undefined;
  #notBeforeMs = 0;
  #sequence = 0n;
  #isStopping = false;
  /** The latest call, while the next events may still say what became of it. */
  #last: Span | undefined;
  /** A call whose node stopped. The next node records its model and usage. */
  #lost: Span | undefined;

  constructor(private readonly sheet: Sheet) {}

  /** Returns the call that is in flight, as far as the events tell. */
  inFlight(): Span | undefined {
    const startMs = this.#startMs;
    return startMs === undefined
      ? undefined
      : { key: "now", kind: "model", name: "Model", startMs, detail: "Under way" };
  }

  /** Says, after each event, whether the turn can now call its model. */
  setFree(isFree: boolean): void {
    if (!isFree) this.#reset();
    else if (!this.#isStopping) this.#startMs ??= Math.max(this.sheet.atMs, this.#notBeforeMs);
  }

  /** Marks the call that was in flight when the turn's node stopped, some time after `lastMs`. */
  lose(lastMs: number): void {
    if (this.#startMs === undefined || this.#startMs > this.sheet.atMs) return;
    const endMs = Math.max(lastMs, this.#startMs);
    this.#lost = this.#end("Model", { endMs, mark: "cut", detail: "Its server stopped" });
  }

  add({ payload: { case: type, value }, sequence }: Event): void {
    this.#sequence = sequence;
    switch (type) {
      case "textDelta":
      case "reasoningDelta":
      case "toolCallDelta":
        this.#firstDeltaMs ??= this.sheet.atMs;
        return;
      case "messageCompleted":
        return value.message && this.#addMessage(value.message);
      case "memoriesRecalled":
        return void this.#end("Recalling memories", { kind: "other" });
      case "contextCompacted":
        if (usageText(value.usage)) this.#end("Summary of earlier messages", {}, value);
        return;
      case "modelRetrying":
        this.#end(`Model: ${value.model}`, { mark: "failed", reason: value.error }, value);
        this.#notBeforeMs = this.sheet.atMs + lengthMs(value.delay);
        return void this.sheet.begin("delay", "retry", "Retry delay", {
          untilMs: this.#notBeforeMs,
          detail: `Before ${value.model} is called again`,
        });
      case "modelFellBack": {
        const detail = `${value.toModel} takes over`;
        return void this.#end(
          `Model: ${value.fromModel}`,
          { mark: "failed", reason: value.error, detail },
          value,
        );
      }
      case "modelCallAbandoned":
        return this.#abandon(`Model: ${value.model}`, value);
      case "outputRejected":
        return void Object.assign(this.#last ?? {}, { mark: "failed", reason: value.problem });
      case "turnCancelling":
        this.#isStopping = true;
        return;
      case "turnFailed":
        return this.#fail(value);
      case "turnCancelled":
        return this.#cutInFlight();
      case "turnResumed":
        this.#notBeforeMs = 0;
        this.#last = undefined;
    }
  }

  #addMessage({ role, provider, model, usage, request }: Message): void {
    // A direct call has a reply that no model wrote, and a reply that was stopped names no model.
    if (role !== Role.ASSISTANT) return this.#isStopping ? undefined : this.#reset();
    if (!model) return;
    if (provider === "a2a") return void this.#end(`Remote agent: ${model}`, {}, { usage });
    // The request of a reply that an earlier release stored can be read too, though it has no record.
    this.#end(`Model: ${model}`, { requestSequence: usage && this.#sequence }, { usage, request });
  }

  #abandon(name: string, call: { usage?: Usage; request?: SentRequest }): void {
    const lost = this.#lost;
    if (lost && !call.request) {
      Object.assign(lost, { name, detail: dotted(lost.detail, usageText(call.usage)) });
      this.#lost = undefined;
      return this.#reset();
    }
    this.#end(
      name,
      { mark: "cut", detail: this.#isStopping ? "The turn was stopped" : "No reply was kept" },
      call,
    );
  }

  #fail({ failure, request }: TurnFailed): void {
    if (this.#isStopping || !failure || !modelFailures.includes(failure.reason)) return this.#cutInFlight();
    const ending = { mark: "failed", reason: failure.message } as const;
    // A failed call that was billed has just been recorded as abandoned.
    if (this.#last?.mark === "cut" && this.#last.endMs === this.sheet.atMs) Object.assign(this.#last, ending);
    else this.#end("Model", ending, { request });
  }

  /** Marks a call that the turn's end cut off with no event of its own, as a remote agent's is. */
  #cutInFlight(): void {
    if (this.#isStopping && (this.#startMs ?? Infinity) < this.sheet.atMs)
      this.#end("Model", { mark: "cut", detail: "The turn was stopped" });
  }

  #end(name: string, rest: Partial<Span>, call: { usage?: Usage; request?: SentRequest } = {}): Span {
    const { sheet } = this;
    const startMs = Math.min(this.#startMs ?? sheet.atMs, sheet.atMs);
    const first =
      this.#firstDeltaMs !== undefined &&
      `first token ${duration(Math.max(0, this.#firstDeltaMs - startMs))}`;
    sheet.end("delay");
    this.#last = sheet.add("model", name, {
      startMs,
      requestSequence: call.request && this.#sequence,
      ...rest,
      detail: dotted(rest.detail, usageText(call.usage), first),
    });
    this.#lost = undefined;
    this.#notBeforeMs = 0;
    this.#reset();
    return this.#last;
  }

  #reset(): void {
    this.#startMs = undefined;
    this.#firstDeltaMs = undefined;
  }
}
