import { finished, PassThrough, Readable } from "node:stream";
import { ErrorReason } from "../contract.js";
import { Refusal } from "../session/refusal.js";

export function objectNotFound(): Refusal {
  return new Refusal(ErrorReason.BLOB_NOT_FOUND, "The blob store does not hold this content.");
}

export function objectsUnavailable(cause: unknown): Refusal {
  const message = "The blob store is unavailable. Retry, with the same request_id if the call takes one.";
  return new Refusal(ErrorReason.STORE_UNAVAILABLE, message, {}, { cause });
}

/** Runs a write, and tells the content's own failure from the store's. A stream is destroyed either way. */
export async function writeThrough(
  content: Uint8Array | Readable,
  write: (chunks: AsyncIterable<Uint8Array>) => Promise<unknown>,
): Promise<void> {
  // The stream may fail before the store starts to read it, and an unheard error ends the process.
  const source = (content instanceof Uint8Array ? Readable.from([content]) : content).on("error", () => {});
  let failure: { error: unknown } | undefined;
  async function* chunks(): AsyncIterable<Uint8Array> {
    try {
      for await (const chunk of source) yield typeof chunk === "string" ? Buffer.from(chunk) : chunk;
    } catch (error) {
      failure = { error };
      throw error;
    }
  }
  try {
    await write(chunks());
  } catch (error) {
    throw failure ? failure.error : objectsUnavailable(error);
  } finally {
    source.destroy();
  }
}

/** The same bytes, with a break part way as a refusal. Destroying the result releases `source`. */
export function readThrough(source: Readable): Readable {
  const result = new PassThrough();
  finished(source, (error) => error && result.destroy(objectsUnavailable(error)));
  finished(result, () => source.destroy());
  return source.pipe(result);
}
