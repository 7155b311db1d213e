import type { JsonValue } from "@bufbuild/protobuf";
import { Code, ConnectError } from "@connectrpc/connect";
import { codeFromHttpStatus, errorFromJson } from "@connectrpc/connect/protocol-connect";
import { whyFetchFailed } from "./errors.js";
import type { ReconnectOptions } from "./reconnect.js";

export interface TransferOptions extends Omit<ReconnectOptions, "silenceMs"> {
  /** The bytes so far, and the whole if it is known. An upload that starts again counts from 0. */
  onProgress?(doneBytes: number, totalBytes: number | undefined): void;
}

/** Names only the URL's origin, because the rest of it is a credential. */
export function outageAt(url: string, error: unknown): unknown {
  if (!(error instanceof TypeError)) return error;
  const message = `Cannot transfer a file with ${new URL(url).origin} (${whyFetchFailed(error)}).`;
  return new ConnectError(message, Code.Unavailable, {}, [], error);
}

/** Rota refuses in the form of a Connect error, and a proxy in any form. */
export function refusalOf(status: number, body: string): ConnectError {
  const fallback = new ConnectError(`HTTP ${status}`, codeFromHttpStatus(status));
  try {
    return errorFromJson(JSON.parse(body) as JsonValue, undefined, fallback);
  } catch {
    return fallback;
  }
}
