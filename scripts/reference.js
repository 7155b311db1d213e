// Writes docs/reference/api.md from the comments in proto/.
import { execFileSync } from "node:child_process";
import { writeFileSync } from "node:fs";
import { createRequire } from "node:module";
import { fileURLToPath } from "node:url";
import { createFileRegistry, fromBinary, ScalarType } from "@bufbuild/protobuf";
import { FileDescriptorSetSchema } from "@bufbuild/protobuf/wkt";

const root = new URL("..", import.meta.url);

const introduction = `# API reference

\`npm run generate\` makes this page from the comments in [proto/rota/v1](../../proto/rota/v1), so make changes there.
[Run a turn](../guides/run-a-turn.md) says how the calls fit together. An RPC's path is \`/rota.v1.<Service>/<Method>\`. Of the
fields that share a \`oneof\`, at most one is set.`;

/** The generated code has no comments in its descriptors, so the sources are compiled again. */
function compile() {
  const buf = createRequire(import.meta.url).resolve("@bufbuild/buf/bin/buf");
  const image = execFileSync(buf, ["build", "--as-file-descriptor-set", "-o", "-"], {
    cwd: root,
    maxBuffer: 2 ** 26,
  });
  const { files } = createFileRegistry(fromBinary(FileDescriptorSetSchema, image));
  return [...files].filter(({ proto }) => proto.package === "rota.v1");
}

/** Where an element is in its file's descriptor, in the field numbers of descriptor.proto. */
function pathOf(element) {
  const { kind, parent, file, proto } = element;
  const under = (number, siblings) => [...(parent ? pathOf(parent) : []), number, siblings.indexOf(proto)];
  if (kind === "service") return under(6, file.proto.service);
  if (kind === "rpc") return under(2, parent.proto.method);
  if (kind === "field") return under(2, parent.proto.field);
  if (kind === "oneof") return under(8, parent.proto.oneofDecl);
  if (kind === "enum_value") return under(2, parent.proto.value);
  if (kind === "enum") return parent ? under(4, parent.proto.enumType) : under(5, file.proto.enumType);
  return parent ? under(3, parent.proto.nestedType) : under(4, file.proto.messageType);
}

function commentOf(element) {
  const path = pathOf(element).join();
  const { location } = (element.file ?? element.parent.file).proto.sourceCodeInfo;
  const text = location.find((place) => place.path.join() === path)?.leadingComments ?? "";
  // Outside code, Markdown would take `<name>` for a tag.
  return text
    .replace(/\s+/g, " ")
    .replace(/`[^`]*`|[<*]/g, (found) => (found.length > 1 ? found : `\\${found}`))
    .trim();
}

const nameOf = ({ typeName }) => typeName.replace(/^rota\.v1\./, "");
const link = (text, heading = text) => `[${text}](#${heading.toLowerCase().replace(/\W/g, "")})`;

function typeOf(field) {
  const named = field.message ?? field.enum;
  let type = named ? named.name : ScalarType[field.scalar].toLowerCase();
  if (named?.typeName.startsWith("rota.")) type = link(nameOf(named));
  if (field.fieldKind === "list") return `repeated ${type}`;
  if (field.fieldKind === "map") return `map of ${ScalarType[field.mapKey].toLowerCase()} to ${type}`;
  if (field.oneof) return `${type}, in \`${field.oneof.name}\``;
  return field.proto.proto3Optional ? `optional ${type}` : type;
}

function table(headings, rows) {
  const row = (cells) => `| ${cells.map((cell) => cell.replaceAll("|", "\\|")).join(" | ")} |`;
  return [headings, headings.map(() => "---"), ...rows].map(row).join("\n");
}

function fieldsOf({ members }) {
  const row = (member) => [`\`${member.name}\``, member.fields ? "oneof" : typeOf(member), commentOf(member)];
  const rows = members.flatMap((member) => [member, ...(member.fields ?? [])]).map(row);
  return rows.length > 0 ? table(["field", "type", "meaning"], rows) : "It has no fields.";
}

function describeMethod(method) {
  const { parent, name, input, output, methodKind } = method;
  return [
    `### ${parent.name}/${name}`,
    commentOf(method),
    `**Takes** \`${input.name}\`. ${commentOf(input)}`,
    fieldsOf(input),
    `**${methodKind === "unary" ? "Returns" : "Streams"}** \`${output.name}\`. ${commentOf(output)}`,
    fieldsOf(output),
  ];
}

function describeType(type) {
  const values = type.values?.map((value) => [`\`${value.name}\``, commentOf(value)]);
  return [
    `### ${nameOf(type)}`,
    commentOf(type),
    values ? table(["value", "meaning"], values) : fieldsOf(type),
  ];
}

function typesIn({ messages, enums, nestedMessages = messages, nestedEnums = enums }) {
  return [...nestedEnums, ...nestedMessages.flatMap((message) => [message, ...typesIn(message)])];
}

export function renderReference() {
  const files = compile();
  const byName = (a, b) => (a.typeName < b.typeName ? -1 : 1);
  const services = files.flatMap((file) => file.services).sort(byName);
  const inPlace = new Set(
    services.flatMap(({ methods }) => methods.flatMap(({ input, output }) => [input, output])),
  );
  const all = files.flatMap(typesIn);
  const linked = new Set(all.flatMap(({ fields = [] }) => fields.map((field) => field.message)));
  const types = all.filter((type) => linked.has(type) || !inPlace.has(type)).sort(byName);
  const contents = services.map(({ name, methods }) => [
    link(name),
    methods.map((method) => link(method.name, name + method.name)).join(", "),
  ]);
  const blocks = [
    introduction,
    table(["service", "RPCs"], contents),
    ...services.flatMap((service) => [
      `## ${service.name}`,
      commentOf(service),
      ...service.methods.flatMap(describeMethod),
    ]),
    "## Messages and enums",
    ...types.flatMap(describeType),
  ];
  return `${blocks.join("\n\n")}\n`;
}

if (process.argv[1] === fileURLToPath(import.meta.url)) {
  writeFileSync(new URL("docs/reference/api.md", root), renderReference());
}
