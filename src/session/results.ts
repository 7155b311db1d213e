import { create } from "@bufbuild/protobuf";
import { timestampFromMs } from "@bufbuild/protobuf/wkt";
import { PartSchema, Role, ToolOutcome } from "../contract.js";
import { textPart } from "../parts.js";
import type { OpenCall } from "./head.js";
import type { Transition } from "./transition.js";

/** Stores the intent to run a call; with a timeout, offers it to the session's caller. */
export function emitStart(transition: Transition, call: OpenCall, callerTimeoutMs?: number): void {
  const toolCall = { id: call.id, name: call.name, argumentsJson: call.argumentsJson };
  const expireTime = callerTimeoutMs
    ? timestampFromMs(transition.context.nowMs + callerTimeoutMs)
    : undefined;
  transition.emit({ case: "toolStarted", value: { toolCall, attempt: call.attempts + 1, expireTime } });
}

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
