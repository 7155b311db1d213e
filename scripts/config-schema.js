// Makes rota.schema.json from the zod schema of the configuration.
import { readFileSync } from "node:fs";
import { parse } from "yaml";
import { z } from "zod";

const root = new URL("..", import.meta.url);
const descriptions = parse(readFileSync(new URL("scripts/config-keys.yaml", root), "utf8"), { merge: true });

const eitherOf = (...keys) => ({ type: "object", oneOf: keys.map((key) => ({ required: [key] })) });
const needing = (needed, keys) => Object.fromEntries(keys.map((key) => [key, [needed]]));

/** What zod checks in code, and so cannot convert. */
const amendments = {
  "agents.*": ({ properties: { functions, ...properties } }) => ({ properties, ...eitherOf("model", "a2a") }),
  "agents.*.memory": () => ({ type: ["boolean", "object"], default: false }),
  "models.*": ({ properties }) => properties?.replies && eitherOf("file", "replies"),
  "mcpServers.*": () => ({
    ...eitherOf("url", "command"),
    dependencies: {
      ...needing("url", ["transport", "headers"]),
      ...needing("command", ["envFile", "cwd"]),
    },
  }),
  "blobs.s3": () => ({
    dependencies: { accessKeyIdEnv: ["secretAccessKeyEnv"], secretAccessKeyEnv: ["accessKeyIdEnv"] },
  }),
};

/** Draft 7 is the one that every editor reads. `annotate` may add keywords to the JSON Schema of each zod schema. */
export function renderSchema(configSchema, annotate = () => {}) {
  const { $schema, definitions, ...converted } = z.toJSONSchema(configSchema, {
    io: "input",
    target: "draft-07",
    unrepresentable: "any",
    override({ zodSchema, jsonSchema }) {
      if (zodSchema instanceof z.ZodURL) jsonSchema.allOf = [{ pattern: "^https?://" }];
      annotate(zodSchema, jsonSchema);
    },
  });
  const unused = new Set(
    Object.entries(descriptions).flatMap(([parent, keys]) =>
      Object.keys(keys).map((key) => pathOf(parent, key)),
    ),
  );
  const schema = orEmpty(forEditors(converted, "", unused));
  if (unused.size > 0) throw new Error(`scripts/config-keys.yaml describes what is no key: ${[...unused]}`);
  return { $schema, title: "Rota's configuration", ...schema };
}

function forEditors(converted, path, unused) {
  // The only recursive schema is that of any JSON value.
  if (converted.$ref) return {};
  const { format, ...schema } = { ...converted, ...amendments[path]?.(converted) };
  if (schema.maximum === Number.MAX_SAFE_INTEGER) delete schema.maximum;
  if (JSON.stringify(schema.default) === "{}") delete schema.default;

  const inner = (child, at) => orEmpty(forEditors(child, at, unused));
  for (const union of ["anyOf", "oneOf"]) {
    if (converted[union]) schema[union] = converted[union].map((option) => forEditors(option, path, unused));
  }
  if (schema.items) schema.items = inner(schema.items, `${path}[]`);
  if (schema.additionalProperties)
    schema.additionalProperties = inner(schema.additionalProperties, `${path}.*`);
  if (!schema.properties) return schema;
  const properties = Object.entries(schema.properties).map(([key, child]) => {
    const description = descriptions[path]?.[key];
    if (!description) throw new Error(`scripts/config-keys.yaml does not describe ${pathOf(path, key)}`);
    unused.delete(pathOf(path, key));
    return [key, { description, ...inner(child, pathOf(path, key)) }];
  });
  return { ...schema, properties: Object.fromEntries(properties) };
}

/** YAML reads a heading with nothing under it as null, which the server takes for an empty mapping or list. */
function orEmpty(schema) {
  const types = [schema.type].flat();
  const isSection = types.includes("object") || types.includes("array");
  const needsContent = schema.required || schema.oneOf || schema.minItems;
  return isSection && !needsContent ? { ...schema, type: [...types, "null"] } : schema;
}

function pathOf(parent, key) {
  return parent ? `${parent}.${key}` : key;
}
