import { type CallOptions, Code, ConnectError } from "@connectrpc/connect";
import type { Rota } from "./create-rota.js";
import { defaultSilenceMs, type ReconnectOptions, Reconnector } from "./reconnect.js";

/**
 * The frames of a stream that `open` opens again after each break or silence. The server's ending it counts
 * as a break, unless it is `finite`.
 */
export async function* reconnectingStream<Frame>(
  rota: Rota,
  open: (call: CallOptions) => AsyncIterable<Frame>,
  options: ReconnectOptions & { finite?: boolean },
): AsyncGenerator<Frame, void> {
  const { signal, silenceMs = defaultSilenceMs } = options;
  const reconnector = new Reconnector(rota, options);
  for (;;) {
    signal?.throwIfAborted();
    const connection = new AbortController();
    const hangUp = () => connection.abort();
    signal?.addEventListener("abort", hangUp);
    let watchdog = setTimeout(hangUp, silenceMs);
    let heard = false;
    try {
      for await (const frame of open({ signal: connection.signal })) {
        // The watchdog rests while the consumer works: a slow reader is not a dead server.
        clearTimeout(watchdog);
        heard = true;
        reconnector.succeeded();
        signal?.throwIfAborted();
        yield frame;
        watchdog = setTimeout(hangUp, silenceMs);
      }
      if (options.finite && !connection.signal.aborted) return;
      throw new ConnectError("The server ended the stream.", Code.Unavailable);
    } catch (error) {
      const silent = connection.signal.aborted;
      // A server with slow heartbeats looks like a dead one, until a new connection is silent too.
      if (silent && heard) continue;
      await reconnector.failed(
        silent ? new ConnectError(`The server sent nothing for ${silenceMs} ms.`, Code.Unavailable) : error,
      );
    } finally {
      clearTimeout(watchdog);
      signal?.removeEventListener("abort", hangUp);
      hangUp();
    }
  }
}
