import { isUtf8 } from "node:buffer";
import { type DescMessage, fromBinary, type MessageShape } from "@bufbuild/protobuf";

/** The tags of a map entry's key and value, where both are strings. */
const keyTag = 10;
const valueTag = 18;
/** The place value of the last byte that a varint may have: the fifth of a tag or a length, and the tenth of a number. */
const shortVarint = 128 ** 4;
const longVarint = 128 ** 9;

/** Reads Protobuf's wire format as Rota writes it. It throws a `RangeError` for bytes that are cut short or malformed. */
export class Reader {
  at = 0;
  readonly #buffer: Buffer;

  constructor(bytes: Uint8Array) {
    this.#buffer = Buffer.isBuffer(bytes) ? bytes : Buffer.from(bytes.buffer, bytes.byteOffset, bytes.length);
  }

  /** Reads the tag that starts a field: its number times eight, plus its wire type. */
  tag(): number {
    return this.#varint(shortVarint);
  }

  int32(): number {
    const start = this.at;
    const value = this.#varint();
    return value < 2 ** 31 ? value : Number(BigInt.asIntN(32, this.#bigintFrom(start)));
  }

  int64(): bigint {
    const start = this.at;
    const value = this.#varint();
    return Number.isSafeInteger(value) ? BigInt(value) : BigInt.asIntN(64, this.#bigintFrom(start));
  }

  bool(): boolean {
    const value = this.#varint();
    if (value > 1) throw malformed();
    return value === 1;
  }

  double(): number {
    this.at += 8;
    return this.#buffer.readDoubleLE(this.at - 8);
  }

  /** As protobuf-es does, this drops a leading byte order mark. */
  string(): string {
    const end = this.end();
    const text = this.#buffer.toString("utf8", this.at, end);
    // Invalid UTF-8 is read as U+FFFD, so text without one needs no check.
    if (text.includes("\uFFFD") && !isUtf8(this.#buffer.subarray(this.at, end))) throw malformed();
    this.at = end;
    return text.charCodeAt(0) === 0xfeff ? text.slice(1) : text;
  }

  bytes(): Uint8Array {
    const end = this.end();
    const bytes = new Uint8Array(this.#buffer.buffer, this.#buffer.byteOffset + this.at, end - this.at);
    this.at = end;
    return bytes;
  }

  /** Adds an entry to the map. Returns false unless it is a key followed by a value, which is how Rota writes one. */
  stringMapEntry(map: Record<string, string>): boolean {
    const end = this.end();
    if (this.tag() !== keyTag) return false;
    const key = this.string();
    if (this.at >= end || this.tag() !== valueTag) return false;
    map[key] = this.string();
    return this.at === end;
  }

  /** Has protobuf-es read the message between two offsets, and moves past it. */
  withLibrary<Schema extends DescMessage>(schema: Schema, start: number, end: number): MessageShape<Schema> {
    this.at = end;
    return fromBinary(
      schema,
      new Uint8Array(this.#buffer.buffer, this.#buffer.byteOffset + start, end - start),
    );
  }

  /** Reads a value's length, and returns the offset at which the value ends. */
  end(): number {
    const end = this.#varint(shortVarint) + this.at;
    if (end > this.#buffer.length) throw malformed();
    return end;
  }

  /** Reads a varint, which is exact only up to 2^53. */
  #varint(lastScale = longVarint): number {
    let value = 0;
    for (let scale = 1; scale <= lastScale; scale *= 128) {
      const byte = this.#buffer[this.at++];
      if (byte === undefined) throw malformed();
      value += (byte & 127) * scale;
      if (byte < 128) return value;
    }
    throw malformed();
  }

  /** Returns the exact value of the varint that has just been read from `start`. */
  #bigintFrom(start: number): bigint {
    return this.#buffer
      .subarray(start, this.at)
      .reduceRight((value, byte) => (value << 7n) | BigInt(byte & 127), 0n);
  }
}

function malformed(): RangeError {
  return new RangeError("The bytes are not as Rota writes them");
}
