/** A note is text for the model that the bridge puts before a user's message. It is left out of what is shown. */

import { chatLimits } from "../../base/limits.js";
import { type Part, textOf, textPart } from "../../client/index.js";

const open = "<application_context>\n";
const close = "\n</application_context>\n\n";

function noteIn(part: Part): string | undefined {
  const text = textOf([part]);
  return text.startsWith(open) && text.endsWith(close) ? text.slice(open.length, -close.length) : undefined;
}

/** The last part is always the user's own. */
export function withoutNotes(input: readonly Part[]): Part[] {
  return input.filter((part, index) => index === input.length - 1 || noteIn(part) === undefined);
}

/** Returns the note of what the page says about itself, unless the model has lately been given the same. */
export function contextNote(context: string, earlier: readonly { input: readonly Part[] }[]): Part[] {
  const recent = earlier
    .slice(-chatLimits.contextTurns)
    .flatMap(({ input }) => input.slice(0, -1).map(noteIn));
  return !context || recent.findLast(Boolean) === context ? [] : [textPart(open + context + close)];
}
