import { isBuiltin } from "node:module";
import { runInNewContext } from "node:vm";
import { build } from "vite";
import { expect, test } from "vitest";
import type * as Client from "../../src/client/index.js";
import { startRota } from "../support/rota.js";

test("a browser bundle holds no Node built-in, and runs a turn on web globals alone", async () => {
  const imports: string[] = [];
  const built = await build({
    configFile: false,
    logLevel: "silent",
    plugins: [{ name: "record-imports", enforce: "pre", resolveId: (id) => void imports.push(id) }],
    build: { write: false, lib: { entry: "dist/src/client/index.js", formats: ["iife"], name: "rota" } },
  });
  expect(imports).toContain("@connectrpc/connect-web");
  expect(imports.filter(isBuiltin)).toEqual([]);

  const [bundle] = [built].flat().flatMap((result) => ("output" in result ? result.output[0].code : []));
  const web = { AbortController, AbortSignal, Headers, ReadableStream, TextDecoder, TextEncoder, URL };
  const globals = { ...web, Uint8Array, clearTimeout, crypto, fetch, performance, setTimeout };
  const client: typeof Client = runInNewContext(`${bundle}; rota`, globals);
  const { url } = await startRota({});
  const turn = await client.run(client.createRota({ url }), { input: "Refund order 7" });
  expect(turn.pendingApprovals[0]?.toolCall?.argumentsJson).toBe('{"order":"7"}');
});
