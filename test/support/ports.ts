import { once } from "node:events";
import { createServer } from "node:net";

/** Slices of 100 ports, above the last that the Fetch standard blocks and below those that the system hands out. */
const slices = { first: 10_100, count: 219, size: 100 };

let slice: Promise<number>;
let taken = 0;

function listenOn(port) {
  const server = createServer().unref();
  return once(server.listen(port, "127.0.0.1"), "listening").then(
    () => server,
    () => undefined,
  );
}

/** Holds a slice's first port for as long as this process lives, so that no other worker or run takes the slice. */
async function holdSlice() {
  for (let index = process.pid; ; index++) {
    const first = slices.first + (index % slices.count) * slices.size;
    if (await listenOn(first)) return first;
  }
}

/** A port that is still free when its server comes back. */
export async function freePort() {
  slice ??= holdSlice();
  for (;;) {
    const port = (await slice) + 1 + (taken++ % (slices.size - 1));
    const probe = await listenOn(port);
    if (probe) return once(probe.close(), "close").then(() => port);
  }
}
