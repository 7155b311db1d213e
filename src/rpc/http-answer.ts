import type { ServerResponse } from "node:http";
import { codeToHttpStatus, errorToJson } from "@connectrpc/connect/protocol-connect";
import { toConnectError } from "./errors.js";

export function answer(response: ServerResponse, status: number, body: unknown): void {
  response.writeHead(status, { "content-type": "application/json" }).end(JSON.stringify(body));
}

/** In the form of a Connect error, whatever the path. */
export function refuse(response: ServerResponse, thrown: unknown): void {
  const error = toConnectError(thrown);
  answer(response.setHeaders(error.metadata), codeToHttpStatus(error.code), errorToJson(error, undefined));
}
