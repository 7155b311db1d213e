/** The CEL of a rule's `preview` and `verify`: the arguments of a check, and what its answer means. */

import { hash } from "node:crypto";
import { checkJsonWidth } from "../../../base/codec/count.js";
import { CheckKind, CheckOutcome } from "../../../base/contract.js";
import { digest } from "../../../base/digest.js";
import { parseLossless, stringifyLossless } from "../../../base/json/lossless.js";
import { limits } from "../../../base/limits.js";
import { isJsonObject } from "../../../base/objects.js";
import { clip, normalise } from "../../../base/text.js";
import { computeOffThread, evaluateOffThread } from "../../../config/values/cel.js";
import type { Variables } from "../../../config/values/condition.js";
import { type CheckPlan, failedReading, type Reading } from "../../../engine/session/commands/checks.js";
import type { ActiveTurn, OpenCall } from "../../../engine/session/state/head.js";
import { wireName } from "../../models/wire-name.js";
import { variablesFor } from "../../tools/policy.js";
import type { ToolAnswer } from "../../tools/tool.js";
import type { Assignment } from "../assignment/assignment.js";

type CheckedCall = Pick<OpenCall, "id" | "name" | "argumentsJson" | "key">;
type Facts = Pick<Assignment, "userId" | "context" | "state">;

export async function planCheck(
  kind: CheckKind,
  { tool, args, expression = "" }: { tool: string; args: string; expression?: string },
  call: CheckedCall,
  facts: Facts,
): Promise<CheckPlan> {
  const plan = { kind, name: wireName(tool), argumentsJson: "", expression };
  const failed = (why: string) => ({ ...plan, error: `Its arguments, ${args}, ${why}.` });
  const { value, error } = await computeOffThread(args, variablesOf(call, facts));
  if (error !== undefined) return failed(`could not be evaluated: ${error}`);
  if (!isJsonObject(value)) return failed("are not a map");
  const argumentsJson = stringifyLossless(value);
  // They are stored in the turn beside those of the call, so they may be only a little longer.
  const limit = Buffer.byteLength(call.argumentsJson) + limits.noteBytes;
  return Buffer.byteLength(argumentsJson) > limit
    ? failed(`are longer than ${limit} bytes`)
    : { ...plan, argumentsJson };
}

/** Returns what the answer to a check means, or undefined if the call is no check. The whole answer is read. */
export async function readCheck(
  turn: ActiveTurn,
  checkCallId: string,
  answer: Pick<ToolAnswer, "text" | "isError" | "structured" | "files">,
  facts: Facts,
  maxResultBytes: number,
): Promise<Reading | undefined> {
  const { check, argumentsJson = "" } = turn.calls.find(({ id }) => id === checkCallId) ?? {};
  const call = turn.calls.find(({ id }) => id === check?.callId);
  if (!check || !call) return undefined;
  const { kind, expression } = check;
  const share = Math.min(limits.checkBytes, Math.floor(limits.stepCheckBytes / (turn.stepCalls ?? 1)));
  const text = normalise(answer.text);
  if (answer.isError) return failedReading(`It answered with an error: ${clip(text, limits.noteBytes)}`);

  const variables: Variables<"checked"> = {
    ...variablesOf(call, facts),
    result: answer.structured ? answer.structured() : jsonOrText(text),
  };
  if (kind === CheckKind.VERIFY) {
    const result = clip(text, Math.min(share, maxResultBytes));
    const { holds, error } = await evaluateOffThread(expression, variables);
    if (error !== undefined) return failedReading(`${expression} could not be evaluated: ${error}.`, result);
    return {
      outcome: holds ? CheckOutcome.HAPPENED : CheckOutcome.NOT_HAPPENED,
      result,
      error: "",
      digest: "",
    };
  }
  const part = expression ? await computeOffThread(expression, variables) : undefined;
  const files = answer.files?.map(({ data }) => hash("sha256", data));
  // If the part that matters cannot be picked out, all of it matters.
  const compared =
    part && part.error === undefined ? [part.value] : [variables.result, jsonOrText(text), files];
  return {
    outcome: CheckOutcome.PREVIEWED,
    result: clip(text, share) || "(It is empty.)",
    error: "",
    // An edit may point the preview at another thing, which nobody has seen however alike the two are.
    digest: digest([jsonOrText(argumentsJson), compared]),
  };
}

function variablesOf({ id, name, argumentsJson, key }: CheckedCall, facts: Facts): Variables<"check"> {
  const args = parseLossless(argumentsJson.trim() || "{}") as Record<string, unknown>;
  if (key) args[key.arg] = id;
  const { userId, context, state } = facts;
  return { ...variablesFor({ tool: name, args, userId, context, state }), callId: id };
}

function jsonOrText(text: string): unknown {
  try {
    checkJsonWidth(text);
    return parseLossless(text);
  } catch {
    return text;
  }
}
