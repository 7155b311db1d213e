/** Mends what a compatible server gets wrong, before the AI SDK package reads it. */
import { z } from "zod";
import { CallSorter, callFragment } from "./call-sorter.js";

const message = z.looseObject({ tool_calls: z.array(callFragment).nullish() });
const chunk = z.looseObject({ choices: z.array(z.looseObject({ delta: message.nullish() })) });
const completion = z.looseObject({
  choices: z.array(z.object({ message, finish_reason: z.string().nullish() })),
});

/** For the data of one stream's events, in order. What it does not recognise passes through. */
export function chunkMender(): (json: string) => string {
  const sorter = new CallSorter();
  return (json) => mendChunk(json, sorter);
}

function mendChunk(json: string, sorter: CallSorter): string {
  const parsed = json.includes('"tool_calls"') ? read(chunk, json) : undefined;
  const delta = parsed?.choices[0]?.delta;
  if (!delta?.tool_calls) return json;
  delta.tool_calls = delta.tool_calls.map((fragment) => sorter.sort(fragment));
  return JSON.stringify(parsed);
}

/** The completion in a form that also reads as a chunk. */
export function mendWhole(json: string): string {
  const parsed = read(completion, json);
  if (!parsed) return json;
  const choices = parsed.choices.map(({ message, finish_reason }) => {
    const tool_calls = message.tool_calls?.map((call, index) => ({
      ...call,
      index,
      function: { ...call.function, arguments: call.function?.arguments ?? "" },
    }));
    const mended = { ...message, tool_calls };
    return { message: mended, delta: mended, finish_reason: finish_reason ?? "stop" };
  });
  return JSON.stringify({ ...parsed, choices });
}

function read<T>(schema: z.ZodType<T>, json: string): T | undefined {
  try {
    return schema.parse(JSON.parse(json));
  } catch {
    return undefined;
  }
}
