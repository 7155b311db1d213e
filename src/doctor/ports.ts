import { once } from "node:events";
import { createServer } from "node:net";
import type { Config } from "../config/schema.js";
import { ok } from "../health/checks.js";
import { addressOf, cannotListen } from "../rpc/listener.js";
import type { Trial } from "./trial.js";

const answerMs = 2000;
const loopbackOf: Record<string, string> = { "0.0.0.0": "127.0.0.1", "::": "::1" };

export function tryPorts({ host, httpPort, grpcPort }: Config["server"]): Trial[] {
  const trial = (name: string, port: number, flag: string): Trial => ({
    name,
    remedy: `Check --host and ${flag}.`,
    async run() {
      const address = addressOf(host, port);
      if (flag === "--grpc-port" && port !== 0 && port === httpPort)
        throw cannotListen(address, flag, "the HTTP port is the same. Pass another --grpc-port.");
      const socket = createServer((visitor) => visitor.destroy());
      try {
        await once(socket.listen(port, host), "listening");
        await once(socket.close(), "close");
        return ok(name, `${address} is free.`);
      } catch (error) {
        const isTaken = (error as NodeJS.ErrnoException).code === "EADDRINUSE";
        if (isTaken && (await servesRota(host, httpPort)))
          return ok(name, `${address} is in use, and a Rota server is running.`);
        throw cannotListen(address, flag, error);
      }
    },
  });
  return [trial("ports.http", httpPort, "--http-port"), trial("ports.grpc", grpcPort, "--grpc-port")];
}

async function servesRota(host: string, port: number): Promise<boolean> {
  try {
    const url = `http://${addressOf(loopbackOf[host] ?? host, port)}/healthz`;
    const response = await fetch(url, { signal: AbortSignal.timeout(answerMs), redirect: "error" });
    return JSON.stringify(await response.json()) === '{"status":"ok"}';
  } catch {
    return false;
  }
}
