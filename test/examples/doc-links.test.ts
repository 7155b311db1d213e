import { existsSync, readFileSync } from "node:fs";
import { dirname, join } from "node:path";
import { expect, test } from "vitest";
import { nodesOf, pages, plainTextOf } from "./doc-pages.js";

const parsed = new Map<string, ReturnType<typeof nodesOf>>();

function nodesAt(page: string) {
  if (!parsed.has(page)) parsed.set(page, nodesOf(readFileSync(page, "utf8")));
  return parsed.get(page);
}

/** As GitHub makes them, which numbers a heading that comes again. */
function anchorsOf(page: string): string[] {
  const slugs = nodesAt(page)
    .filter(({ type }) => type === "heading")
    .map((heading) =>
      plainTextOf(heading)
        .toLowerCase()
        .replace(/[^\p{L}\p{N}_ -]/gu, "")
        .replaceAll(" ", "-"),
    );
  return slugs.map((slug, index) => {
    const repeats = slugs.slice(0, index).filter((earlier) => earlier === slug).length;
    return repeats > 0 ? `${slug}-${repeats}` : slug;
  });
}

function brokenLinks(page: string, nodes = nodesAt(page)): string[] {
  const links = new Set<string>(
    nodes.flatMap(({ url }) => (url === undefined || URL.canParse(url) ? [] : url)),
  );
  return [...links].filter((link) => {
    const [file, anchor] = decodeURI(link).split("#");
    const path = file ? join(dirname(page), file) : page;
    return !existsSync(path) || (anchor !== undefined && !anchorsOf(path).includes(anchor));
  });
}

test.each(pages)("the links in %s lead somewhere", (page) => {
  expect(brokenLinks(page)).toEqual([]);
});

test("a link to a missing page, heading or picture is found", () => {
  const text = "[a](../README.md#rota) [b](absent.md) [c](../README.md#absent) [d](#absent) ![e](absent.png)";
  expect(brokenLinks("docs/guarantees.md", nodesOf(text))).toEqual([
    "absent.md",
    "../README.md#absent",
    "#absent",
    "absent.png",
  ]);
});
