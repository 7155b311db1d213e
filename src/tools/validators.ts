import type { ErrorObject, ValidateFunction } from "ajv";
import { LRUCache } from "lru-cache";
import { messageOf } from "../text.js";
import { interruptibly } from "./interruptibly.js";
import { compileSchema } from "./json-schema.js";

const firstLimitMs = 500;
/** For a schema that has overrun once, so that a run of such calls cannot add up to a long freeze. */
const laterLimitMs = 25;
const attempts = 3;
/** The keywords with which a check can take more than linear time. */
const costly = /"(pattern|patternProperties|uniqueItems|\$ref|\$dynamicRef|\$recursiveRef)":/;

/** What is wrong with a value; nothing if it fits. Throws if the check takes too long. */
type Validator = (value: unknown) => ErrorObject[];

/** Callers bring schemas of their own, so what is kept of them is bounded in number and in size. */
const byContent = new LRUCache<string, Validator | string>({
  max: 1000,
  maxSize: 4 * 1024 * 1024,
  sizeCalculation: (_, text) => text.length,
});
const byIdentity = new WeakMap<object, Validator | string>();

/** A schema's validator, or why it has none. */
export function validatorOf(schema: Record<string, unknown>): Validator | string {
  let validator = byIdentity.get(schema);
  if (validator !== undefined) return validator;
  try {
    const text = JSON.stringify(schema);
    validator = byContent.get(text) ?? compile(text);
    byContent.set(text, validator);
  } catch (error) {
    validator = messageOf(error);
  }
  byIdentity.set(schema, validator);
  return validator;
}

function compile(text: string): Validator {
  const validate: ValidateFunction = compileSchema(JSON.parse(text));
  const check: Validator = (value) => (validate(value) ? [] : (validate.errors ?? []));
  if (!costly.test(text)) return check;
  let limitMs = firstLimitMs;
  return (value) => {
    for (let attempt = 0; attempt < attempts; attempt++) {
      const start = process.cpuUsage();
      const errors = interruptibly(limitMs, () => check(value));
      if (errors) return errors;
      // The limit is by the clock, so a process that was kept from running gets another try.
      if (process.cpuUsage(start).user / 1000 > limitMs / 4) break;
    }
    limitMs = laterLimitMs;
    throw new Error("the check against the schema took too long; a pattern in it may backtrack");
  };
}
