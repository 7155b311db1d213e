import { configureTextEncoding, getTextEncoding } from "@bufbuild/protobuf/wire";

// The same bytes as TextEncoder gives, but from Node's buffer pool and not a new allocation for each string.
configureTextEncoding({ ...getTextEncoding(), encodeUtf8: (text) => Buffer.from(text) });
