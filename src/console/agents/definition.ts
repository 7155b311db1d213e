/** A definition is edited as YAML, and stored as JSON. */
import { type Document, isMap, isNode, isScalar, isSeq, parseDocument, stringify } from "yaml";

type Entry = Record<string, unknown>;

export interface Mistake {
  message: string;
  /** Counted from 1. */
  line?: number;
}

const isEntry = (value: unknown): value is Entry =>
  typeof value === "object" && value !== null && !Array.isArray(value);
const parse = (text: string) => parseDocument(text, { merge: true, stringKeys: true, prettyErrors: false });
const lineAt = (text: string, offset: number) => text.slice(0, offset).split("\n").length;

/** Writes a definition with its keys in one order, so that two compare well. The order of its rules matters, and is kept. */
export function asYaml(json = "{}"): string {
  const entries = Object.entries(JSON.parse(json)).sort(([a], [b]) => (a < b ? -1 : 1));
  return entries.length > 0 ? stringify(Object.fromEntries(entries), { lineWidth: 0 }) : "";
}

/** Signs of text that was pasted from a chat or a web page, or from a whole configuration. */
const pasted = [
  [/^```/m, "Remove the lines of backticks."],
  [/^(?:[\w.-]+:)?\u00A0/m, "This has a no-break space where YAML needs a plain one."],
  [/^agents:/m, "Write only the keys of one agent, without “agents:” and its id."],
] as const;

export function readDefinition(text: string): { json: string; entry: Entry } | { mistake: Mistake } {
  for (const [sign, message] of pasted) {
    const offset = text.search(sign);
    if (offset >= 0) return { mistake: { message, line: lineAt(text, offset) } };
  }
  const document = parse(text);
  const [error] = [...document.errors, ...document.warnings];
  if (error) {
    const message = error.code === "MULTIPLE_DOCS" ? "A second document begins here" : error.message;
    return { mistake: { message, line: lineAt(text, error.pos[0]) } };
  }
  try {
    const entry: unknown = document.toJS() ?? {};
    if (isEntry(entry)) return { json: JSON.stringify(entry), entry };
    return { mistake: { message: "Expected an agent's keys, such as “instructions: …”.", line: 1 } };
  } catch (error) {
    // An alias has no anchor, or refers to itself.
    return { mistake: { message: String(error instanceof Error ? error.message : error) } };
  }
}

/** Finds the lines of the server's refusal, each of whose own lines is like `definition_json: tools["a*"].retry: …`. */
export function locate(refusal: string, text: string): Mistake[] {
  const document = parse(text);
  return refusal.split("\n").map((each) => {
    const message = each.replace(/^definition_json:? /, "");
    const keys = message.split(": ")[0]?.matchAll(/"(?:[^"\\]|\\.)*"|[\w$]+/g) ?? [];
    const offset = offsetOf(
      document,
      [...keys].map(([key]) => key.replace(/^"|"$/g, "")),
    );
    return { message, line: offset === undefined ? undefined : lineAt(text, offset) };
  });
}

/** Returns where the last key of a path is, or else the last of its keys that the document has. */
function offsetOf(document: Document, path: string[]): number | undefined {
  let node: unknown = document.contents;
  let offset: number | undefined;
  for (const key of path) {
    const pair = isMap(node)
      ? node.items.find((item) => isScalar(item.key) && item.key.value === key)
      : undefined;
    const place: unknown = isSeq(node) ? node.items[Number(key)] : pair?.key;
    if (!isNode(place)) break;
    offset = place.range?.[0];
    node = pair ? pair.value : place;
  }
  return offset;
}

/**
 * Makes in a draft the changes that lead from `base` to `theirs`. Where both have changed a key, the draft's value is
 * kept, and the key is among the `clashes`.
 */
export function bringIn(
  text: string,
  baseJson = "{}",
  theirJson = "{}",
): { text: string; clashes: string[] } {
  const document = parse(text);
  const clashes: string[] = [];
  const isSame = (a: unknown, b: unknown) => JSON.stringify(a) === JSON.stringify(b);
  const merge = (path: string[], base: unknown, theirs: unknown, ours: unknown): void => {
    if (isSame(base, theirs) || isSame(ours, theirs)) return;
    // A mapping that an alias stands for cannot be changed in one place alone.
    if (isEntry(theirs) && isEntry(ours) && (path.length === 0 || isMap(document.getIn(path)))) {
      const before = isEntry(base) ? base : {};
      for (const key of Object.keys({ ...before, ...theirs }))
        merge([...path, key], before[key], theirs[key], ours[key]);
    } else if (!isSame(ours, base)) clashes.push(path.join("."));
    else if (theirs === undefined) document.deleteIn(path);
    else document.setIn(path, document.createNode(theirs));
  };
  if (!isMap(document.contents)) Object.assign(document, { contents: document.createNode({}) });
  merge([], JSON.parse(baseJson), JSON.parse(theirJson), document.toJS());
  return { text: document.toString({ lineWidth: 0 }), clashes };
}
