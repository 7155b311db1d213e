import type { Readable } from "node:stream";
import type { RemoteModelConfig } from "../config/models.js";
import { Bypass } from "./bypass.js";
import { relayEvents, toEvent } from "./event-relay.js";
import { chunkMender, mendWhole } from "./mender.js";
import { deltaReaders } from "./plain-deltas.js";
import { post, wholeResponse } from "./post.js";

/** Tells `fetch` which call a request belongs to, and is not sent. A package has one `fetch` for all its calls. */
const callHeader = "x-rota-call";

/** One model's HTTP traffic, underneath its AI SDK package. */
export class Wire {
  readonly #calls = new Map<string | null, { bypass: Bypass; streams: Readable[] }>();
  #opened = 0;

  constructor(private readonly config: RemoteModelConfig) {}

  /** Begins a call, for which the package must be given these `headers`. */
  open(): { bypass: Bypass; headers: Record<string, string>; close(): void } {
    const id = String(this.#opened++);
    const bypass = new Bypass(deltaReaders[this.config.provider]);
    const streams: Readable[] = [];
    this.#calls.set(id, { bypass, streams });
    const close = () => {
      this.#calls.delete(id);
      // A package that throws at a stream's first event may never cancel it.
      for (const stream of streams) stream.destroy();
    };
    return { bypass, headers: { [callHeader]: id }, close };
  }

  readonly fetch: typeof fetch = async (url, init) => {
    const { provider, stream, stallTimeout } = this.config;
    const headers = new Headers(init?.headers);
    const call = this.#calls.get(headers.get(callHeader));
    if (!call) throw new Error("The call has ended");
    headers.delete(callHeader);

    const posted = await post(String(url), { ...init, headers }, stallTimeout);
    const isCompatible = provider === "openai-compatible";
    const isWhole = !stream || (isCompatible && posted.headers["content-type"]?.includes("application/json"));
    if (posted.status < 300 && !isWhole) {
      call.streams.push(posted.body);
      return new Response(relayEvents(posted.body, call.bypass, isCompatible ? chunkMender() : undefined));
    }
    const response = await wholeResponse(posted);
    if (!response.ok || !isCompatible) return response;
    const whole = mendWhole(await response.text());
    // A server that ignores `stream: true` has sent, in effect, a stream of one chunk.
    return new Response(stream ? toEvent(whole) : whole);
  };
}
