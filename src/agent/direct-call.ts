import { create } from "@bufbuild/protobuf";
import { v7 as newId } from "uuid";
import { FailureReason, PartSchema, type ToolCall, ToolOutcome } from "../contract.js";
import { limits } from "../limits.js";
import { textOf } from "../parts.js";
import type { Lease } from "../scheduler/lease.js";
import { clip } from "../text.js";
import type { Transcript } from "./transcript.js";

/**
 * The next step of a turn that is one tool call. The call joins the transcript as if a model had made it, so
 * the rules, approvals and recovery that follow are those of any call; its result then ends the turn.
 */
export async function takeDirectStep(lease: Lease, transcript: Transcript, call: ToolCall): Promise<unknown> {
  if (lease.turn.stepCalls === undefined) {
    const part = create(PartSchema, { kind: { case: "toolCall", value: { ...call, id: newId() } } });
    const message = { id: newId(), parts: [part], incomplete: false, provider: "", model: "" };
    return lease.send({ type: "completeStep", deltas: [], message, verdicts: [] });
  }
  const { entries } = await transcript.history();
  const { kind } = entries.flatMap(({ message }) => message.parts).findLast(isResult) ?? {};
  const result = kind?.case === "toolResult" ? kind.value : undefined;
  const text = textOf(result?.content ?? []);
  if (result?.outcome === ToolOutcome.SUCCEEDED) {
    return lease.send({
      type: "completeTurn",
      outputText: text,
      outputIncomplete: result.artifactPath !== "",
    });
  }
  const message = clip(text, limits.remarkBytes);
  return lease.send({
    type: "failTurn",
    failure: { reason: FailureReason.TOOL_CALL_FAILED, message, retryable: false },
  });
}

function isResult({ kind }: { kind: { case?: string } }): boolean {
  return kind.case === "toolResult";
}
