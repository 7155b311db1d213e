import { durationFromMs } from "@bufbuild/protobuf/wkt";
import { call, startModelDouble } from "./model-double.js";
import { startRota } from "./rota.js";
import { say } from "./turns.js";

export const span = durationFromMs;

export const locate = {
  name: "locate",
  description: "Says where an order is.",
  inputSchemaJson: '{"type":"object","properties":{"order":{"type":"integer"}},"required":["order"]}',
};

/** The fields of a submit that creates a session with the caller's tool `locate`. */
export const declaring = (changes = {}) => ({ newSession: { tools: [{ ...locate, ...changes }] } });

/** An agent with no tools of its own. It greets "hello"; otherwise it makes `calls` and repeats their results. */
export async function openDesk({
  calls = [call("locate", { order: 7 })],
  agent,
  start = startRota,
  ...rest
} = {}) {
  const model = await startModelDouble(({ input, step, results }) => {
    if (input === "hello") return ["hi"];
    return step === 0 ? calls : [results.join(",") || "nothing"];
  });
  const config = { models: { main: model.config }, agents: { desk: { model: "main", ...agent } }, ...rest };
  return { model, config, rota: await start(config) };
}

export async function claim(rota, rest = {}) {
  return (await rota.turns.claimToolCalls({ toolNames: ["locate"], ...rest })).calls;
}

export function answer(rota, turn, toolCall, text, rest = {}) {
  return rota.turns.submitToolResult({
    turnId: turn.id,
    toolCallId: toolCall.id,
    content: say(text),
    ...rest,
  });
}
