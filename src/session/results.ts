import { create } from "@bufbuild/protobuf";
import { PartSchema, Role, ToolOutcome } from "../contract.js";
import { textPart } from "../parts.js";
import type { OpenCall } from "./head.js";
import type { Transition } from "./transition.js";

/** Gives a call its one result. The model's own message is never changed, so the result tells of an edit. */
export function closeCall(transition: Transition, call: OpenCall, outcome: ToolOutcome, text: string): void {
  const { id: toolCallId, name } = call;
  const content = [textPart(text)];
  if (call.edited) content.unshift(textPart(`A person edited the arguments to ${call.argumentsJson}\n`));
  const result = { toolCallId, name, content, outcome, isError: outcome !== ToolOutcome.SUCCEEDED };
  transition.emit({ case: "toolFinished", value: { toolCallId, name, outcome } });
  transition.addMessage(Role.TOOL, [create(PartSchema, { kind: { case: "toolResult", value: result } })]);
}

/** Closes a call that no tool answered. If it was ever started its outcome is unknown, whatever the cause. */
export function closeUnrun(transition: Transition, call: OpenCall, outcome: ToolOutcome, why: string): void {
  if (call.attempts === 0) {
    closeCall(transition, call, outcome, `The call was not run: ${why}`);
  } else {
    const text = `The call was started and its outcome is unknown; it may or may not have had its effect: ${why}`;
    closeCall(transition, call, ToolOutcome.UNKNOWN, text);
  }
}
