import { cors as protocol } from "@connectrpc/connect";
import cors from "cors";
import type { HttpRequest, HttpResponse } from "../../../base/mounts.js";

const allowedHeaders = ["authorization", "rota-tenant", "traceparent", "tracestate", "baggage"];
const mcpHeaders = ["mcp-protocol-version", "mcp-method", "mcp-name"];
const a2aHeaders = ["a2a-version", "a2a-extensions"];
/** What OpenAI's SDK sends from a page. */
const openAiHeaders = [
  ...[
    "lang",
    "package-version",
    "os",
    "arch",
    "runtime",
    "runtime-version",
    "retry-count",
    "timeout",
    "helper-method",
  ].map((name) => `x-stainless-${name}`),
  ...["openai-organization", "openai-project", "idempotency-key", "rota-chat-id"],
];
const openAiExposed = [
  "x-should-retry",
  "retry-after-ms",
  "rota-session-id",
  "rota-turn-id",
  "idempotent-replayed",
  "rota-ignored-params",
];
const exposedHeaders = ["retry-after", "grpc-retry-pushback-ms", "www-authenticate"];

/** Lets pages on these origins read every response. `next` is not called for a preflight, which is answered here. */
export function corsFor(origins: readonly string[]) {
  const allow = cors({
    origin: true,
    methods: [...protocol.allowedMethods],
    allowedHeaders: [
      ...protocol.allowedHeaders,
      ...allowedHeaders,
      ...mcpHeaders,
      ...a2aHeaders,
      ...openAiHeaders,
    ],
    exposedHeaders: [...protocol.exposedHeaders, ...exposedHeaders, ...openAiExposed],
    // The most that Chromium honours.
    maxAge: 7200,
  });
  return (request: HttpRequest, response: HttpResponse, next: () => void): void =>
    origins.includes(request.headers.origin ?? "") ? allow(request, response, next) : next();
}
