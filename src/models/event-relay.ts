import { finished, type Readable } from "node:stream";
import { createParser } from "eventsource-parser";
import { type Bypass, heldCharacters } from "./bypass.js";

/** Reads a provider's event stream, and gives the package a stream of what does not go round it. */
export function relayEvents(
  body: Readable,
  bypass: Bypass,
  mend = (json: string) => json,
): ReadableStream<Uint8Array> {
  const decoder = new TextDecoder();
  const passed: string[] = [];
  const parser = createParser({
    maxBufferSize: heldCharacters,
    onEvent({ data }) {
      for (const each of bypass.pass(data)) passed.push(mend(each));
    },
    onError(error) {
      if (error.type === "max-buffer-size-exceeded") throw error;
    },
  });
  let open = true;
  return new ReadableStream({
    start(output) {
      const flush = () => {
        if (passed.length > 0 && open) output.enqueue(Buffer.from(passed.splice(0).map(toEvent).join("")));
      };
      body.on("data", (bytes: Buffer) => {
        try {
          parser.feed(decoder.decode(bytes, { stream: true }));
        } catch (error) {
          body.destroy(error as Error);
        }
        // Deferred, so that a burst of events is one chunk for the package.
        if (passed.length > 0) queueMicrotask(flush);
      });
      finished(body, (error) => {
        passed.push(...bypass.endRun());
        flush();
        if (error) output.error(error);
        else if (open) output.close();
        open = false;
      });
    },
    cancel() {
      open = false;
      body.destroy();
    },
  });
}

export function toEvent(data: string): string {
  return `data: ${data.replace(/\r\n?|\n/g, "\ndata: ")}\n\n`;
}
