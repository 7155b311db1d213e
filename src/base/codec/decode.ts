import type { DescMessage, MessageShape } from "@bufbuild/protobuf";
import { decoders } from "../../../gen/codec/decode.js";
import { Reader } from "./reader.js";

/**
 * Does what `fromBinary` does, but faster for the types that scripts/codec.js generates code for. That code reads only
 * what a plain encoder writes. The library reads or refuses anything else, such as a message with a field from a newer
 * version, which it keeps. Only the library limits nesting, so a client's bytes must be counted first.
 */
export function decode<Schema extends DescMessage>(schema: Schema, bytes: Uint8Array): MessageShape<Schema> {
  const generated = decoders.get(schema);
  const reader = new Reader(bytes);
  try {
    if (generated) return generated(reader, bytes.length) as MessageShape<Schema>;
  } catch (error) {
    if (!(error instanceof RangeError)) throw error;
  }
  return reader.withLibrary(schema, 0, bytes.length);
}
