import { createParser } from "eventsource-parser";
import { z } from "zod";
import { CallSorter, callFragment } from "./call-sorter.js";

const eventCharacters = 64 * 1024 * 1024;

const message = z.looseObject({ tool_calls: z.array(callFragment).nullish() });
const chunk = z.looseObject({ choices: z.array(z.looseObject({ delta: message.nullish() })) });
const completion = z.looseObject({
  choices: z.array(z.object({ message, finish_reason: z.string().nullish() })),
});

/**
 * A `fetch` that mends what OpenAI-compatible servers get wrong before the AI SDK package reads it.
 * Whatever it does not recognise passes through, for the package to report.
 */
export function mendingFetch(send: typeof fetch, streaming: boolean): typeof fetch {
  return async (url, init) => {
    const response = await send(url, init);
    if (!response.ok || !response.body) return response;
    if (streaming && !response.headers.get("content-type")?.includes("application/json")) {
      return new Response(mendStream(response.body));
    }
    const body = mendWhole(await response.text());
    // A server that ignores `stream: true` has sent, in effect, a stream of one chunk.
    return new Response(streaming ? event(body) : body);
  };
}

/** In one stage, because each stage of a web stream costs every delta. */
function mendStream(body: ReadableStream<Uint8Array>): ReadableStream<Uint8Array> {
  const [sorter, decoder] = [new CallSorter(), new TextDecoder()];
  const mended: string[] = [];
  const parser = createParser({
    maxBufferSize: eventCharacters,
    onEvent: ({ data }) => mended.push(event(mendChunk(data, sorter))),
    onError(error) {
      if (error.type === "max-buffer-size-exceeded") throw error;
    },
  });
  return body.pipeThrough(
    new TransformStream({
      transform(bytes, output) {
        parser.feed(decoder.decode(bytes, { stream: true }));
        if (mended.length > 0) output.enqueue(Buffer.from(mended.splice(0).join("")));
      },
    }),
  );
}

function mendChunk(json: string, sorter: CallSorter): string {
  const parsed = json.includes('"tool_calls"') ? read(chunk, json) : undefined;
  const delta = parsed?.choices[0]?.delta;
  if (!delta?.tool_calls) return json;
  delta.tool_calls = delta.tool_calls.map((fragment) => sorter.sort(fragment));
  return JSON.stringify(parsed);
}

/** The completion in a form that also reads as a chunk. */
function mendWhole(json: string): string {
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

function event(data: string): string {
  return `data: ${data.replace(/\r\n?|\n/g, "\ndata: ")}\n\n`;
}
