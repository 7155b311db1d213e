import { encode } from "../../base/codec/encode.js";
import { make } from "../../base/codec/make.js";
import {
  type CallerTool,
  type Limits,
  type NewSession,
  type Session,
  SessionSchema,
  type TurnSettings,
  TurnSettingsSchema,
} from "../../base/contract.js";
import { takesObjects } from "../../base/json/schema/keywords.js";
import { limits } from "../../base/limits.js";
import {
  checkBytes,
  checkCount,
  checkDuration,
  checkLabels,
  checkName,
  invalid,
} from "../../base/validate.js";
import { pacer } from "../../base/waiting.js";
import type { Plain } from "../../engine/session/state/head.js";
import type { Catalog } from "../catalog/catalog.js";
import { parseObject, schemaProblem } from "../tools/arguments.js";

/** Validates a client's description of a session, and returns its record. */
export async function sessionToCreate(prefix: string, given: Plain<NewSession>): Promise<Session> {
  const { agentId, title, labels, userId, projectId, externalId, tools } = given;
  checkName(`${prefix}agent_id`, agentId);
  checkName(`${prefix}title`, title, limits.titleCharacters);
  checkName(`${prefix}user_id`, userId);
  checkName(`${prefix}project_id`, projectId);
  checkName(`${prefix}external_id`, externalId);
  checkLabels(`${prefix}labels`, labels);
  if (tools.length > 0) await checkTools(`${prefix}tools`, tools);
  return make(SessionSchema, { agentId, title, labels, userId, projectId, externalId, tools });
}

/** Validates and returns a turn's settings, or undefined if it has none. */
export async function settingsOf(
  catalog: Catalog,
  given: Plain<TurnSettings>,
): Promise<TurnSettings | undefined> {
  const { contextJson, stateJson, overrides, outputSchemaJson, toolCall, replay, tools, withoutTools } =
    given;
  const fields = [
    contextJson,
    stateJson,
    overrides,
    outputSchemaJson,
    toolCall,
    replay,
    tools.length,
    withoutTools,
    given.leftTurnIds.length,
  ];
  if (!fields.some(Boolean)) return undefined;
  if (withoutTools && (toolCall || tools.length > 0))
    throw invalid("without_tools", "cannot be given with tools or tool_call");
  if (tools.length > 0) await checkTools("tools", tools);
  checkObject("context_json", contextJson);
  checkObject("state_json", stateJson);
  await checkSchema("output_schema_json", outputSchemaJson);
  if (overrides) {
    const { model, instructions, temperature = 0 } = overrides;
    if (model && !catalog.models.has(model)) {
      throw invalid("overrides.model", `must be one of ${[...catalog.models.keys()].join(", ")}`);
    }
    checkBytes("overrides.instructions", instructions, limits.settingBytes);
    if (!(temperature >= 0 && temperature <= 2))
      throw invalid("overrides.temperature", "must be from 0 to 2");
    if (overrides.limits) checkLimits(overrides.limits);
  }
  return make(TurnSettingsSchema, {
    contextJson,
    stateJson,
    overrides,
    outputSchemaJson,
    toolCall,
    replay,
    tools,
    withoutTools,
    leftTurnIds: given.leftTurnIds,
  });
}

function checkLimits({ maxSteps, maxTokens, maxCost, maxRunDuration }: Limits): void {
  if (maxSteps < 0 || maxSteps > limits.steps)
    throw invalid("overrides.limits.max_steps", `must be from 1 to ${limits.steps}`);
  if (maxTokens < 0) throw invalid("overrides.limits.max_tokens", "must not be negative");
  if (!(maxCost >= 0 && maxCost < Infinity))
    throw invalid("overrides.limits.max_cost", "must be a number, and not negative");
  checkDuration(
    "overrides.limits.max_run_duration",
    maxRunDuration,
    [limits.leastRunMs, limits.runMs],
    limits.runMs,
  );
}

async function checkTools(field: string, tools: CallerTool[]): Promise<void> {
  checkCount(field, tools, limits.callerTools);
  checkBytes(field, encode(SessionSchema, { tools }), limits.callerToolBytes);
  const pace = pacer();
  for (const [index, { name, inputSchemaJson, timeout }] of tools.entries()) {
    await pace();
    const at = `${field}[${index}]`;
    if (!/^[a-zA-Z_][\w-]{0,63}$/.test(name))
      throw invalid(`${at}.name`, "must be up to 64 letters, digits, _ or -, and begin with a letter or _");
    if (tools.findIndex((other) => other.name === name) < index)
      throw invalid(`${at}.name`, `repeats ${name}`);
    const schema = await checkSchema(`${at}.input_schema_json`, inputSchemaJson);
    if (schema && !takesObjects(schema))
      throw invalid(`${at}.input_schema_json`, 'must have the type "object"');
    checkDuration(`${at}.timeout`, timeout, [1, limits.callerToolMs], limits.callerToolMs);
  }
}

async function checkSchema(field: string, json: string): Promise<Record<string, unknown> | undefined> {
  const schema = checkObject(field, json);
  const problem = schema && (await schemaProblem(schema));
  if (problem) throw invalid(field, problem);
  return schema;
}

function checkObject(field: string, json: string): Record<string, unknown> | undefined {
  if (!json) return undefined;
  checkBytes(field, json, limits.settingBytes);
  const checked = parseObject(json, "it");
  if ("problem" in checked) throw invalid(field, `must be a JSON object: ${checked.problem}`);
  return checked.value;
}
