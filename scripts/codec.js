/**
 * A protoc plugin that writes gen/codec: typed functions that make, encode and decode the busiest messages.
 * protobuf-es walks a message's descriptor for every value, so these are several times faster, with the same results.
 * `buf generate` runs it, and src/base/codec leaves every other type to protobuf-es.
 */
import { buffer } from "node:stream/consumers";
import { create, createFileRegistry, fromBinary, ScalarType, toBinary } from "@bufbuild/protobuf";
import {
  CodeGeneratorRequestSchema,
  CodeGeneratorResponse_Feature,
  CodeGeneratorResponseSchema,
  FileDescriptorSetSchema,
} from "@bufbuild/protobuf/wkt";

/** Every turn makes, stores and reads these. */
const stored = ["Event", "Turn", "Approval"];
/** Responses carry long lists of these. */
const listed = ["Message", "Evidence"];
/** A bundle may hold a million values, over which protobuf-es would block the event loop for seconds. */
const bundle = "EvaluationBundle";

/** Each kind of field that is covered, by the name of its method on `Writer` and `Reader`. */
const kinds = {
  string: { scalar: ScalarType.STRING, wireType: 2, zero: '""' },
  bytes: { scalar: ScalarType.BYTES, wireType: 2, zero: "new Uint8Array(0)" },
  bool: { scalar: ScalarType.BOOL, wireType: 0, zero: "false" },
  double: { scalar: ScalarType.DOUBLE, wireType: 1, zero: "0" },
  int32: { scalar: ScalarType.INT32, wireType: 0, zero: "0" },
  int64: { scalar: ScalarType.INT64, wireType: 0, zero: "0n" },
  stringMap: { wireType: 2, zero: "{}" },
  message: { wireType: 2 },
};
/** protobuf-es gives every other well-known type a shape of its own. */
const plainTypes = /^(rota\.|google\.protobuf\.(Timestamp|Duration|FieldMask)$)/;

/** Returns the field's key in `kinds`, or undefined if it is not covered. */
function kindOf(field) {
  if (field.fieldKind === "map")
    return field.mapKey === ScalarType.STRING && field.scalar === ScalarType.STRING ? "stringMap" : undefined;
  if (field.message) return plainTypes.test(field.message.typeName) ? "message" : undefined;
  const kind = field.enum ? "int32" : Object.keys(kinds).find((name) => kinds[name].scalar === field.scalar);
  // A list of numbers is packed, which is not covered.
  return field.fieldKind === "list" && kind !== "string" ? undefined : kind;
}

/** Returns the source of the field's value when it is unset. */
function zeroOf(field) {
  if (field.fieldKind === "list") return "[]";
  return (!field.oneof && !field.proto.proto3Optional && kinds[kindOf(field)].zero) || "undefined";
}

const isCovered = (type) => type.fields.every(kindOf);
const nameOf = (type) => (type.parent ? `${nameOf(type.parent)}_${type.name}` : type.name);
const byNumber = (type) => type.fields.toSorted((a, b) => a.number - b.number);
const indent = (lines) => lines.map((line) => `  ${line}`);
const block = (head, lines, tail = "}") => [`${head} {`, ...indent(lines), tail];

/** Returns every property of a message, set or not, so that all messages of a type have one shape in V8. */
function properties(type, valueFor) {
  return [
    `$typeName: "${type.typeName}",`,
    ...type.members.map((member) => `${member.localName}: ${valueFor(member)},`),
  ];
}

