import { readFileSync } from "node:fs";
import { z } from "zod";
import { program } from "../../dist/src/cli/program.js";
import { configSchema } from "../../dist/src/config/schema.js";

/** Every name that a program may have been written against, besides those of the protos. */
export async function surface() {
  const names = [
    ...(await exportsOf("rota", "src/index.ts")),
    ...(await exportsOf("rota/client", "src/client/index.ts")),
    ...commandsOf(program(), "command"),
    ...keysOf(z.toJSONSchema(configSchema, { io: "input", unrepresentable: "any" }), "config "),
  ];
  return [...new Set(names)].sort();
}

async function exportsOf(entry, source) {
  const lists = readFileSync(source, "utf8").matchAll(/^export (?:type )?{([^}]+)}/gm);
  const listed = [...lists].flatMap(([, list]) => list.match(/\b(?!type\b)\w+/g));
  return [...listed, ...Object.keys(await import(entry))].map((name) => `export ${entry} ${name}`);
}

function commandsOf(command, parent) {
  const path = `${parent} ${command.name()}`;
  const flags = command.options.flatMap(({ short, long, envVar }) => [short, long, envVar].filter(Boolean));
  return [
    path,
    ...flags.map((flag) => `${path} ${flag}`),
    ...command.commands.flatMap((child) => commandsOf(child, path)),
  ];
}

function keysOf(schema, path) {
  const { properties = {}, additionalProperties: each, items, anyOf = [], oneOf = [], allOf = [] } = schema;
  return [
    ...Object.entries(properties).flatMap(([key, inner]) => [path + key, ...keysOf(inner, `${path}${key}.`)]),
    ...[each, items].flatMap((inner) => (inner ? keysOf(inner, `${path}*.`) : [])),
    ...[...anyOf, ...oneOf, ...allOf].flatMap((inner) => keysOf(inner, path)),
  ];
}
