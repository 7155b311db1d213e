import { once } from "node:events";
import { createServer, type IncomingMessage } from "node:http";
import type { AddressInfo } from "node:net";
import { type DescMethodUnary, fromBinary, type Message, toBinary } from "@bufbuild/protobuf";
import type { ConnectRouter, HandlerContext } from "@connectrpc/connect";
import { connectNodeAdapter } from "@connectrpc/connect-node";
import { demand } from "../auth/caller.js";
import type { Credentials } from "../auth/credentials.js";
import type { Config } from "../config/schema.js";
import { limits } from "../limits.js";
import type { Refusal } from "../session/refusal.js";
import type { Telemetry } from "../telemetry/telemetry.js";
import { within } from "../waiting.js";
import { answer, refuse } from "./http-answer.js";
import { addressOf, cannotListen, closeGraceMs, type Listener } from "./listener.js";
import { originGuard } from "./origin-guard.js";
import type { Route } from "./route.js";
import type { Transfers } from "./transfers.js";
import { invalid } from "./validate.js";

interface Served {
  readonly routes: readonly Route[];
  readonly transfers: Transfers;
  readonly credentials: Credentials;
  readonly telemetry: Telemetry;
}

/** Serves Connect and gRPC-Web, signed URLs, metrics, and the two health paths. */
export async function listenHttp(
  { host, httpPort, allowedHosts }: Config["server"],
  { routes, transfers, credentials, telemetry }: Served,
  isReady: () => boolean,
): Promise<Listener> {
  const guard = originGuard(host, allowedHosts);
  const kinds = new Map(
    routes.map(({ method, kind }) => [`/${method.parent.typeName}/${method.name}`, kind]),
  );
  const connect = connectNodeAdapter({
    routes: (router) => {
      for (const route of routes) addRoute(router, route);
    },
    grpc: false,
    readMaxBytes: limits.requestBytes,
    // A misspelt `sessionId` would otherwise start a new session without a word.
    jsonOptions: { ignoreUnknownFields: false },
  });
  const metrics = async ({ headers }: IncomingMessage) => {
    demand(await credentials.authenticate(headers.authorization ?? ""), "operate", "read the metrics");
    return telemetry.metrics();
  };
  // Longer than the 60 s of common load balancers, which would otherwise reuse a socket that is closing.
  const timeouts = { keepAliveTimeout: 65_000, requestTimeout: limits.transferMs };
  const server = createServer(timeouts, (request, response) => {
    const [path = ""] = (request.url ?? "").split("?");
    if (transfers(path, request, response)) return;
    if (path === "/healthz") return answer(response, 200, { status: "ok" });
    if (path === "/readyz") {
      return isReady()
        ? answer(response, 200, { status: "ready" })
        : answer(response, 503, { status: "not ready" });
    }
    const refusal = guard(request.headers) ?? misuse(kinds.get(path), request);
    if (refusal) return refuse(response, refusal);
    if (path !== "/metrics") return connect(request, response);
    metrics(request).then(
      ({ contentType, text }) => response.writeHead(200, { "content-type": contentType }).end(text),
      (error: unknown) => refuse(response, error),
    );
  });
  await once(server.listen(httpPort, host), "listening").catch((error: unknown) => {
    throw cannotListen(addressOf(host, httpPort), "--http-port", error);
  });

  return {
    address: addressOf(host, (server.address() as AddressInfo).port),
    async close() {
      const closed = once(server.close(), "close");
      const sweeper = setInterval(() => server.closeIdleConnections(), 10);
      await within(closeGraceMs, closed);
      clearInterval(sweeper);
      server.closeAllConnections();
      await closed;
    },
  };
}

/** The slips that people make with curl, which Connect would answer with a bare status. */
function misuse(kind: Route["kind"] | undefined, { method, headers }: IncomingMessage): Refusal | undefined {
  const type = headers["content-type"] ?? "";
  if (!kind) return undefined;
  if (method !== "POST" || !/^application\/(json|proto|connect|grpc)/i.test(type)) {
    return invalid("content-type", "must be given on a POST, such as application/json");
  }
  if (kind === "unary" || !/^application\/(json|proto)/i.test(type)) return undefined;
  return invalid(
    "content-type",
    "must be application/connect+json for a stream; with plain JSON use SubmitTurn, WaitTurn and ListEvents",
  );
}

function addRoute(router: ConnectRouter, { method, handle }: Route): void {
  const implementation = (request: Message, context: HandlerContext) => {
    context.responseHeader.set("x-accel-buffering", "no");
    // JSON can carry text that protobuf cannot, such as a lone surrogate; this leaves what the store would.
    return handle(fromBinary(method.input, toBinary(method.input, request)), context);
  };
  // Connect calls it as the method's own kind, which is the kind that the route was made for.
  router.rpc(method as DescMethodUnary, implementation as () => Promise<Message>);
}
