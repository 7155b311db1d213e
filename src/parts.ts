import { create } from "@bufbuild/protobuf";
import { type File, type Part, PartSchema, type ToolCall } from "./contract.js";

export function textPart(text: string): Part {
  return create(PartSchema, { kind: { case: "text", value: text } });
}

/** The text parts, joined. */
export function textOf(parts: readonly Part[]): string {
  return parts.map(({ kind }) => (kind.case === "text" ? kind.value : "")).join("");
}

export function callsOf(parts: readonly Part[]): ToolCall[] {
  return parts.flatMap(({ kind }) => (kind.case === "toolCall" ? [kind.value] : []));
}

export function filesOf(parts: readonly Part[]): File[] {
  return parts.flatMap(({ kind }) => (kind.case === "file" ? [kind.value] : []));
}
