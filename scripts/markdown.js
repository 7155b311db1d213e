// Markdown for the generated pages of docs/reference/.

/** Puts text on one line, and escapes what Markdown would take for a tag or for emphasis outside code. */
export function escaped(text) {
  return text
    .replace(/\s+/g, " ")
    .replace(/`[^`]*`|[<*]/g, (found) => (found.length > 1 ? found : `\\${found}`))
    .trim();
}

export const code = (text) => `\`${text}\``;

/** Links to a heading of the same page, by the anchor that GitHub gives it. */
export function link(text, heading = text) {
  const anchor = heading
    .toLowerCase()
    .replace(/[^\w -]/g, "")
    .replaceAll(" ", "-");
  return `[${text}](#${anchor})`;
}

export function table(headings, rows) {
  const row = (cells) => `| ${cells.map((cell) => cell.replaceAll("|", "\\|")).join(" | ")} |`;
  return [headings, headings.map(() => "---"), ...rows].map(row).join("\n");
}
