import type { Files } from "../../artifacts/files.js";
import { pathProblem, tidyPath } from "../../artifacts/paths.js";
import { type Artifact, ErrorReason } from "../../contract.js";
import { fileNotFound } from "../../session/files.js";
import { Refusal } from "../../session/refusal.js";
import type { Tool, ToolAnswer, ToolContext } from "../tool.js";

export const pathSchema = { type: "string", description: "Such as notes/plan.md" };

interface FileTool<Args> {
  readonly name: string;
  readonly description: string;
  readonly readOnly: boolean;
  readonly required: Record<string, object>;
  readonly optional?: Record<string, object>;
  /** Its arguments have been checked against the schema. A refusal is an error for the model to read. */
  run(args: Args, context: ToolContext): Promise<string | Pick<ToolAnswer, "text" | "changes">>;
}

/** A tool whose only effect is on the session's files, and commits with its result. So it is safe to run again. */
export function fileTool<Args>({
  name,
  description,
  readOnly,
  required,
  optional,
  run,
}: FileTool<Args>): Tool {
  const properties = { ...required, ...optional };
  return {
    name,
    description,
    inputSchema: { type: "object", properties, required: Object.keys(required), additionalProperties: false },
    origin: "builtin",
    hints: { readOnly, idempotent: true },
    usesFiles: true,
    isContained: true,
    async run(args, context) {
      try {
        const answer = await run(args as Args, context);
        return { ...(typeof answer === "string" ? { text: answer } : answer), isError: false };
      } catch (error) {
        if (error instanceof Refusal) return { text: error.message, isError: true };
        throw error;
      }
    },
  };
}

export function mistake(message: string): Refusal {
  return new Refusal(ErrorReason.INVALID_REQUEST, message);
}

/** A path as the model wrote it, which may be as the shell shows it. */
export function folderOf(given = ""): string {
  const path = tidyPath(given.replace(/^\/workspace(\/|$)/, ""));
  const problem = path && pathProblem(path);
  if (problem) throw mistake(`The path ${problem}.`);
  return path;
}

export function pathOf(given: string): string {
  const path = folderOf(given);
  if (!path) throw mistake("The path must name a file.");
  return path;
}

export async function existing(files: Files, context: ToolContext, given: string): Promise<Artifact> {
  const path = pathOf(given);
  const file = await files.find(context, path);
  if (!file) throw fileNotFound(path);
  return file;
}

/** As many whole lines as fit, and then a note if any are left out. */
export function linesWithin(lines: readonly string[], maxBytes: number, advice: string): string {
  let room = maxBytes - 200;
  const over = lines.findIndex((line) => {
    room -= Buffer.byteLength(line) + 1;
    return room < 0;
  });
  return (over < 0 ? lines : [...lines.slice(0, over), `[${lines.length - over} more. ${advice}]`]).join(
    "\n",
  );
}
