import { readdirSync, readFileSync } from "node:fs";
import { join } from "node:path";
import Markdown from "react-markdown";
import remarkGfm from "remark-gfm";

const namesIn = (folder: string) =>
  readdirSync(folder, { recursive: true, encoding: "utf8" })
    .filter((name) => !/node_modules|\.venv/.test(name))
    .map((name) => join(folder, name));

export const pages = [
  ...readdirSync(".").filter((name) => name.endsWith(".md")),
  ...["docs", "examples"].flatMap(namesIn).filter((name) => name.endsWith(".md")),
];

export interface Sample {
  /** Its page, and the line of its opening fence. */
  place: string;
  language: string;
  text: string;
}

const descendants = (node) => [node, ...(node.children ?? []).flatMap(descendants)];

/** Every node of a page, as the console's parser reads it. */
export function nodesOf(markdown: string) {
  let nodes = [];
  const capture = () => (tree) => {
    nodes = descendants(tree);
    return { type: "root", children: [] };
  };
  Markdown({ children: markdown, remarkPlugins: [remarkGfm, capture] });
  return nodes;
}

export const plainTextOf = (node): string =>
  descendants(node)
    .map(({ value = "" }) => value)
    .join("");

export function samplesIn(page: string, markdown = readFileSync(page, "utf8")): Sample[] {
  return nodesOf(markdown)
    .filter(({ type }) => type === "code")
    .map(({ lang, value, position }) => ({
      place: `${page}:${position.start.line}`,
      language: lang ?? "text",
      text: `${value}\n`,
    }));
}
