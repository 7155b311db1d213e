import {
  type ContextCompacted,
  FailureReason,
  type InputExcluded,
  type Message,
  Role,
  type SentRequest,
} from "../../../base/contract.js";
import { limits } from "../../../base/limits.js";
import { textOf, textPart } from "../../../base/parts.js";
import { budgetFailure } from "../state/budget.js";
import { dispatchCalls, type Verdict } from "./calls.js";
import { completeTurn, failTurn, withdrawDraft } from "./endings.js";
import { isStuck } from "./repeats.js";
import { emitStart } from "./results.js";
import type { Transition } from "./transition.js";

export interface TextRun {
  kind: "text" | "reasoning";
  text: string;
}

/** More of a call's arguments. */
export interface CallRun {
  readonly kind: { readonly id: string; readonly name: string };
  text: string;
}

export type Delta = TextRun | CallRun;

export interface AppendDeltas {
  type: "appendDeltas";
  messageId: string;
  deltas: readonly Delta[];
}

/** A toolset or a request's setup, under its digest. One that is not shared is deleted with the last session that uses it. */
export interface Revision {
  readonly id: string;
  readonly value: object;
  readonly isShared: boolean;
}

/** What a model was sent, with the revisions that this names and that must be stored in the same commit. */
export interface StepRecord {
  readonly request: SentRequest;
  readonly revisions: readonly Revision[];
}

export interface CompleteStep {
  type: "completeStep";
  /** The deltas not yet sent. */
  deltas: readonly Delta[];
  message: Pick<Message, "id" | "parts" | "incomplete" | "provider" | "model" | "usage"> &
    Partial<Pick<Message, "toolsetRevision">>;
  record?: StepRecord;
  /** Verdicts on the message's calls, included so that starting the calls needs no separate commit. */
  verdicts: readonly Verdict[];
  /** The result of validating the message against the output schema, if there is one. */
  output?: { json: string } | { problem: string };
  /** Set if the message's calls stand for a model call that may have had effects, and so are started already. */
  hasBegun?: true;
}

/** A change to what the model is sent. */
export type ContextEdit =
  { case: "contextCompacted"; value: ContextCompacted } | { case: "inputExcluded"; value: InputExcluded };

export interface EditContext {
  type: "editContext";
  edits: readonly ContextEdit[];
}

export function appendDeltas(
  transition: Transition,
  { messageId, deltas }: Omit<AppendDeltas, "type">,
): void {
  if (transition.turn.draft?.messageId !== messageId) withdrawDraft(transition);
  for (const { kind, text } of deltas) {
    transition.emit(
      typeof kind === "string"
        ? { case: kind === "text" ? "textDelta" : "reasoningDelta", value: { messageId, text } }
        : { case: "toolCallDelta", value: { messageId, toolCallId: kind.id, name: kind.name, text } },
    );
  }
}

export function completeStep(
  transition: Transition,
  { deltas, message, record, verdicts, output, hasBegun }: CompleteStep,
): void {
  appendDeltas(transition, { messageId: message.id, deltas });
  transition.addMessage(Role.ASSISTANT, message.parts, { ...message, request: record?.request });
  const { turn } = transition;
  if (hasBegun) {
    for (const call of turn.calls) emitStart(transition, call);
    return transition.schedule({ lostCall: undefined });
  }
  if (isStuck(turn) && !turn.stop) {
    const message = `The model made the same calls, with the same results, ${limits.repeats} times in a row.`;
    return failTurn(transition, { reason: FailureReason.REPEATED_CALLS, message, retryable: false });
  }
  if (turn.calls.length > 0) return dispatchCalls(transition, verdicts);
  if (turn.steering?.length && !turn.stop && !budgetFailure(turn)) return;
  if (output && "problem" in output && !turn.stop) return rejectOutput(transition, output.problem);
  const outputJson = output && "json" in output ? output.json : "";
  completeTurn(transition, {
    outputText: textOf(message.parts),
    outputIncomplete: message.incomplete,
    outputJson,
  });
}

export function editContext(transition: Transition, { edits }: EditContext): void {
  for (const edit of edits) transition.emit(edit);
}

function rejectOutput(transition: Transition, problem: string): void {
  if ((transition.turn.repairs ?? 0) >= limits.outputRepairs) {
    const message = `The answer does not fit the output schema, even after ${limits.outputRepairs} repairs: ${problem}`;
    return failTurn(transition, { reason: FailureReason.INVALID_OUTPUT, message, retryable: true });
  }
  transition.emit({ case: "outputRejected", value: { problem } });
  const request = `That answer does not fit the required JSON Schema: ${problem}\nReply with only the corrected JSON.`;
  transition.addMessage(Role.USER, [textPart(request)]);
}
