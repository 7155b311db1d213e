/**
 * The long help of commands. A command's own `description` is its one line in a list. What `--help` says beyond that
 * is kept in this folder as prose, which docs/reference/cli.md shows too.
 */
import type { Command } from "commander";
import { exitCodes, exitMeanings } from "../common/exit.js";
import { clientDetails } from "./client-commands.js";
import { serverDetails } from "./server-commands.js";

const overview = `
  Commands that call a server take --url, --tenant, --json and --patience. They send the variable ROTA_API_KEY as their
  credential, which may be a key, a token or a JWT. A flag beats its variable, and an empty variable counts as unset.
  A duration has a unit, as in 500ms, 30s, 5m or 2h.

  A command that has a "list" subcommand runs it when no other is given, and "ls" is short for it. A list fetches
  every page, up to --limit. With --json, a record is printed as Protobuf JSON, a list as one object, and a stream as one
  event a line. Without it, control characters in text from models, tools and users are printed as escapes.`;

/** The details of each command that has any, by its name as it is typed. */
export const details: Record<string, string> = { rota: overview, ...serverDetails, ...clientDetails };

/** Returns a command's name as it is typed, such as `rota keys create`. */
export function fullName(command: Command): string {
  return command.parent ? `${fullName(command.parent)} ${command.name()}` : command.name();
}

/** Returns the paragraphs that describe a command, each on one line: its description as a sentence, and its details. */
export function paragraphsOf(command: Command): string[] {
  const sentence = command
    .description()
    .replace(/^./, (first) => first.toUpperCase())
    .replace(/\.?$/, ".");
  const more = details[fullName(command)]?.split("\n\n") ?? [];
  return [sentence, ...more.map((paragraph) => paragraph.replace(/\s+/g, " ").trim())];
}

export function exitCodeRows(): [code: number, meaning: string][] {
  const names = Object.keys(exitCodes) as (keyof typeof exitCodes)[];
  return names.map((name) => [exitCodes[name], exitMeanings[name]]);
}

/** Returns the text at the top of a command's `--help`, which commander wraps to the terminal. */
export function helpOf(command: Command): string {
  const codes = exitCodeRows().map(([code, meaning]) => `${code}: ${meaning}`);
  const ending = command.parent ? [] : [["Exit codes:", ...codes].join("\n")];
  return [...paragraphsOf(command), ...ending].join("\n\n");
}
