import {
  createConnectTransport,
  createGrpcTransport,
  createGrpcWebTransport,
} from "@connectrpc/connect-node";
import { clientsOver } from "./clients.js";

const over = (create, httpVersion) => (server, ca) =>
  clientsOver(create({ baseUrl: server.url, httpVersion, nodeOptions: { ca } }));

/** Each protocol under TLS, trusting `ca`. */
export const secureClients = {
  "Connect on HTTP/1.1": over(createConnectTransport, "1.1"),
  "Connect on HTTP/2": over(createConnectTransport, "2"),
  "gRPC-Web on HTTP/1.1": over(createGrpcWebTransport, "1.1"),
  "gRPC-Web on HTTP/2": over(createGrpcWebTransport, "2"),
  gRPC: ({ grpcAddress }, ca) => over(createGrpcTransport, "2")({ url: `https://${grpcAddress}` }, ca),
};
