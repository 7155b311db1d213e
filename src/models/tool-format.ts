import { createHash } from "node:crypto";
import type { LanguageModelV3FunctionTool } from "@ai-sdk/provider";
import type { ToolDefinition } from "../tools/tool.js";

export function toFunctionTool(tool: ToolDefinition): LanguageModelV3FunctionTool {
  return {
    type: "function",
    name: wireName(tool.name),
    description: tool.description.toWellFormed(),
    // Providers refuse a schema that leaves these two unsaid.
    inputSchema: { type: "object", properties: {}, ...wireObject(JSON.stringify(tool.inputSchema)) },
  };
}

/** A name that every provider accepts. The digest keeps apart two names that are mended alike. */
export function wireName(name: string): string {
  if (/^[a-zA-Z_][\w-]{0,63}$/.test(name)) return name;
  const digest = createHash("sha256").update(name).digest("hex").slice(0, 8);
  const mended = name.replace(/[^\w-]/g, "_").replace(/^(?=[\d-])/, "_");
  return `${mended.slice(0, 55)}_${digest}`;
}

/** The object in `json`, or an empty one: providers refuse anything else, even from their own model. */
export function wireObject(json: string): object {
  try {
    const value: unknown = JSON.parse(json, wellFormed);
    return isObject(value) ? value : {};
  } catch {
    return {};
  }
}

/** Valid JSON text can spell a lone surrogate with an escape, and one would spoil every later request. */
function wellFormed(_key: string, value: unknown): unknown {
  if (typeof value === "string") return value.toWellFormed();
  if (!isObject(value)) return value;
  return Object.fromEntries(Object.entries(value).map(([key, field]) => [key.toWellFormed(), field]));
}

function isObject(value: unknown): value is object {
  return typeof value === "object" && value !== null && !Array.isArray(value);
}
