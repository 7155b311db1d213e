import type { LanguageModelV3FunctionTool } from "@ai-sdk/provider";
import { isJsonObject } from "../objects.js";
import type { ToolDefinition } from "../tools/tool.js";
import { wireName } from "../tools/wire-name.js";
import { plainSchema } from "./tool-schema.js";

/** Every step sends every tool. */
const plainSchemas = new WeakMap<object, object>();

export function toFunctionTool(tool: ToolDefinition): LanguageModelV3FunctionTool {
  const inputSchema =
    plainSchemas.get(tool.inputSchema) ?? plainSchema(wireObject(JSON.stringify(tool.inputSchema)));
  plainSchemas.set(tool.inputSchema, inputSchema);
  return {
    type: "function",
    name: wireName(tool.name),
    description: tool.description.toWellFormed(),
    inputSchema,
  };
}

/** The object in `json`, or an empty one: providers refuse anything else, even from their own model. */
export function wireObject(json: string): Record<string, unknown> {
  try {
    const value: unknown = JSON.parse(json, wellFormed);
    return isJsonObject(value) ? value : {};
  } catch {
    return {};
  }
}

/** Valid JSON text can spell a lone surrogate with an escape, and one would spoil every later request. */
function wellFormed(_key: string, value: unknown): unknown {
  if (typeof value === "string") return value.toWellFormed();
  if (!isJsonObject(value)) return value;
  return Object.fromEntries(Object.entries(value).map(([key, field]) => [key.toWellFormed(), field]));
}
