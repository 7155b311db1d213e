import { ModelError } from "../model.js";

/** Returns the error for a reply that is JSON, but not what its format allows. Like invalid JSON, it is retried. */
export function malformed(why: string): ModelError {
  return new ModelError("unavailable", `The model's reply does not follow its format: ${why}.`);
}

/**
 * Runs code that reads a reply. The readers take a format's types on trust, since checking every event would cost more
 * than reading it, so a field of the wrong type shows as a `TypeError`, and a very deep one as a `RangeError`.
 */
export function reading<Result>(read: () => Result): Result {
  try {
    return read();
  } catch (error) {
    if (error instanceof TypeError) throw malformed("a field is missing or has the wrong type");
    throw error instanceof RangeError ? malformed("a value nests too deeply") : error;
  }
}
