import { createReadStream } from "node:fs";
import { buffer } from "node:stream/consumers";
import { isAlias, LineCounter, type Node, parseDocument, visit } from "yaml";
import type { z } from "zod";
import { limits } from "../limits.js";
import { messageOf } from "../text.js";
import { ConfigError } from "./config-error.js";
import { describeIssues, expectation } from "./read-mistakes.js";

const unreadable: Record<string, string> = {
  ENOENT: "no such file",
  EISDIR: "expected a file, got a folder",
  EACCES: "permission denied",
  ERR_ENCODING_INVALID_ENCODED_DATA: "expected UTF-8 text; save the file as UTF-8",
};

/** The contents of a YAML or JSON file; `{}` if it has none. */
export async function readYamlFile(path: string): Promise<unknown> {
  try {
    const bytes = await buffer(createReadStream(path, { end: limits.configBytes }));
    if (bytes.length > limits.configBytes) throw new Error(`expected at most ${limits.configBytes} bytes`);
    return parseYaml(new TextDecoder("utf-8", { fatal: true }).decode(bytes), path) ?? {};
  } catch (error) {
    if (error instanceof ConfigError) throw error;
    const { code = "" } = error as NodeJS.ErrnoException;
    throw new ConfigError(`${path}: ${unreadable[code] ?? messageOf(error)}`);
  }
}

function parseYaml(text: string, path: string): unknown {
  const lineCounter = new LineCounter();
  const mistake = (offset: number, message: string) => {
    const { line, col } = lineCounter.linePos(offset);
    return new ConfigError(`${path}: line ${line}, column ${col}: ${message}`);
  };
  // YAML counts a lone CR as a line break and this parser does not, so one comment would swallow the file.
  const source = text.replace(/\r\n?/g, "\n");
  const document = parseDocument(source, { merge: true, stringKeys: true, prettyErrors: false, lineCounter });
  const [error] = [...document.errors, ...document.warnings];
  if (error?.code === "MULTIPLE_DOCS") throw mistake(error.pos[0], "expected one document, got a second");
  if (error?.code === "DUPLICATE_KEY") throw mistake(error.pos[0], "duplicate key");
  // After a colon the parser quotes the file, which may hold a secret.
  if (error) throw mistake(error.pos[0], error.message.replace(/(?<=\w): .*/s, ""));

  const anchors = new Map<string, Node>();
  visit(document, {
    Node(_key, node, ancestors) {
      if (node.anchor) anchors.set(node.anchor, node);
      if (!isAlias(node)) return;
      const target = anchors.get(node.source);
      if (target && !ancestors.includes(target)) return;
      throw mistake(node.range?.[0] ?? 0, "expected an alias of an anchor that ends above it");
    },
  });
  return document.toJS({ maxAliasCount: 10_000 });
}

/** `value` as `schema` reads it, or a ConfigError with a line for each mistake. */
export function check<Schema extends z.ZodType>(
  schema: Schema,
  value: unknown,
  source: string,
): z.output<Schema> {
  // A file is read once or twice, so compiling a parser for each section would cost more than it saves.
  const result = schema.safeParse(value, { reportInput: true, error: expectation, jitless: true });
  if (result.success) return result.data;

  // YAML reads a heading with nothing under it as null, and only the schema knows which keys are sections.
  const { issues } = result.error;
  const filled = issues.reduce((tree, issue) => {
    if (issue.code !== "invalid_type" || issue.input !== null) return tree;
    if (issue.expected === "array") return replace(tree, issue.path, []);
    return ["object", "record"].includes(issue.expected) ? replace(tree, issue.path, {}) : tree;
  }, value);
  if (filled !== value) return check(schema, filled, source);

  const mistakes = describeIssues(issues, value);
  throw new ConfigError(mistakes.map((mistake) => `${source}: ${mistake}`).join("\n"));
}

function replace(tree: unknown, [key, ...rest]: PropertyKey[], leaf: unknown): unknown {
  if (key === undefined) return leaf;
  const branch = tree as Record<PropertyKey, unknown>;
  const child = replace(branch[key], rest, leaf);
  return Array.isArray(tree) ? tree.with(Number(key), child) : { ...branch, [key]: child };
}
