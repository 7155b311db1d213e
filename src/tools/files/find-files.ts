import type { Files } from "../../artifacts/files.js";
import type { Artifact } from "../../contract.js";
import { limits } from "../../limits.js";
import { messageOf } from "../../text.js";
import { interruptibly } from "../interruptibly.js";
import type { Tool, ToolContext } from "../tool.js";
import { fileTool, folderOf, linesWithin, mistake } from "./file-tool.js";

const mostMatches = 200;
const longestMatchMs = 1000;
const shownCharacters = 300;
const place = { type: "string", description: "A folder or a file; all files if left out" };

export function listFiles(files: Files): Tool {
  return fileTool<{ path?: string }>({
    name: "list_files",
    description: "Lists this session's files with their sizes, those in folders included.",
    readOnly: true,
    required: {},
    optional: { path: place },
    async run({ path }, context) {
      const found = await filesAt(files, context, path);
      const lines = found.map((file) => `${file.path} (${file.sizeBytes} bytes)`);
      return linesWithin(lines, context.maxResultBytes, "List one folder.") || "There are no files.";
    },
  });
}

export function searchFiles(files: Files): Tool {
  return fileTool<{ pattern: string; path?: string; ignore_case?: boolean }>({
    name: "search_files",
    description:
      "Finds lines in this session's text files. Each match is given as path:line:byte offset: text.",
    readOnly: true,
    required: {
      pattern: {
        type: "string",
        minLength: 1,
        maxLength: 1000,
        description: "A JavaScript regular expression",
      },
    },
    optional: { path: place, ignore_case: { type: "boolean" } },
    async run({ pattern, path, ignore_case }, context) {
      const expression = attempt(() => new RegExp(pattern, ignore_case ? "i" : ""));
      const [matches, passedOver]: [string[], string[]] = [[], []];
      let budget: number = limits.searchedBytes;
      for (const file of await filesAt(files, context, path)) {
        context.signal.throwIfAborted();
        if (matches.length >= mostMatches) break;
        if (file.sizeBytes > Math.min(budget, limits.editedFileBytes)) {
          passedOver.push(`[${file.path} was not searched: it is too large, or too much has been read.]`);
          continue;
        }
        budget -= Number(file.sizeBytes);
        const bytes = await files.blobs.read(context.tenant, file.sha256);
        if (bytes.includes(0)) continue;
        const found = attempt(() =>
          interruptibly(longestMatchMs, () =>
            matchesIn(bytes.toString(), expression, mostMatches - matches.length),
          ),
        );
        if (!found) throw mistake(`The search of ${file.path} took too long. Use a simpler pattern.`);
        matches.push(...found.map((match) => `${file.path}:${match}`));
      }
      const ending = matches.length >= mostMatches ? [`[The search stopped at ${mostMatches} matches.]`] : [];
      const lines = [...(matches.length > 0 ? matches : ["Nothing matches."]), ...ending, ...passedOver];
      return linesWithin(lines, context.maxResultBytes, "Narrow the search.");
    },
  });
}

async function filesAt(files: Files, context: ToolContext, given: string | undefined): Promise<Artifact[]> {
  const path = folderOf(given);
  const file = path && (await files.find(context, path));
  return file ? [file] : files.all(context, path);
}

/** A long line is shown around its first match, with the offset from which to read on. */
function matchesIn(text: string, expression: RegExp, most: number): string[] {
  const matches: string[] = [];
  let [counted, offset] = [0, 0];
  for (
    let start = text.startsWith("\uFEFF") ? 1 : 0, number = 1;
    start < text.length && matches.length < most;
    number++
  ) {
    const end = text.indexOf("\n", start) + 1 || text.length;
    const line = text.slice(start, end).replace(/\r?\n$/, "");
    const at = line.search(expression);
    if (at >= 0) {
      const from = line.length > shownCharacters ? Math.max(0, at - shownCharacters / 3) : 0;
      offset += Buffer.byteLength(text.slice(counted, start + from));
      counted = start + from;
      matches.push(`${number}:${offset}: ${line.slice(from, from + shownCharacters)}`);
    }
    start = end;
  }
  return matches;
}

function attempt<Result>(work: () => Result): Result {
  try {
    return work();
  } catch (error) {
    throw mistake(`The pattern cannot be used: ${messageOf(error)}`);
  }
}
