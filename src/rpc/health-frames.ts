import type { Health } from "../contract.js";
import { within } from "../waiting.js";
import type { Backend } from "./backend.js";
import type { Call } from "./route.js";

/** Health now and at each change, with heartbeats between, until the caller leaves or the node stops. */
export async function* healthFrames(
  { monitor, feed, heartbeatMs }: Backend,
  { transport: { signal } }: Call,
) {
  signal.throwIfAborted();
  let unsent: Health | undefined;
  let ending: unknown;
  let wake = () => {};
  const hear = (health: Health) => {
    unsent = health;
    wake();
  };
  const end = (reason: unknown) => {
    ending = reason;
    wake();
    // A generator that is suspended at a yield may never be resumed, and so never reach its `finally`.
    close();
  };
  const leave = () => end(signal.reason);
  const unwatch = feed.watch({ changed() {}, fail: end });
  const close = () => {
    unwatch();
    signal.removeEventListener("abort", leave);
    monitor.off("changed", hear);
  };
  signal.addEventListener("abort", leave);
  monitor.on("changed", hear);
  try {
    unsent = await monitor.check();
    while (!ending) {
      const health = unsent;
      unsent = undefined;
      yield { health };
      if (unsent || ending) continue;
      await within(
        heartbeatMs,
        new Promise<void>((resolve) => {
          wake = resolve;
        }),
      );
    }
    throw ending;
  } finally {
    close();
  }
}
