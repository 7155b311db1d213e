import type { BridgeHost, HttpBridge } from "../host.js";

export function mcpOverHttp(_host: BridgeHost): HttpBridge {
  return async (_path, _request, response) => void response.writeHead(404).end();
}
