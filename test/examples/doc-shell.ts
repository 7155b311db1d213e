import { spawnSync } from "node:child_process";
import { checkCommand, placeholder } from "./doc-commands.js";

const tokens = {
  comment: /#[^\n]*/,
  redirect: /\d?[<>]+&?\s*[^\s;|&()]+/,
  end: /\$\(|[\n;|&()]/,
  word: /(?:'[^']*'|"(?:\\.|[^"\\])*"|\\.|\$(?!\()|[^\s;|&()<>'"\\$])+/,
};
const alternatives = Object.entries(tokens).map(([name, { source }]) => `(?<${name}>${source})`);
const token = new RegExp(alternatives.join("|"), "gs");

/** Nothing is run: a sample may install packages, or write outside any scratch folder. */
export async function checkShell(text: string): Promise<void> {
  const script = text.replace(/<[a-z][\w -]*>/gi, placeholder);
  const { status, stderr, error } = spawnSync("bash", ["-n"], { input: script, encoding: "utf8" });
  if (status !== 0) throw error ?? new Error(stderr);
  for (const words of commandsIn(script)) await checkCommand(words);
}

/** The words of each simple command, unquoted, and without the brackets around an optional flag. */
function commandsIn(script: string): string[][] {
  const commands: string[][] = [[]];
  const quoted: string[][] = [];
  for (const { groups } of script.replaceAll("\\\n", " ").matchAll(token)) {
    const { end, word } = groups;
    if (end) commands.push([]);
    if (!word) continue;
    commands.at(-1).push(unquoted(word.replace(/^\[(?=-)|\]$/g, "")));
    for (const [, inner] of word.matchAll(/\$\((.+?)\)/g)) quoted.push(...commandsIn(inner));
  }
  return [...commands, ...quoted];
}

function unquoted(word: string): string {
  return word.replace(
    /'([^']*)'|"((?:\\.|[^"\\])*)"/gs,
    (_, single, double) => single ?? double.replace(/\\(["\\])/g, "$1"),
  );
}
