import type { BridgeHost, HttpBridge } from "./host.js";

/** The bridge, if any, that serves a path. Each is loaded by its first request, so start-up pays for none. */
export function httpBridges(host: BridgeHost): (path: string) => Promise<HttpBridge> | undefined {
  let a2a: Promise<HttpBridge> | undefined;
  let mcp: Promise<HttpBridge> | undefined;
  return (path) => {
    if (path === "/mcp" || path.startsWith("/mcp/")) {
      mcp ??= import("./mcp/http.js").then(({ mcpOverHttp }) => mcpOverHttp(host));
      return mcp;
    }
    if (path !== "/.well-known/agent-card.json" && !path.startsWith("/a2a/")) return undefined;
    a2a ??= import("./a2a/http.js").then(({ a2aOverHttp }) => a2aOverHttp(host));
    return a2a;
  };
}
