// Makes docs/reference/config.md from the configuration's JSON Schema and scripts/config-page.yaml.
import { readFileSync } from "node:fs";
import { parse } from "yaml";
import { z } from "zod";
import { renderSchema } from "./config-schema.js";
import { code, escaped, link } from "./markdown.js";

const { introduction, examples } = parse(readFileSync(new URL("config-page.yaml", import.meta.url), "utf8"));

/** Durations and sizes are text, so JSON Schema has no bounds for them. Their own errors say what the bounds are. */
function addBounds({ out }, jsonSchema) {
  if (!(out instanceof z.ZodNumber)) return;
  const [least, most] = [-1, Number.MAX_SAFE_INTEGER].map((value) =>
    out.safeParse(value).error.issues[0].message.split(" ").at(-1),
  );
  jsonSchema.measure = `${least.endsWith("iB") ? "size" : "duration"} from ${code(least)} to ${code(most)}`;
}

/** Returns the forms that a value may take. A `oneOf` that only lists required keys is not a choice of forms. */
function formsOf(schema) {
  const forms = (schema.anyOf ?? schema.oneOf ?? []).filter(({ type }) => type);
  return forms.length > 0 ? forms : [schema];
}

const either = (words) => new Intl.ListFormat("en-GB", { type: "disjunction" }).format(words);
const figure = (number) => number.toLocaleString("en");

function numberType({ type, minimum, exclusiveMinimum, maximum }) {
  if (exclusiveMinimum !== undefined) return `${type} above ${figure(exclusiveMinimum)}`;
  if (maximum !== undefined) return `${type} from ${figure(minimum)} to ${figure(maximum)}`;
  return minimum === undefined ? type : `${type}, at least ${figure(minimum)}`;
}

function listType(items) {
  const type = typeOf([items]);
  return /^\w+$/.test(type) ? `list of ${type}s` : `list of ${type}`;
}

/** Returns the types and the literal values that a schema takes. */
function choicesOf(schema) {
  return formsOf(schema).flatMap((form) => {
    if (form.measure) return form.measure;
    if (form.enum || form.const) return (form.enum ?? [form.const]).map(code);
    return [form.type ?? "any value"].flat().flatMap((type) => {
      if (type === "null") return [];
      if (type === "array") return listType(form.items);
      if (type === "object") return "mapping";
      if (type === "string" && form.allOf) return "URL";
      return type === "integer" || type === "number" ? numberType(form) : type;
    });
  });
}

const typeOf = (schemas) => either([...new Set(schemas.flatMap(choicesOf))]);

/** Returns the mappings with fixed keys that a value is or holds, and their path. */
function mappingsIn(schema, path) {
  if (schema.items) return mappingsIn(schema.items, `${path}[]`);
  if (schema.additionalProperties) return mappingsIn(schema.additionalProperties, `${path}.<name>`);
  return { path, forms: formsOf(schema).filter(({ properties }) => properties) };
}

function shownDefault(value) {
  if (value === undefined || value.length === 0) return undefined;
  return code(Array.isArray(value) ? `[${value.join(", ")}]` : value);
}

const providersOf = (forms) => typeOf(forms.map(({ properties }) => properties.provider));

/** The forms of one mapping are the kinds of model, so a fact that holds for only some names their providers. */
function forProviders(fact, some, all) {
  if (some.length === 0) return [];
  return [some.length === all.length ? fact : `${fact} with ${providersOf(some)}`];
}

/** Says which providers take a key, by naming those that do or those that do not, whichever are fewer. */
function availability(having, all) {
  const lacking = all.filter((form) => !having.includes(form));
  if (lacking.length === 0) return [];
  return [
    having.length < lacking.length ? `only with ${providersOf(having)}` : `not with ${providersOf(lacking)}`,
  ];
}

function describeKey(key, forms, path) {
  const having = forms.filter(({ properties }) => properties[key]);
  const schemas = having.map(({ properties }) => properties[key]);
  const defaultIn = (form) => shownDefault(form.properties[key].default);
  const defaults = [...new Set(having.map(defaultIn))].filter(Boolean);
  const requiring = having.filter(({ required }) => required?.includes(key));
  const facts = [
    typeOf(schemas),
    ...availability(having, forms),
    ...forProviders("required", requiring, having),
    ...defaults.flatMap((value) =>
      forProviders(
        `default ${value}`,
        having.filter((form) => defaultIn(form) === value),
        having,
      ),
    ),
  ];
  const inner = mappingsIn(schemas[0], `${path}.${key}`);
  const name = inner.forms.length > 0 ? link(code(key), inner.path) : code(key);
  return { line: `- **${name}** (${facts.join("; ")}). ${escaped(schemas[0].description)}`, inner };
}

/** Lists a mapping's keys, and then gives each mapping within it a heading of its own. */
function describeMapping({ path, forms }) {
  const names = new Set(forms.flatMap(({ properties }) => Object.keys(properties)));
  const keys = [...names].map((key) => describeKey(key, forms, path));
  const nested = keys.map(({ inner }) => inner).filter((inner) => inner.forms.length > 0);
  return [
    keys.map(({ line }) => line).join("\n"),
    ...nested.flatMap((inner) => [`### ${code(inner.path)}`, ...describeMapping(inner)]),
  ];
}

function describeSection([key, schema]) {
  if (!examples[key]) throw new Error(`scripts/config-page.yaml has no example of ${key}`);
  const mapping = mappingsIn(schema, key);
  return [
    `## ${key}`,
    escaped(schema.description),
    `\`\`\`yaml\n${examples[key]}\`\`\``,
    ...(mapping.forms.length > 0 ? describeMapping(mapping) : []),
  ];
}

export function renderConfigPage(configSchema) {
  const sections = Object.entries(renderSchema(configSchema, addBounds).properties);
  sections.sort(([a], [b]) => a.localeCompare(b, "en"));
  const contents = sections.map(([key]) => link(code(key))).join(", ");
  return `${[introduction.replace("{{contents}}", contents).trim(), ...sections.flatMap(describeSection)].join("\n\n")}\n`;
}
