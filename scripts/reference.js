// Makes docs/reference/api.md from the comments in proto/.
import { execFileSync } from "node:child_process";
import { createRequire } from "node:module";
import { createFileRegistry, fromBinary, ScalarType } from "@bufbuild/protobuf";
import { FileDescriptorSetSchema } from "@bufbuild/protobuf/wkt";
import { escaped, link, table } from "./markdown.js";

const root = new URL("..", import.meta.url);

const introduction = `# API reference

\`npm run generate\` makes this page from the comments in [proto/rota/v1](../../proto/rota/v1), so make changes there.
[Run a turn](../guides/run-a-turn.md) says how the calls fit together. An RPC's path is \`/rota.v1.<Service>/<Method>\`. Of the
fields that share a \`oneof\`, at most one is set. [Errors](#errors) lists every reason for which a call is refused.`;

const aboutErrors = `An error has a canonical code, a message for people, and an [ErrorDetail](#errordetail). Branch on the
detail's \`reason\`, and fall back on the code for a reason that you do not know. An error with no detail comes from a
transport or a proxy, as for a request past 32 MiB. What belongs to another tenant, or is outside a token's grant, is
\`NOT_FOUND\`. A turn that fails is not an RPC error: read its [FailureReason](#failurereason).`;

const detailReaders = [
  ["TypeScript", "`errorDetail(error)`"],
  ["Python", "`grpc_status.rpc_status.from_call(error).details`"],
  ["Go", "`status.Convert(err).Details()`"],
  ["other gRPC", "the `google.rpc.Status` in the trailer `grpc-status-details-bin`"],
  ["JSON", "`details[0].value`, which is Protobuf in base64; `details[0].debug` shows it as JSON"],
];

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
  return escaped(text);
}

const nameOf = ({ typeName }) => typeName.replace(/^rota\.v1\./, "");

function typeOf(field) {
  const named = field.message ?? field.enum;
  let type = named ? named.name : ScalarType[field.scalar].toLowerCase();
  if (named?.typeName.startsWith("rota.")) type = link(nameOf(named));
  if (field.fieldKind === "list") return `repeated ${type}`;
  if (field.fieldKind === "map") return `map of ${ScalarType[field.mapKey].toLowerCase()} to ${type}`;
  if (field.oneof) return `${type}, in \`${field.oneof.name}\``;
  return field.proto.proto3Optional ? `optional ${type}` : type;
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

/** Each reason's comment begins with its code, which a test compares with the code that the server sends. */
function describeErrors({ values }) {
  const rows = values.slice(1).map((value) => {
    const [, code, advice] = /^([A-Z_]+)\. (.+)/.exec(commentOf(value)) ?? [];
    if (!code) throw new Error(`The comment of ${value.name} must give its code, and then what to do.`);
    return [`\`${value.localName}\``, `\`${code}\``, advice];
  });
  return [
    "## Errors",
    aboutErrors,
    table(["from", "read the detail with"], detailReaders),
    "The reasons below lack their prefix `ERROR_REASON_`. A reason's text names the keys of its `metadata`.",
    table(
      ["reason", "code", "meaning, and what to do"],
      rows.sort(([a], [b]) => (a < b ? -1 : 1)),
    ),
  ];
}

function describeType(type) {
  if (type.name === "ErrorReason") return ["### ErrorReason", "[Errors](#errors) lists its values."];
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
    ...describeErrors(all.find(({ name }) => name === "ErrorReason")),
    "## Messages and enums",
    ...types.flatMap(describeType),
  ];
  return `${blocks.join("\n\n")}\n`;
}
