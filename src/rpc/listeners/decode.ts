import { type DescMessage, fromBinary, fromJsonString, type Message, toBinary } from "@bufbuild/protobuf";
import { messageOf } from "../../text.js";
import { toConnectError } from "../errors.js";
import { invalid } from "../validate.js";

const utf8 = new TextDecoder();

/** The parts of the decoder's messages that hold names alone; the rest quotes values, which may be secrets. */
const harmless = [
  /^cannot decode (?:field|oneof|enum|message) [\w.]+ from JSON(?:: key "[\w.-]{1,64}" is unknown$)?/,
  /(?<=from JSON: )expected (?:object|Array|string|boolean|number|Uint8Array)\b/,
  /maximum recursion depth of \d+ reached$/,
  /(?<=JSON )at position \d+/,
];

/** A request from its bytes, on either port. It fails only with a `ConnectError` that is fit to send. */
export function decodeRequest(schema: DescMessage, bytes: Uint8Array, format: "binary" | "json"): Message {
  try {
    if (format === "binary") return fromBinary(schema, bytes);
    // A misspelt `sessionId` would otherwise start a new session without a word.
    const message = fromJsonString(schema, utf8.decode(bytes), { ignoreUnknownFields: false });
    // JSON can carry text that protobuf cannot, such as a lone surrogate; this leaves what the store would.
    return fromBinary(schema, toBinary(schema, message));
  } catch (error) {
    const details =
      error instanceof Error && error.cause instanceof SyntaxError
        ? ["it is not well-formed JSON", ...namesIn(error.cause.message)]
        : namesIn(messageOf(error));
    throw toConnectError(invalid("request", [`is not a valid ${schema.typeName}`, ...details].join(": ")));
  }
}

function namesIn(message: string): string[] {
  return harmless.flatMap((pattern) => pattern.exec(message)?.[0] ?? []);
}
