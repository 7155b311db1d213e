import { once } from "node:events";
import { createServer } from "node:net";

/** Below the range that the system hands out, so that it is still free when its server comes back. */
export async function freePort() {
  for (;;) {
    const port = 10_000 + Math.floor(Math.random() * 20_000);
    const probe = createServer();
    const free = await once(probe.listen(port, "127.0.0.1"), "listening").catch(() => false);
    if (free) return once(probe.close(), "close").then(() => port);
  }
}
