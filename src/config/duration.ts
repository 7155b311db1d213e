import ms, { type StringValue } from "ms";
import { z } from "zod";

const expected = "expected a duration with a unit, such as 500ms, 30s, 5m or 2h";

/** A span such as `30s`, as milliseconds. A bare number is refused, because its unit would be a guess. */
export function duration(min: StringValue, max: StringValue) {
  return z
    .string(expected)
    .regex(/^\d[\d.]{0,20} *[a-z]{1,12}$/i, expected)
    .transform((text) => ms(text as StringValue))
    .pipe(
      z.number(expected).min(ms(min), `expected at least ${min}`).max(ms(max), `expected at most ${max}`),
    );
}