function maker(type) {
  const name = nameOf(type);
  const head = `function make${name}(init: Init<typeof ${name}Schema> = {}): ${name}`;
  if (!isCovered(type)) return block(head, [`return create(${name}Schema, init);`]);
  const oneofMaker = ({ localName }) => `make${name}_${localName}`;
  const valueFor = (member) => {
    const given = `init.${member.localName}`;
    if (member.kind === "oneof") return `${oneofMaker(member)}(init)`;
    if (kindOf(member) !== "message") return `${given} ?? ${zeroOf(member)}`;
    const make = `make${nameOf(member.message)}`;
    return member.fieldKind === "list"
      ? `${given}?.map(${make}) ?? []`
      : `${given} ? ${make}(${given}) : undefined`;
  };
  const oneofs = type.oneofs.flatMap((oneof) => {
    const { localName } = oneof;
    const cases = oneof.fields.map((field) => {
      const value = field.message ? `make${nameOf(field.message)}(${localName}.value)` : `${localName}.value`;
      return `case "${field.localName}": return { case: "${field.localName}", value: ${value} };`;
    });
    return [
      "",
      ...block(
        `function ${oneofMaker(oneof)}({ ${localName} }: Init<typeof ${name}Schema>): ${name}["${localName}"]`,
        block(`switch (${localName}?.case)`, [...cases, "default: return { case: undefined };"]),
      ),
    ];
  });
  return [
    ...block(head, [
      `if (init.$typeName === "${type.typeName}") return init;`,
      ...block("return", properties(type, valueFor), "};"),
    ]),
    ...oneofs,
  ];
}

function encoder(type) {
  const name = nameOf(type);
  const head = `function encode${name}(to: Writer, message: Init<typeof ${name}Schema>): void`;
  const withLibrary = `to.withLibrary(${name}Schema, message);`;
  if (!isCovered(type)) return block(head, [withLibrary]);
  return block(head, [
    `if (message.$typeName && message.$unknown?.length) return ${withLibrary}`,
    ...byNumber(type).map(writeField),
  ]);
}

function writeField(field) {
  const { localName, number, oneof } = field;
  const kind = kindOf(field);
  const write = (value) =>
    `to.${kind}(${number}, ${value}${kind === "message" ? `, encode${nameOf(field.message)}` : ""});`;
  if (oneof)
    return `if (message.${oneof.localName}?.case === "${localName}") ${write(`message.${oneof.localName}.value`)}`;
  const value = `message.${localName}`;
  if (field.fieldKind === "list") return `if (${value}) for (const item of ${value}) ${write("item")}`;
  if (zeroOf(field) === "undefined") return `if (${value} != null) ${write(value)}`;
  if (kind === "bytes") return `if (${value}?.length) ${write(value)}`;
  // As a double, -0 is not the default.
  if (field.scalar === ScalarType.DOUBLE)
    return `if (${value} != null && !Object.is(${value}, 0)) ${write(value)}`;
  // NaN is falsy, but must be written as a double and refused as an int32.
  if (zeroOf(field) === "0") return `if (${value} != null && ${value} !== 0) ${write(value)}`;
  return `if (${value}) ${write(value)}`;
}

function decoder(type) {
  const name = nameOf(type);
  const head = `function decode${name}(from: Reader, end: number): ${name}`;
  if (!isCovered(type)) return block(head, [`return from.withLibrary(${name}Schema, from.at, end);`]);
  const withLibrary = `from.withLibrary(${name}Schema, start, end)`;
  const unset = (member) => (member.kind === "oneof" ? "{ case: undefined }" : zeroOf(member));
  const cases = byNumber(type).map(
    (field) =>
      `case ${field.number * 8 + kinds[kindOf(field)].wireType}: ${readField(field, withLibrary)} break;`,
  );
  return block(head, [
    "const start = from.at;",
    ...block(`const message: ${name} =`, properties(type, unset), "};"),
    ...block(
      "while (from.at < end)",
      block("switch (from.tag())", [...cases, `default: return ${withLibrary};`]),
    ),
    `return from.at === end ? message : ${withLibrary};`,
  ]);
}

