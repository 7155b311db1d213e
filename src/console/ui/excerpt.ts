/** Returns the start of a text, on one line. */
export function excerpt(text: string, most = 80): string {
  const characters = [
    ...text
      .slice(0, most * 8)
      .trim()
      .replace(/\s+/g, " "),
  ];
  return characters.length > most ? `${characters.slice(0, most).join("").trimEnd()}…` : characters.join("");
}
