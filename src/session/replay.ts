import type { Event } from "../contract.js";
import { apply, isTerminal, promote, timeOf } from "./apply.js";
import type { Head } from "./head.js";

/** Rebuilds a head from its session's whole log. Leases are not events, so the result holds none. */
export async function replay(empty: Head, log: AsyncIterable<Event> | Iterable<Event>): Promise<Head> {
  let head = empty;
  const open = new Map<string, Event>();
  for await (const event of log) {
    head = apply(head, event);
    if (event.payload.case === "turnQueued") open.set(event.turnId, event);
    if (isTerminal(event)) open.delete(event.turnId);
    const [next] = open.values();
    if (!head.turn && next?.payload.case === "turnQueued") {
      head = promote(head, next.turnId, timeOf(next), next.payload.value);
    }
  }
  return head;
}
