import { createRequire } from "node:module";
import type { Ajv, Options, ValidateFunction } from "ajv";

// Checks are synchronous, and an import at the top would make every start-up pay for ajv.
const load: (id: string) => { default: typeof Ajv } = createRequire(import.meta.url);

/** Patterns written for other engines often escape characters that Unicode mode will not let them. */
function lenientRegExp(pattern: string, flags: string): RegExp {
  try {
    return new RegExp(pattern, flags);
  } catch {
    return new RegExp(pattern);
  }
}

const options: Options = {
  strict: false,
  validateSchema: false,
  validateFormats: false,
  logger: false,
  ownProperties: true,
  // Without it 19.99 is no multiple of 0.01.
  multipleOfPrecision: 6,
  code: { regExp: Object.assign(lenientRegExp, { code: "lenientRegExp" }) },
};

/** A validator that never changes what it is given. Throws if the schema makes no sense. */
export function compileSchema(schema: Record<string, unknown>): ValidateFunction {
  const dialect = schema.$schema;
  if (typeof dialect === "string") {
    if (dialect.includes("2020-12")) return compileWith("ajv/dist/2020.js", schema);
    return compileWith(dialect.includes("2019-09") ? "ajv/dist/2019.js" : "ajv", schema);
  }
  try {
    return compileWith("ajv/dist/2020.js", schema);
  } catch {
    // MCP's default is 2020-12, but older servers write draft-07 tuples without saying so.
    return compileWith("ajv", schema);
  }
}

function compileWith(build: string, schema: Record<string, unknown>): ValidateFunction {
  // An instance of its own keeps one schema's `$id` from meeting another's.
  const ajv = new (load(build).default)(options);
  // To ajv `id` is an error and `$async` makes every answer a truthy promise; to JSON Schema both are unknown.
  return ajv.removeKeyword("id").compile({ ...schema, $async: false });
}
