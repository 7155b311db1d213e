import type { Duration } from "@bufbuild/protobuf/wkt";
import { type Command, Option } from "commander";
import { BusyPolicy, type CallerTool, declareTools, type Rota, type RunRequest } from "../../client/index.js";
import { decimal, duration, flagName, integer, label, nonEmpty, repeated } from "../common/arguments.js";
import { deadline } from "../common/connect.js";
import { readDocument, readJson } from "../io/local-files.js";
import { excerpt } from "../output/printable.js";
import { configHelp } from "./session-config.js";

const busyPolicies = {
  enqueue: BusyPolicy.ENQUEUE,
  reject: BusyPolicy.REJECT,
  interrupt: BusyPolicy.INTERRUPT,
  steer: BusyPolicy.STEER,
};

/** The flags of `run`, `chat` and `turns regenerate`. */
export interface TurnFlags {
  agent?: string;
  agentVersion?: string;
  session?: string;
  config?: string;
  user?: string;
  label?: Record<string, string>;
  ifBusy?: keyof typeof busyPolicies;
  replace?: string;
  wait?: true;
  group?: string[];
  file?: string[];
  context?: string;
  state?: string;
  outputSchema?: string;
  tools?: string;
  model?: string;
  instructions?: string;
  temperature?: number;
  maxSteps?: number;
  maxTokens?: number;
  maxCost?: number;
  maxRunDuration?: Duration;
}

const messageFlags = [
  "agentVersion",
  "label",
  "context",
  "state",
  "outputSchema",
  "model",
  "instructions",
  "temperature",
  "maxSteps",
  "maxTokens",
  "maxCost",
  "maxRunDuration",
] as const;

export const waitHelp = "keep following while others decide, answer calls or resume the turn";

export function addTurnFlags(command: Command): Command {
  const forNewSession = (flags: string, help: string) =>
    new Option(flags, help).argParser(nonEmpty).conflicts(["session", "replace"]);
  command
    .optionsGroup("Session:")
    .option("--session <id>", "continue this session", nonEmpty)
    .addOption(
      new Option(
        "--if-busy <policy>",
        "what to do if the session has an active turn (default: enqueue)",
      ).choices(Object.keys(busyPolicies)),
    )
    .option("--replace <turn>", "replace this turn, which must be its session's latest", nonEmpty)
    .addOption(forNewSession("--config <file>", configHelp).conflicts("ifBusy"))
    .addOption(forNewSession("--user <id>", "the end user of a new session"))
    .option("--tools <json|file>", "tools that you run: a new session's, or else this turn's", nonEmpty);
  return addSettingFlags(command).option("--file <path>", "attach a file; may be repeated", repeated);
}

export function addSettingFlags(command: Command): Command {
  const int32 = 2 ** 31 - 1;
  return command
    .optionsGroup("Overrides, where the agent allows them:")
    .option("--model <name>", "use another of the server's models", nonEmpty)
    .option("--instructions <text>", "use these instructions in place of the agent's", nonEmpty)
    .option("--temperature <number>", "the sampling temperature, from 0 to 2", decimal(0, 2))
    .option("--max-steps <count>", "the most model calls in the turn", integer(1, int32))
    .option("--max-tokens <count>", "the most input and output tokens in the turn", integer(1))
    .option(
      "--max-cost <amount>",
      "the most that the turn may cost, by the server's prices",
      decimal(0.000001),
    )
    .option("--max-run-duration <duration>", "the longest that the turn may run, from 1m to 8h", duration)
    .optionsGroup("Turn:")
    .option("--agent <id>", "the agent (default: the session's, or by routing)", nonEmpty)
    .option("--agent-version <id>", "run this version of an agent, published or not", nonEmpty)
    .option("--label <key=value>", "a label for the turn; may be repeated", label)
    .option(
      "--context <json|file>",
      "a JSON object for this turn's tools and rules, which the model does not see",
      nonEmpty,
    )
    .option("--state <json|file>", "like --context, but the session keeps it", nonEmpty)
    .option("--output-schema <json|file>", "a JSON Schema that the answer must fit", nonEmpty)
    .option(
      "--group <name>",
      "a group of yours, for the approvals that you decide; may be repeated",
      repeated,
    )
    .option("--wait", waitHelp);
}

/** Builds the request that the flags describe, without its input. */
export async function turnRequest(rota: Rota, flags: TurnFlags): Promise<RunRequest> {
  const request = {
    agentId: flags.agent,
    agentVersionId: flags.agentVersion,
    labels: flags.label,
    ifBusy: flags.ifBusy && busyPolicies[flags.ifBusy],
    replaceTurnId: flags.replace,
    contextJson: await readJson("--context", flags.context),
    stateJson: await readJson("--state", flags.state),
    outputSchemaJson: await readJson("--output-schema", flags.outputSchema),
    overrides: overridesOf(flags),
  };
  const tools = await readTools(flags.tools);
  if (flags.session) return { ...request, sessionId: flags.session, tools };
  if (!flags.replace) return { ...request, newSession: { userId: flags.user, tools } };
  const { turn } = await rota.turns.getTurn({ turnId: flags.replace }, deadline);
  return { ...request, sessionId: turn?.sessionId, tools };
}

/** Returns the first given flag that applies only to a submitted message, if any. */
export function firstMessageFlag(flags: TurnFlags): string | undefined {
  const name = messageFlags.find((each) => flags[each] !== undefined);
  return name && flagName(name);
}

/** If the request creates a session, titles it with the start of `text`. */
export function withTitle(request: RunRequest, text: string): RunRequest {
  if (!request.newSession) return request;
  return { ...request, newSession: { ...request.newSession, title: excerpt(text, 80) } };
}

/** Returns only the overrides that were given, because even an empty one needs the agent's permission. */
function overridesOf(flags: TurnFlags): RunRequest["overrides"] {
  const ifAny = <Fields extends object>(fields: Fields) =>
    Object.values(fields).some((value) => value !== undefined) ? fields : undefined;
  const { model, instructions, temperature, maxSteps, maxCost, maxRunDuration } = flags;
  const maxTokens = flags.maxTokens === undefined ? undefined : BigInt(flags.maxTokens);
  const limits = ifAny({ maxSteps, maxTokens, maxCost, maxRunDuration });
  return ifAny({ model, instructions, temperature, limits });
}

/** Reads `--tools`: tools by name, as in `{ lookup: { description, inputSchema, timeout, retrySafe } }`. */
export async function readTools(source: string | undefined): Promise<CallerTool[]> {
  if (source === undefined) return [];
  // Imported lazily, so that every other command starts quickly.
  const [{ check }, { toolsSchema }] = await Promise.all([
    import("../../config/reading/read.js"),
    import("./tools-schema.js"),
  ]);
  return declareTools(check(toolsSchema, await readDocument("--tools", source), "--tools"));
}
