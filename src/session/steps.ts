import { type Message, Role } from "../contract.js";
import { textOf } from "../parts.js";
import { dispatchCalls, type Verdict } from "./calls.js";
import type { Transition } from "./transition.js";
import { completeTurn } from "./turns.js";

export interface TextRun {
  kind: "text" | "reasoning";
  text: string;
}

export interface AppendDeltas {
  type: "appendDeltas";
  messageId: string;
  deltas: readonly TextRun[];
}

export interface CompleteStep {
  type: "completeStep";
  /** The deltas not yet sent. */
  deltas: readonly TextRun[];
  message: Pick<Message, "id" | "parts" | "incomplete" | "provider" | "model" | "usage">;
  /** For the message's calls, so that starting them takes no commit of its own. */
  verdicts: readonly Verdict[];
}

export function appendDeltas(
  transition: Transition,
  { messageId, deltas }: Omit<AppendDeltas, "type">,
): void {
  for (const { kind, text } of deltas) {
    transition.emit({ case: kind === "text" ? "textDelta" : "reasoningDelta", value: { messageId, text } });
  }
}

export function completeStep(transition: Transition, { deltas, message, verdicts }: CompleteStep): void {
  appendDeltas(transition, { messageId: message.id, deltas });
  transition.addMessage(Role.ASSISTANT, message.parts, message);
  if (transition.turn.calls.length > 0) dispatchCalls(transition, verdicts);
  else completeTurn(transition, textOf(message.parts), message.incomplete);
}
