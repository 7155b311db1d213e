import { isAlias, LineCounter, type Node, parseDocument, visit } from "yaml";
import { ConfigError } from "./config-error.js";

/** One YAML document. A mistake is placed, and never quoted. */
export function parseYaml(text: string, path: string): unknown {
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
