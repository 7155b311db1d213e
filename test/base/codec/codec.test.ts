import { create, fromBinary, ScalarType, toBinary } from "@bufbuild/protobuf";
import { timestampFromMs } from "@bufbuild/protobuf/wkt";
import fc from "fast-check";
import { expect, test } from "vitest";
import { decoders } from "../../../gen/codec/decode.js";
import { encoders } from "../../../gen/codec/encode.js";
import { makers } from "../../../gen/codec/make.js";
import { decode } from "../../../src/base/codec/decode.js";
import { encode } from "../../../src/base/codec/encode.js";
import { make, timestampAt } from "../../../src/base/codec/make.js";
import * as contract from "../../../src/base/contract.js";

const schemas = Object.values(contract).filter((each) => each.kind === "message");

const text = fc.oneof(
  fc.string(),
  fc.string({ unit: "binary" }),
  fc.constantFrom("\uFEFFmark", "lone \uD800", "é".repeat(64), "x".repeat(127), "x".repeat(20_000)),
);
const scalars = {
  [ScalarType.STRING]: text,
  [ScalarType.BYTES]: fc.uint8Array(),
  [ScalarType.BOOL]: fc.boolean(),
  [ScalarType.DOUBLE]: fc.double(),
  [ScalarType.INT32]: fc.integer(),
  [ScalarType.INT64]: fc.oneof(
    fc.bigInt(-(2n ** 63n), 2n ** 63n - 1n),
    fc.bigInt(0n, 2n ** 54n),
    fc.bigInt(0n, 300n),
  ),
};
const inits = new Map();

/** Any argument that `create` takes for a type. */
function initOf(schema) {
  if (schema.typeName === "google.protobuf.Struct") return fc.constant({ some: ["json"] });
  if (inits.has(schema)) return inits.get(schema);
  const one = (field) =>
    field.message ? initOf(field.message) : field.enum ? fc.nat(20) : scalars[field.scalar];
  const memberOf = (member) => {
    if (member.kind === "oneof")
      return fc.oneof(
        ...member.fields.map((field) => fc.record({ case: fc.constant(field.localName), value: one(field) })),
      );
    if (member.fieldKind === "map")
      return fc.dictionary(fc.string({ unit: "grapheme" }), one(member), {
        maxKeys: 2,
        noNullPrototype: true,
      });
    return member.fieldKind === "list" ? fc.array(one(member), { maxLength: 2 }) : one(member);
  };
  inits.set(schema, fc.constant({}));
  const members = Object.fromEntries(schema.members.map((member) => [member.localName, memberOf(member)]));
  inits.set(schema, fc.record(members, { requiredKeys: [], noNullPrototype: true }));
  return inits.get(schema);
}

test("every message of the contract is made, written and read just as protobuf-es does it", () => {
  for (const schema of schemas) {
    const same = fc.property(initOf(schema), (init) => {
      const bytes = toBinary(schema, create(schema, init));
      expect(make(schema, init)).toEqual(create(schema, init));
      expect(
        [encode(schema, init), encode(schema, make(schema, init))].every((each) => each.equals(bytes)),
      ).toBe(true);
      expect(decode(schema, bytes)).toEqual(fromBinary(schema, bytes));
    });
    fc.assert(same, { seed: 10, numRuns: schema === contract.EventSchema ? 400 : 6 });
  }
  for (const ms of [0, 999, 1_800_000_000_123]) expect(timestampAt(ms)).toEqual(timestampFromMs(ms));
});

test("the types that every turn stores and streams have generated code", () => {
  for (const schema of [contract.EventSchema, contract.TurnSchema, contract.ApprovalSchema])
    expect([makers, encoders, decoders].map((table) => table.has(schema))).toEqual([true, true, true]);
  expect(encoders.has(contract.RunTurnResponseSchema)).toBe(true);
  expect(decoders.has(contract.ReplayEvaluationRequestSchema)).toBe(true);
});

test("a map entry that lacks its key or its value is read as protobuf-es reads it", () => {
  const { TurnSchema } = contract;
  const start = encode(TurnSchema, { labels: { "": "" } }).subarray(0, -5);
  for (const entry of [[], [10, 1, 97], [18, 1, 98], [18, 1, 98, 10, 1, 97]]) {
    const bytes = Buffer.concat([start, Buffer.of(entry.length, ...entry), encode(TurnSchema, { id: "t" })]);
    expect(decode(TurnSchema, bytes)).toEqual(fromBinary(TurnSchema, bytes));
  }
});

test.each([
  ["text that is not UTF-8", contract.DeltaSchema, "120187"],
  ["a tag of six bytes", contract.DeltaSchema, "9280808080000161"],
  ["a number of eleven bytes", contract.UsageSchema, "088180808080808080808000"],
])("%s is refused, as protobuf-es refuses it", (_, schema, hex) => {
  for (const read of [fromBinary, decode]) expect(() => read(schema, Buffer.from(hex, "hex"))).toThrow();
});

test("a message that comes twice is merged", () => {
  const twice = (schema, ...inits) =>
    decode(schema, Buffer.concat(inits.map((init) => encode(schema, init))));
  const turn = twice(contract.TurnSchema, { usage: { inputTokens: 1n } }, { usage: { outputTokens: 2n } });
  expect(turn.usage).toMatchObject({ inputTokens: 1n, outputTokens: 2n });
  const deltas = [{ messageId: "m" }, { text: "t" }].map((value) => ({
    payload: { case: "textDelta", value },
  }));
  expect(twice(contract.EventSchema, ...deltas).payload.value).toMatchObject({ messageId: "m", text: "t" });
});

test("a field from a newer version is kept, and bytes that are cut short are refused", () => {
  const { EventSchema } = contract;
  const $unknown = [{ no: 999, wireType: 0, data: Uint8Array.of(7) }];
  const delta = { ...create(contract.DeltaSchema, { text: "x".repeat(3_000_000) }), $unknown };
  const bytes = toBinary(
    EventSchema,
    create(EventSchema, { turnId: "t", payload: { case: "textDelta", value: delta } }),
  );
  expect(encode(EventSchema, decode(EventSchema, bytes)).equals(bytes)).toBe(true);
  for (const length of [1, 2, 6, 100]) expect(() => decode(EventSchema, bytes.subarray(0, length))).toThrow();
  expect(() => encode(contract.TurnSchema, { priority: 2 ** 31 })).toThrow("int32");
});
