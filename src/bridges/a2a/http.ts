import type { BridgeHost, HttpBridge } from "../host.js";

export function a2aOverHttp(_host: BridgeHost): HttpBridge {
  return async (_path, _request, response) => void response.writeHead(404).end();
}