function readField(field, withLibrary) {
  const { localName, oneof } = field;
  const kind = kindOf(field);
  if (kind === "stringMap") return `if (!from.stringMapEntry(message.${localName})) return ${withLibrary};`;
  const value = kind === "message" ? `decode${nameOf(field.message)}(from, from.end())` : `from.${kind}()`;
  if (field.fieldKind === "list") return `message.${localName}.push(${value});`;
  // A message that comes twice is merged, which is left to the library.
  const isSet = oneof ? `message.${oneof.localName}.case` : `message.${localName}`;
  const guard = kind === "message" ? `if (${isSet}) return ${withLibrary}; ` : "";
  if (oneof) return `${guard}message.${oneof.localName} = { case: "${localName}", value: ${value} };`;
  return `${guard}message.${localName} = ${value};`;
}

/** Returns the roots and every type inside them, in order of name. It does not look inside one that is not covered. */
function reachableFrom(roots) {
  const types = new Set(roots);
  for (const type of types)
    for (const { message } of isCovered(type) ? type.fields : []) if (message) types.add(message);
  return [...types].sort((a, b) => (nameOf(a) < nameOf(b) ? -1 : 1));
}

/** Returns a file with a function for each type, and a map from schemas to those functions. */
function fileOf({ verb, roots, functionFor, imports, table, signature, namesTypes = true }) {
  const types = reachableFrom(roots);
  const modules = new Map();
  for (const type of types) {
    const module = type.file.name.startsWith("google/")
      ? "@bufbuild/protobuf/wkt"
      : `../${type.file.name}_pb.js`;
    const names = [...(namesTypes ? [`type ${nameOf(type)},`] : []), `${nameOf(type)}Schema,`];
    modules.set(module, [...(modules.get(module) ?? []), names.join(" ")]);
  }
  const lines = [
    "// @generated by scripts/codec.js. Do not edit; run `npm run generate`.",
    "",
    ...imports,
    ...[...modules.keys()]
      .sort()
      .flatMap((module) => block("import", modules.get(module), `} from "${module}";`)),
    "",
    `export const ${table} = new Map<DescMessage, ${signature}>([`,
    ...indent(types.map((type) => `[${nameOf(type)}Schema, ${verb}${nameOf(type)}],`)),
    "]);",
    ...types.flatMap((type) => ["", ...functionFor(type)]),
  ];
  return { name: `codec/${verb}.ts`, content: `${lines.join("\n")}\n` };
}

const request = fromBinary(CodeGeneratorRequestSchema, await buffer(process.stdin));
const registry = createFileRegistry(create(FileDescriptorSetSchema, { file: request.protoFile }));
const methods = [...registry].flatMap((each) => (each.kind === "service" ? each.methods : []));
const storedTypes = stored.map((name) => registry.getMessage(`rota.v1.${name}`));
const holding = (names) => (type) => type.fields.some(({ message }) => names.includes(message?.name));

const files = [
  {
    verb: "make",
    roots: storedTypes,
    functionFor: maker,
    imports: [
      'import { create, type DescMessage, type MessageInitShape as Init } from "@bufbuild/protobuf";',
    ],
    table: "makers",
    signature: "(init: never) => unknown",
  },
  {
    verb: "encode",
    roots: [
      ...storedTypes,
      ...methods.map(({ output }) => output).filter(holding([...stored, ...listed, bundle])),
    ],
    functionFor: encoder,
    imports: [
      'import type { DescMessage, MessageInitShape as Init } from "@bufbuild/protobuf";',
      'import type { Writer } from "../../src/base/codec/writer.js";',
    ],
    table: "encoders",
    signature: "(to: Writer, message: never) => void",
    namesTypes: false,
  },
  {
    verb: "decode",
    roots: [...storedTypes, ...methods.map(({ input }) => input).filter(holding([bundle]))],
    functionFor: decoder,
    imports: [
      'import type { DescMessage } from "@bufbuild/protobuf";',
      'import type { Reader } from "../../src/base/codec/reader.js";',
    ],
    table: "decoders",
    signature: "(from: Reader, end: number) => unknown",
  },
];
const response = create(CodeGeneratorResponseSchema, {
  supportedFeatures: BigInt(CodeGeneratorResponse_Feature.PROTO3_OPTIONAL),
  file: files.map(fileOf),
});
process.stdout.write(toBinary(CodeGeneratorResponseSchema, response));
