import { useState } from "react";
import { plural } from "../ui/format.js";
import { escapeInvisible } from "../ui/json.js";

/** How much more each press shows. Laying out megabytes of text at once would freeze the page. */
const moreCharacters = 50_000;

/** Shows the first characters of a text, and the rest on request. */
export function LongText({ text, first }: { text: string; first: number }) {
  const [wanted, setWanted] = useState(first);
  // Never end between the halves of a surrogate pair.
  const end = (text.codePointAt(wanted - 1) ?? 0) > 0xffff ? wanted + 1 : wanted;
  return (
    <>
      <span className="as-written">{escapeInvisible(text.slice(0, end).replaceAll("\r\n", "\n"))}</span>
      {text.length > end && (
        <>
          {"… "}
          <button type="button" className="link" onClick={() => setWanted(wanted + moreCharacters)}>
            Show more ({plural(text.length - end, "character")} left)
          </button>
        </>
      )}
    </>
  );
}
