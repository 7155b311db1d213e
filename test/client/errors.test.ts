import { Code, ConnectError } from "@connectrpc/connect";
import { expect, test } from "vitest";
import { isTransient } from "../../src/client/index.js";

test("a socket that fails under a request is worth a retry, and the server's own fault is not", () => {
  const brokenPipe = Object.assign(new Error("write EPIPE"), { code: "EPIPE", syscall: "write" });
  expect(isTransient(ConnectError.from(brokenPipe, Code.Internal))).toBe(true);
  expect(isTransient(new ConnectError("The server met a fault", Code.Internal))).toBe(false);
});
