import { pipeline, Readable } from "node:stream";
import { constants, createBrotliDecompress, createUnzip } from "node:zlib";
import type { Dispatcher } from "undici";

/** A response whose body is still arriving. Destroying the body closes the request. */
export interface Incoming {
  status: number;
  statusText: string;
  headers: Headers;
  body: Readable;
}

/** Some gateways refuse a request that lacks these, which `fetch` would have added. */
const usualHeaders = { accept: "*/*", "accept-encoding": "gzip", "user-agent": "rota" };

/**
 * Sends what `fetch` would, and fails as it would, but follows no redirect and makes no web stream. Those
 * streams cost several times as much as the request itself.
 */
export function exchange(
  dispatcher: Dispatcher,
  url: string | URL,
  init: RequestInit = {},
): Promise<Incoming> {
  return new Promise((resolve, reject) => {
    const { method = "GET", body, signal } = init;
    signal?.throwIfAborted();
    if (body && typeof body !== "string") throw new TypeError("Only text can be sent");
    const { origin, pathname, search } = new URL(url);
    const given = init.headers instanceof Headers ? init.headers : new Headers(init.headers);
    const headers = { ...usualHeaders, ...Object.fromEntries(given) };
    dispatcher.dispatch(
      { origin, path: pathname + search, method: method as Dispatcher.HttpMethod, headers, body },
      new Receiver(resolve, reject, signal),
    );
  });
}

class Receiver implements Dispatcher.DispatchHandlers {
  #body: Readable | undefined;
  /** Closes the request, while it is on a connection. */
  #hangUp: ((reason?: Error) => void) | undefined;

  constructor(
    private readonly resolve: (incoming: Incoming) => void,
    private readonly reject: (error: unknown) => void,
    private readonly signal: AbortSignal | null | undefined,
  ) {
    signal?.addEventListener("abort", this.#onAbort);
  }

  onConnect(hangUp: (reason?: Error) => void): void {
    this.#hangUp = hangUp;
    if (this.signal?.aborted) hangUp();
  }

  onHeaders(status: number, fields: Buffer[], resume: () => void, statusText: string): boolean {
    if (status < 200) return true;
    const headers = new Headers();
    for (let at = 0; at < fields.length; at += 2) {
      headers.append(String(fields[at]), fields[at + 1]?.toString("latin1") ?? "");
    }
    this.#body = new Readable({
      read: resume,
      destroy: (error, done) => {
        this.#hangUp?.();
        done(error);
      },
    });
    // A reader that comes after a failure still learns of it, from the stream's state.
    this.#body.on("error", () => {});
    const body = decoded(this.#body, headers.get("content-encoding"));
    this.resolve({ status, statusText: statusText.replace(/[^ -~]/g, "?"), headers, body });
    return true;
  }

  onData(chunk: Buffer): boolean {
    return this.#body?.push(chunk) ?? true;
  }

  onComplete(): void {
    this.#release();
    this.#body?.push(null);
  }

  onError(cause: Error): void {
    this.#release();
    this.#fail(new TypeError(this.#body ? "terminated" : "fetch failed", { cause }));
  }

  readonly #onAbort = () => {
    this.#fail(this.signal?.reason);
    this.#hangUp?.();
  };

  #fail(error: Error): void {
    if (this.#body) this.#body.destroy(error);
    else this.reject(error);
  }

  #release(): void {
    this.#hangUp = undefined;
    this.signal?.removeEventListener("abort", this.#onAbort);
  }
}

function decoded(body: Readable, encoding: string | null): Readable {
  if (!encoding || !/^((x-)?gzip|deflate|br)$/i.test(encoding)) return body;
  // As lenient as `fetch` about a body that is empty or has no trailer.
  const decoder = /^br$/i.test(encoding)
    ? createBrotliDecompress({ finishFlush: constants.BROTLI_OPERATION_FLUSH })
    : createUnzip({ finishFlush: constants.Z_SYNC_FLUSH });
  return pipeline(body, decoder, () => {});
}
