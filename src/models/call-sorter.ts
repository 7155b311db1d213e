import { z } from "zod";

/** A piece of a tool call in the Chat Completions format, of which a server may leave out anything. */
export const callFragment = z.looseObject({
  index: z.number().nullish(),
  id: z.string().nullish(),
  function: z.object({ name: z.string().nullish(), arguments: z.string().nullish() }).nullish(),
});

type Fragment = z.output<typeof callFragment>;

interface Call extends Pick<Fragment, "index" | "id"> {
  name?: string;
  arguments: string;
  /** Its name came again: either an echo, or the start of a second call to the same tool. */
  namedAgain?: boolean;
}

/**
 * Decides which call each fragment of one stream belongs to. The AI SDK package drops a fragment that it
 * cannot place, which would let a tool run with its arguments missing.
 */
export class CallSorter {
  private readonly calls: Call[] = [];

  /** The fragment as it should have been sent: an index of its call's own, and the id and name only once. */
  sort(fragment: Fragment): Fragment {
    const { index, id } = fragment;
    const text = fragment.function?.arguments ?? "";
    let name = fragment.function?.name || undefined;
    let call = this.continued(fragment, name);

    if (call?.name && name) call.namedAgain = true;
    if (call?.namedAgain && text.trimStart().startsWith("{") && isJson(call.arguments)) {
      name = call.name;
      call = undefined;
    }
    if (!call) {
      call = { index, id, arguments: "" };
      this.calls.push(call);
    }

    const heading = call.name ? {} : { id, name };
    call.name ??= name;
    call.arguments += text;
    const sorted = { index: this.calls.indexOf(call), id: heading.id };
    return { ...fragment, ...sorted, function: { name: heading.name, arguments: text } };
  }

  /** The latest call that nothing in the fragment contradicts. */
  private continued({ index, id }: Fragment, name: string | undefined): Call | undefined {
    const indexed = typeof index === "number";
    if (name && !indexed && !id) return undefined;
    const candidates = this.calls.filter((call) => !indexed || call.index === index);
    const match = candidates.findLast(
      (call) => (!id || !call.id || call.id === id) && (!name || !call.name || call.name === name),
    );
    // Some servers make up a new id for every fragment.
    return match ?? (name ? undefined : candidates.at(-1));
  }
}

function isJson(text: string): boolean {
  try {
    JSON.parse(text);
    return true;
  } catch {
    return false;
  }
}
