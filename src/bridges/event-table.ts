import type { Event } from "../client/index.js";

type Payloads = { [Payload in Event["payload"] as NonNullable<Payload["case"]>]: Payload["value"] };

export type EventType = keyof Payloads;

/** What a bridge does with each event, or `null` for nothing. A new type does not compile until it has a row. */
export type EventTable<Given extends unknown[], Result> = {
  [Type in EventType]: ((value: Payloads[Type], ...given: Given) => Result) | null;
};

/** Nothing for a `null` row, or for an event that only a newer server knows. */
export function applyRow<Given extends unknown[], Result>(
  table: EventTable<Given, Result>,
  { payload }: Event,
  ...given: Given
): Result | undefined {
  const apply = <Type extends EventType>(type: Type, value: Payloads[Type]) => table[type]?.(value, ...given);
  return payload.case && apply(payload.case, payload.value);
}
