import { structuredPatch } from "diff";
import { memo } from "react";
import { escapeInvisible } from "../ui/json.js";

/** Comparing two long texts that have little in common would otherwise freeze the page. */
const timeout = 300;

const linesOf = (text: string, sign: string) =>
  (text ? text.trimEnd().split("\n") : []).map((line) => sign + line);

/** Shows the lines that differ between two texts, with a few around them. */
export const Diff = memo(({ before, after }: { before: string; after: string }) => {
  if (before === after) return <p className="muted">No differences.</p>;
  const hunks = structuredPatch("", "", before, after, "", "", { context: 3, timeout })?.hunks ?? [
    { newStart: 1, lines: [...linesOf(before, "-"), ...linesOf(after, "+")] },
  ];
  return (
    <div className="diff mono">
      {hunks.map(({ newStart, lines }) => (
        <div key={newStart}>
          {[...lines.entries()].map(([at, line]) => {
            const Line = line.startsWith("+") ? "ins" : line.startsWith("-") ? "del" : "span";
            return (
              <Line key={at} data-sign={line.charAt(0)}>
                {escapeInvisible(line.slice(1))}
              </Line>
            );
          })}
        </div>
      ))}
    </div>
  );
});
