import { createReadStream } from "node:fs";
import { buffer } from "node:stream/consumers";
import { ConfigError } from "../../base/config-error.js";
import { messageOf } from "../../base/text.js";

const unreadable: Record<string, string> = {
  ENOENT: "no such file",
  EISDIR: "expected a file, got a folder",
  EACCES: "permission denied",
  ERR_ENCODING_INVALID_ENCODED_DATA: "expected UTF-8 text; save the file as UTF-8",
};

/** Reads a text file that the user named. Throws a `ConfigError` that says why if it cannot. */
export async function readTextFile(path: string, maxBytes: number): Promise<string> {
  try {
    const bytes = await buffer(createReadStream(path, { end: maxBytes }));
    if (bytes.length > maxBytes) throw new Error(`expected at most ${maxBytes} bytes`);
    return decodeSavedText(bytes);
  } catch (error) {
    const { code = "" } = error as NodeJS.ErrnoException;
    throw new ConfigError(`${path}: ${unreadable[code] ?? messageOf(error)}`);
  }
}

/** Decodes UTF-8, or UTF-16 with a byte order mark, which is what PowerShell's `>` saves. Throws if it is invalid. */
export function decodeSavedText(bytes: Buffer): string {
  const encoding = { fffe: "utf-16le", feff: "utf-16be" }[bytes.toString("hex", 0, 2)] ?? "utf-8";
  return new TextDecoder(encoding, { fatal: true }).decode(bytes);
}
