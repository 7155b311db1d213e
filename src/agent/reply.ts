import { create } from "@bufbuild/protobuf";
import { v7 as newId } from "uuid";
import { type Part, PartSchema, type Usage, UsageSchema } from "../contract.js";
import { limits } from "../limits.js";
import { ModelError, type ModelRequest } from "../models/model.js";
import { callsOf } from "../parts.js";
import type { TextRun } from "../session/steps.js";
import { clip, normalise } from "../text.js";
import { modelText } from "./draft.js";

/** A rough figure, used only where a provider reports none. */
export const bytesPerToken = 4;

/** A model's parts as they are stored: normalised, within the limits, and each call with an id of our own. */
export function acceptParts(parts: readonly Part[]): Part[] {
  const calls = callsOf(parts).length;
  if (calls > limits.callsPerStep) {
    throw new ModelError(
      `The model made ${calls} tool calls at once; the limit is ${limits.callsPerStep}.`,
      false,
    );
  }
  const content = bytesOf(parts);
  const state = parts.reduce((sum, part) => sum + part.providerState.length, 0);
  if (Math.max(content, state) > limits.replyBytes) {
    throw new ModelError(`The model's reply is past the limit of ${limits.replyBytes} bytes.`, false);
  }
  return parts.map(acceptPart);
}

export function partsOfRuns(runs: readonly TextRun[]): Part[] {
  return runs.map(({ kind, text }) => create(PartSchema, { kind: { case: kind, value: text } }));
}

export function estimateUsage(
  { instructions, messages, tools }: ModelRequest,
  reply: readonly Part[],
): Usage {
  const definitions = JSON.stringify(tools).length;
  const prompt = messages.reduce((sum, { parts }) => sum + bytesOf(parts), instructions.length + definitions);
  return create(UsageSchema, {
    inputTokens: BigInt(Math.ceil(prompt / bytesPerToken)),
    outputTokens: BigInt(Math.ceil(bytesOf(reply) / bytesPerToken)),
    estimated: true,
  });
}

function acceptPart(part: Part): Part {
  const { kind } = part;
  if (kind.case === "text" || kind.case === "reasoning") {
    return { ...part, kind: { case: kind.case, value: modelText(kind.value) } };
  }
  if (kind.case !== "toolCall") return part;
  const name = clip(kind.value.name, limits.nameCharacters);
  const argumentsJson = normalise(kind.value.argumentsJson).trim()
    ? normalise(kind.value.argumentsJson)
    : "{}";
  return { ...part, kind: { case: "toolCall", value: { ...kind.value, id: newId(), name, argumentsJson } } };
}

function bytesOf(parts: readonly Part[]): number {
  return parts.reduce((sum, { kind }) => {
    if (kind.case === "toolResult") return sum + bytesOf(kind.value.content);
    return sum + Buffer.byteLength(kind.case === "toolCall" ? kind.value.argumentsJson : (kind.value ?? ""));
  }, 0);
}
