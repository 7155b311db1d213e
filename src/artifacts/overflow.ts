import { limits } from "../limits.js";
import type { Answer } from "../session/results.js";
import type { Tree } from "../store/files.js";
import { normalise, prefix } from "../text.js";
import type { Files } from "./files.js";

const previewBytes = 8 * 1024;

export const resultsFolder = "tool-results/";

/**
 * An answer as it is stored. Text past `maxBytes` goes to a file, and the model gets its start and the path.
 * Rejects only if the blob store is away and a message cannot hold the whole text either.
 */
export async function fitAnswer(
  files: Files,
  { tenant, sessionId }: Tree,
  callId: string,
  answer: Answer,
  maxBytes: number,
): Promise<Answer> {
  const { text, isError, changes } = answer;
  const bytes = Buffer.byteLength(text);
  if (bytes <= maxBytes) return { text: normalise(text), isError, changes };
  const blob = await files.blobs.put(tenant, Buffer.from(text)).catch((error: unknown) => {
    if (bytes > limits.toolResultBytes) throw error;
  });
  if (!blob) return { text: normalise(text), isError, changes };

  const path = `${resultsFolder}${callId}.txt`;
  const notice = `[This result is ${bytes} bytes, and is saved as ${path}. Use read_file or search_files for the rest. It begins:]\n`;
  const preview = normalise(prefix(text, Math.min(previewBytes, maxBytes - notice.length)));
  return { text: notice + preview, isError, changes, overflow: files.writing(sessionId, path, blob) };
}
