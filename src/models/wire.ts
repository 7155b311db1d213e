import { type Dispatcher, getGlobalDispatcher, interceptors } from "undici";
import type { RemoteModelConfig } from "../config/models.js";
import { exchange } from "../net/exchange.js";
import { responseOf } from "../net/lazy-response.js";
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
    // Inflating costs each delta a trip through the thread pool.
    if (stream) headers.set("accept-encoding", "identity");

    const incoming = await exchange(this.#dispatcher, String(url), { ...init, headers });
    const response = responseOf(incoming);
    if (!response.ok) return response;
    const mender = provider === "openai-compatible" ? compatibleMender : undefined;
    if (mender && (!stream || incoming.headers.get("content-type")?.includes("application/json"))) {
      const whole = mender.whole(await response.text());
      // A server that ignores `stream: true` has sent, in effect, a stream of one chunk.
      return new Response(stream ? toEvent(whole) : whole);
    }
    if (!stream) return response;
    return new Response(relayEvents(incoming.body, bypass, mender?.stream()), { headers: incoming.headers });
  };
}
