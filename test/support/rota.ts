import { onTestFinished } from "vitest";
import { startServer } from "../../src/index.js";
import { clientsFor } from "./clients.js";
import { freshStorage } from "./storage.js";

/** The shipped server in the test's process, on an empty store, with generated clients over real sockets. */
export async function startRota(config = {}) {
  const storage = await freshStorage();
  let ports = { httpPort: 0, grpcPort: 0 };
  const start = (next) =>
    startServer({
      ...next,
      server: { logLevel: "silent", ...storage, ...ports, ...next.server },
      scheduler: { grace: "0s", ...next.scheduler },
    });
  let server = await start(config);
  onTestFinished(() => server.close());
  const { url, grpcAddress } = server;
  ports = { httpPort: Number(new URL(url).port), grpcPort: Number(grpcAddress.split(":").at(-1)) };

  return {
    url,
    grpcAddress,
    storage,
    ...clientsFor(url),
    close: () => server.close(),
    /** Stops cleanly, and starts on the same store and ports. */
    async restart(next = config) {
      await server.close();
      server = await start(next);
    },
  };
}
