import { STATUS_CODES } from "node:http";
import { Readable } from "node:stream";
import { type Dispatcher, getGlobalDispatcher, interceptors, request } from "undici";
import type { RemoteModelConfig } from "../config/models.js";
import { Bypass } from "./bypass.js";
import { relayEvents, toEvent } from "./event-relay.js";
import { compatibleMender } from "./mender.js";
import { deltaReaders } from "./plain-deltas.js";

/** Tells `fetch` which call a request belongs to, and is not sent. A package has one `fetch` for all its calls. */
const callHeader = "x-rota-call";

/** One model's HTTP traffic, underneath its AI SDK package. */
export class Wire {
  readonly #dispatcher: Dispatcher;
  readonly #bypasses = new Map<string | null, Bypass>();
  #calls = 0;

  constructor(private readonly config: RemoteModelConfig) {
    // These count bytes and not deltas, so a model that thinks for long behind keep-alives is left alone.
    const timeouts = { headersTimeout: config.stallTimeout, bodyTimeout: config.stallTimeout };
    // Built on the global dispatcher, so that a proxy set for the process still applies.
    this.#dispatcher = getGlobalDispatcher().compose(
      (dispatch) => (options, handler) => dispatch({ ...options, ...timeouts }, handler),
      interceptors.redirect({ maxRedirections: 20 }),
    );
  }

  /** Begins a call, for which the package must be given these `headers`. */
  open(): { bypass: Bypass; headers: Record<string, string>; close(): void } {
    const id = String(this.#calls++);
    const bypass = new Bypass(deltaReaders[this.config.provider]);
    this.#bypasses.set(id, bypass);
    return { bypass, headers: { [callHeader]: id }, close: () => this.#bypasses.delete(id) };
  }

  readonly fetch: typeof fetch = async (url, init) => {
    const { provider, stream } = this.config;
    const headers = new Headers(init?.headers);
    const bypass = this.#bypasses.get(headers.get(callHeader));
    if (!bypass) throw new Error("The call has ended");
    headers.delete(callHeader);
    headers.set("accept-encoding", "identity");

    const { body, ...head } = await this.#send(String(url), headers, init);
    const mender = provider === "openai-compatible" ? compatibleMender : undefined;
    const isWhole = !stream || (mender && head.headers.get("content-type")?.includes("application/json"));
    if (head.status < 300 && !isWhole) return new Response(relayEvents(body, bypass, mender?.stream()), head);
    if (head.status >= 300 || !mender) return new Response(Readable.toWeb(body) as ReadableStream, head);
    const whole = mender.whole(await body.text());
    // A server that ignores `stream: true` has sent, in effect, a stream of one chunk.
    return new Response(stream ? toEvent(whole) : whole);
  };

  /** With `request`, because the web streams of a real `fetch` cost more than all else that is done with a delta. */
  async #send(url: string, headers: Headers, { body, signal }: RequestInit = {}) {
    const sending = { method: "POST", headers, body: body as string, signal } as const;
    const response = await request(url, { ...sending, dispatcher: this.#dispatcher }).catch(
      (cause: unknown) => {
        // It is by this error that the packages know a failed connection.
        throw signal?.aborted ? cause : new TypeError("fetch failed", { cause });
      },
    );
    const fields = Object.entries(response.headers).map(([name, value]): [string, string] => [
      name,
      String(value),
    ]);
    const status = response.statusCode;
    return { status, statusText: STATUS_CODES[status], headers: new Headers(fields), body: response.body };
  }
}
