import type { ErrorObject, ValidateFunction } from "ajv";
import { clip, messageOf } from "../text.js";
import { parseExactly } from "./exact-json.js";
import { compileSchema } from "./json-schema.js";
import type { ToolDefinition } from "./tool.js";

const problemBytes = 2048;

/** By schema: its validator, or why it has none. */
const validators = new WeakMap<object, ValidateFunction | string>();

/**
 * The arguments exactly as written, if the tool's schema takes them: nothing is coerced, defaulted or
 * stripped, so what was approved is what runs. Otherwise a problem that a model or a person can act on.
 */
export function checkArguments(
  tool: ToolDefinition,
  json: string,
): { args: Record<string, unknown> } | { problem: string } {
  const validate = validatorOf(tool.inputSchema);
  if (typeof validate === "string") {
    return problem(`the input schema of ${tool.name} cannot be compiled: ${validate}`);
  }
  try {
    const args = json.trim() === "" ? {} : parseExactly(json);
    if (!isObject(args)) return problem("arguments must be a JSON object");
    return validate(args) ? { args } : problem((validate.errors ?? []).map(describe).join("; "));
  } catch (error) {
    const lead = error instanceof SyntaxError ? "arguments must be valid JSON: " : "";
    return problem(lead + messageOf(error));
  }
}

function validatorOf(schema: ToolDefinition["inputSchema"]): ValidateFunction | string {
  let validator = validators.get(schema);
  if (validator === undefined) {
    try {
      validator = compileSchema(schema);
    } catch (error) {
      validator = messageOf(error);
    }
    validators.set(schema, validator);
  }
  return validator;
}

/** Ajv's messages leave out which property is unwanted and which values are allowed. */
function describe({ instancePath, message, params }: ErrorObject): string {
  const detail: unknown =
    params.additionalProperty ?? params.unevaluatedProperty ?? params.allowedValues ?? params.allowedValue;
  return `arguments${instancePath} ${message}${detail === undefined ? "" : `: ${JSON.stringify(detail)}`}`;
}

function isObject(value: unknown): value is Record<string, unknown> {
  return typeof value === "object" && value !== null && !Array.isArray(value);
}

function problem(text: string): { problem: string } {
  return { problem: clip(text, problemBytes) };
}
