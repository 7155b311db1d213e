/** Fuzzes the generated codec and the counters of values, with protobuf-es and `JSON.parse` as the judges. */
import assert from "node:assert/strict";
import { isDeepStrictEqual } from "node:util";
import { create, fromBinary, ScalarType, toBinary, toJson } from "@bufbuild/protobuf";
import { reflect } from "@bufbuild/protobuf/reflect";
import { BinaryReader, BinaryWriter, WireType } from "@bufbuild/protobuf/wire";
import { decoders } from "../../../gen/codec/decode.js";
import { countBinary, JsonCounter, layoutOf, TooWide } from "../../../src/base/codec/count.js";
import { decode } from "../../../src/base/codec/decode.js";
import { encode } from "../../../src/base/codec/encode.js";
import * as contract from "../../../src/base/contract.js";
import { cut, mutateBody, mutateBytes } from "./mutations.js";
import { fuzz } from "./run.js";

const texts = ["", "a", "süß 😀", "\uFEFFmark", "\uFFFD", "__proto__", 'a "quote", [\\', "x".repeat(130)];
const scalars = {
  [ScalarType.STRING]: texts,
  [ScalarType.BYTES]: [Uint8Array.of(), Uint8Array.of(10, 0, 255)],
  [ScalarType.BOOL]: [true, false],
  [ScalarType.DOUBLE]: [0.5, -0, Number.NaN, 1e300],
  [ScalarType.INT32]: [1, 300, -1, 2 ** 31 - 1, -(2 ** 31)],
  [ScalarType.INT64]: [1n, -1n, 2n ** 53n + 1n, 2n ** 63n - 1n],
};

function initOf(random, schema, depth = 0) {
  const { pick, below, chance } = random;
  if (schema.typeName === "google.protobuf.Struct") return { list: [1, "two", { three: null }] };
  const one = (field) =>
    field.message
      ? initOf(random, field.message, depth + 1)
      : field.enum
        ? below(5)
        : pick(scalars[field.scalar] ?? [1]);
  const memberOf = (member) => {
    const field = member.kind === "oneof" ? pick(member.fields) : member;
    if (member.kind === "oneof") return { case: field.localName, value: one(field) };
    if (field.fieldKind === "map") return { [pick(texts)]: one(field), key: one(field) };
    return field.fieldKind === "list" ? [one(field), one(field)] : one(field);
  };
  const odds = Math.min(0.9, 6 / schema.members.length) / (1 + depth / 2);
  const members = schema.members.filter(({ kind }) => depth < 5 && (kind === "oneof" || chance(odds)));
  return Object.fromEntries(members.map((member) => [member.localName, memberOf(member)]));
}

/** Splits a message into its fields, or returns none if the bytes are not a message. */
function fieldsIn(bytes) {
  const reader = new BinaryReader(bytes);
  const fields = [];
  try {
    while (reader.pos < reader.len) {
      const [number, wireType] = reader.tag();
      fields.push({ number, wireType, data: reader.skip(wireType, number) });
    }
    return fields;
  } catch {
    return [];
  }
}

/** Changes one field at any depth, and keeps the lengths around it right, so that a decoder gets as far as the change. */
function mutateFields(random, bytes) {
  const { pick, below, chance } = random;
  const fields = fieldsIn(bytes);
  if (fields.length === 0) return mutateBytes(random, Buffer.from(bytes));
  const field = pick(fields);
  const padded = (varint) => {
    const last = varint.findIndex((byte) => byte < 128);
    const padding = [...Array(below(10)).fill(0x80), pick([0, 0, 1, 0x10, 0x7f])];
    return Buffer.of(
      ...varint.subarray(0, last),
      varint[last] | 0x80,
      ...padding,
      ...varint.subarray(last + 1),
    );
  };
  const tagOf = ({ number, wireType }) => new BinaryWriter().tag(number, wireType).finish();
  const inside = (change) => new BinaryWriter().bytes(change(new BinaryReader(field.data).bytes())).finish();
  const changes = [
    () => fields.splice(below(fields.length + 1), 0, field),
    () => fields.push({ ...field, data: Uint8Array.of(0) }),
    () => fields.reverse(),
    () => fields.splice(fields.indexOf(field), 1),
    () => Object.assign(field, { number: pick([0, 1, 2, 3, pick(fields).number, 999]) }),
    () => Object.assign(field, { wireType: below(8) }),
    () => Object.assign(field, { data: padded(field.data) }),
    () => Object.assign(field, { tag: padded(tagOf(field)) }),
  ];
  if (field.wireType === WireType.LengthDelimited && chance(0.6))
    field.data = inside((inner) =>
      chance(0.8) ? mutateFields(random, inner) : mutateBytes(random, Buffer.from(inner)),
    );
  else pick(changes)();
  return Buffer.concat(fields.flatMap((each) => [each.tag ?? tagOf(each), each.data]));
}

