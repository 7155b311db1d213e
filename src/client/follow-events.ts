import { Code, ConnectError } from "@connectrpc/connect";
import type { Event, StreamEventsRequest } from "../contract.js";
import type { Rota } from "./create-rota.js";
import { defaultSilenceMs, type ReconnectOptions, Reconnector } from "./reconnect.js";

type Cursor = Partial<Pick<StreamEventsRequest, "sessionId" | "turnId" | "afterSequence">>;

/**
 * Every event after the cursor, once and in order, across broken connections and server restarts. With a
 * `turnId` it ends when that turn does; otherwise when you break out or abort.
 */
export async function* followEvents(
  rota: Rota,
  { sessionId, turnId, afterSequence = 0n }: Cursor,
  options: ReconnectOptions = {},
): AsyncGenerator<Event, void> {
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
      const request = { sessionId, turnId, afterSequence };
      for await (const { events } of rota.events.streamEvents(request, { signal: connection.signal })) {
        // The watchdog rests while the consumer works: a slow reader is not a dead server.
        clearTimeout(watchdog);
        heard = true;
        reconnector.succeeded();
        for (const event of events) {
          signal?.throwIfAborted();
          afterSequence = event.sequence;
          yield event;
        }
        watchdog = setTimeout(hangUp, silenceMs);
      }
      if (turnId && !connection.signal.aborted) return;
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
