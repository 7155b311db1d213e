import {
  ApprovalKind,
  CheckKind,
  CheckOutcome,
  type Event,
  type Part,
  ToolOutcome,
  textOf,
} from "rota/client";
import { summaryOf, verdictOf } from "../approvals/wording.js";
import { humanize, msOf } from "../ui/format.js";
import type { Sheet, Span } from "./sheet.js";

const unanswered = { detail: "No answer", mark: "failed" } as const;

/** Draws a turn's tool calls, with their approvals, checks and children. */
export class CallSpans {
  /** The calls that the model has made and that have no result yet. */
  readonly #pending = new Set<string>();
  /** The calls that this turn's node is running, which stop if it does. */
  readonly #running = new Set<string>();
  readonly #ended = new Map<string, Span>();

  constructor(private readonly sheet: Sheet) {}

  get isIdle(): boolean {
    return this.#pending.size === 0;
  }

  add(payload: Event["payload"]): void {
    this.#addCall(payload);
    this.#addApproval(payload);
    this.#addCheck(payload);
  }

  /** Marks the calls that were running when the turn's node stopped, some time after `lastMs`. */
  lose(lastMs: number): void {
    for (const id of this.#running) {
      this.sheet.end(id, { endMs: lastMs, mark: "cut", detail: "Its server stopped" });
    }
    this.#running.clear();
  }

  #addCall({ case: type, value }: Event["payload"]): void {
    const { sheet } = this;
    switch (type) {
      case "messageCompleted":
        for (const part of value.message?.parts ?? []) this.#addPart(part);
        return;
      case "toolStarted": {
        const { id = "", name = "" } = value.toolCall ?? {};
        if (sheet.open(id)?.kind === "tool") sheet.end(id, unanswered);
        sheet.begin(id, "tool", value.checkedCallId ? `Check: ${name}` : name);
        if (!value.expireTime) this.#running.add(id);
        return;
      }
      case "toolSuspended":
        return void sheet.end(value.toolCallId, { detail: "Suspended" });
      case "toolLapsed":
        return void sheet.end(value.toolCallId, {
          ...unanswered,
          reason: "The caller did not answer in time.",
        });
      case "toolWaiting":
        this.#running.delete(value.toolCallId);
        return void sheet.begin(
          value.toolCallId,
          "wait",
          value.signal ? `Signal: ${value.signal}` : "Sleeping",
        );
      case "childStarted": {
        const name = value.background ? "Background call" : `Child: ${value.agentId}`;
        const span = sheet.open(value.toolCallId) ?? sheet.begin(value.toolCallId, "tool", name);
        Object.assign(span, { name, childSessionId: value.sessionId });
        this.#running.delete(value.toolCallId);
        return;
      }
      case "toolFinished":
        return this.#finish(value.toolCallId, value.name, value.outcome);
    }
  }

  #finish(id: string, name: string, outcome: ToolOutcome): void {
    const { sheet } = this;
    const detail = humanize(ToolOutcome[outcome]);
    this.#pending.delete(id);
    this.#running.delete(id);
    if (outcome === ToolOutcome.SUCCEEDED || outcome === ToolOutcome.PENDING)
      return void sheet.end(id, { detail });
    const isCut = outcome === ToolOutcome.CANCELLED || outcome === ToolOutcome.UNKNOWN;
    const ending: Partial<Span> = {
      detail: outcome === ToolOutcome.UNKNOWN ? "Outcome unknown" : detail,
      mark: isCut && sheet.open(id) ? "cut" : "failed",
    };
    // A call that was never run has no bar yet.
    this.#ended.set(id, sheet.end(id, ending) ?? sheet.add("tool", name, ending));
  }

  #addPart({ kind }: Part): void {
    if (kind.case === "toolCall") this.#pending.add(kind.value.id);
    if (kind.case !== "toolResult") return;
    const span = this.#ended.get(kind.value.toolCallId);
    if (span) span.reason = textOf(kind.value.content.slice(-1));
  }

  #addApproval({ case: type, value }: Event["payload"]): void {
    if (type === "approvalResolved" && value.approval)
      this.sheet.end(value.approval.id, { detail: verdictOf(value.approval).text });
    if (type !== "approvalRequested" || !value.approval) return;
    const { id, kind, toolCall, reason } = value.approval;
    if (kind === ApprovalKind.UNKNOWN_OUTCOME) this.sheet.end(toolCall?.id ?? "", { ...unanswered, reason });
    this.sheet.begin(id, "wait", "Waiting for a person", { detail: summaryOf(value.approval).title });
  }

  #addCheck({ case: type, value }: Event["payload"]): void {
    const { sheet } = this;
    if (type === "checkRequested" && value.kind === CheckKind.VERIFY) {
      sheet.end(value.toolCallId, { ...unanswered, reason: value.reason });
      // The check's own bar has the same id, and so ends this one.
      if (value.startTime && value.check)
        sheet.begin(value.check.id, "retry", "Waiting to check again", { untilMs: msOf(value.startTime) });
    }
    if (type !== "checkFinished") return;
    const { checkCallId, name, outcome, error } = value;
    if (sheet.open(checkCallId)?.kind !== "tool") sheet.begin(checkCallId, "tool", `Check: ${name}`);
    sheet.end(checkCallId, {
      detail: humanize(CheckOutcome[outcome]),
      mark: outcome === CheckOutcome.FAILED ? "failed" : undefined,
      reason: error,
    });
  }
}