function mutatedMessage(random, schema, note) {
  let bytes = toBinary(schema, create(schema, initOf(random, schema)));
  do bytes = random.chance(0.8) ? mutateFields(random, bytes) : mutateBytes(random, Buffer.from(bytes));
  while (random.chance(0.3));
  note(`${schema.typeName} ${Buffer.from(bytes).toString("hex")}`);
  return new Uint8Array(bytes);
}

function attempt(work) {
  try {
    return { value: work() };
  } catch (error) {
    return { error };
  }
}

/** Counts what decoding has built, as the counter means it: a `Value` only wraps what it holds. */
function valuesIn(message) {
  const inner = (value) => (value?.desc ? valuesIn(value) : 0);
  let count = message.getUnknown()?.length ?? 0;
  for (const field of message.fields.filter((each) => message.isSet(each))) {
    const value = message.get(field);
    const items = ["list", "map"].includes(field.fieldKind) ? [...value.values()] : [value];
    for (const item of items) count += 1 + inner(item);
  }
  return message.desc.typeName === "google.protobuf.Value" ? Math.max(0, count - 1) : count;
}

function jsonValuesIn(json) {
  const pending = [json];
  for (const value of pending)
    if (typeof value === "object" && value) for (const each of Object.values(value)) pending.push(each);
  return pending.length;
}

const generated = [...decoders.keys()];
const requests = Object.values(contract).filter(
  ({ kind, name }) => kind === "message" && name.endsWith("Request"),
);

function decodes(random, note) {
  const schema = random.pick(random.chance(0.4) ? [contract.EventSchema, contract.TurnSchema] : generated);
  const bytes = mutatedMessage(random, schema, note);
  const theirs = attempt(() => fromBinary(schema, bytes));
  const ours = attempt(() => decode(schema, bytes));
  assert(!ours.error || theirs.error, `Only the codec refuses it: ${ours.error}`);
  assert(!theirs.error || ours.error, `Only the library refuses it: ${theirs.error}`);
  if (ours.error) return false;
  // The messages are compared as the library writes them, since the codec sets absent fields to undefined.
  const written = toBinary(schema, theirs.value);
  assert(isDeepStrictEqual(toBinary(schema, ours.value), written), "The codec reads another message");
  assert(encode(schema, ours.value).equals(written), "The codec writes other bytes");
  return true;
}

/** The counter refuses some malformed bytes that the library would guess at, but never what the library writes. */
function countsBinary(random, note) {
  const schema = random.pick(random.chance(0.4) ? [contract.CreateSessionRequestSchema] : requests);
  const bytes = mutatedMessage(random, schema, note);
  const { value: count, error } = attempt(() => countBinary(layoutOf(schema), bytes));
  assert(!error || error instanceof RangeError || error instanceof TooWide, `The counter failed: ${error}`);
  const { value: message } = attempt(() => fromBinary(schema, bytes));
  if (!message) return false;
  const rewritten = toBinary(schema, fromBinary(schema, bytes, { readUnknownFields: false }));
  const again = attempt(() => countBinary(layoutOf(schema), rewritten));
  assert(!again.error, `The counter refuses what the library wrote: ${again.error}`);
  if (error) return false;
  const built = valuesIn(reflect(schema, message));
  assert(built <= count, `The library built ${built} values, and ${count} were counted`);
  return true;
}

function countsJson(random, note) {
  const schema = random.pick([contract.PartSchema, contract.ToolResultSchema]);
  const bytes = mutateBody(random, [texts, toJson(schema, create(schema, initOf(random, schema, 2)))]);
  note(bytes);
  const countOf = (chunks) =>
    attempt(() => chunks.reduce((counter, chunk) => counter.add(chunk), new JsonCounter(50_000)).values);
  const { value: count, error } = countOf([bytes]);
  assert(!error || error instanceof TooWide, `The counter failed: ${error}`);
  assert(countOf(cut(random, bytes)).value === count, "The chunks changed the count");
  const parsed = attempt(() => JSON.parse(bytes.toString()));
  if (error || parsed.error) return false;
  assert(jsonValuesIn(parsed.value) <= count, "JSON.parse built more values than were counted");
  return true;
}

fuzz("codec", 300, {
  "decoder and encoder": () => decodes,
  "Protobuf counter": () => countsBinary,
  "JSON counter": () => countsJson,
});
