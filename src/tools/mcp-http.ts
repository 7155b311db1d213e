import {
  type FetchLike,
  type JSONRPCMessage,
  type RequestId,
  SdkErrorCode,
  SdkHttpError,
  SSEClientTransport,
  StreamableHTTPClientTransport,
  type TransportSendOptions,
} from "@modelcontextprotocol/client";
import { Agent, type RequestInit, fetch as undiciFetch } from "undici";
import type { RemoteEndpoint } from "./mcp-endpoint.js";

// Node's own fetch gives up after five silent minutes, and a call may be allowed hours.
const dispatcher = new Agent({ headersTimeout: 0, bodyTimeout: 0 });

const patientFetch: FetchLike = (url, init) =>
  undiciFetch(url, { ...(init as RequestInit), dispatcher }) as Promise<Response>;

/**
 * Streamable HTTP in which a call ends with its stream. The SDK's leaves a call waiting when its stream
 * breaks, and before revision 2026-07-28 leaves a stream open when its call is cancelled.
 */
export class StreamableTransport extends StreamableHTTPClientTransport {
  readonly #unanswered = new Map<unknown, { answered(): void; stream: AbortController }>();

  constructor({ url, headers }: RemoteEndpoint) {
    super(url, { requestInit: { headers }, fetch: patientFetch });
    // The client keeps this handler, and calls it before its own.
    this.onmessage = (message) => {
      if (!("method" in message)) this.#unanswered.get(message.id)?.answered();
    };
  }

  override async send(message: JSONRPCMessage, options?: TransportSendOptions): Promise<void> {
    if (!("method" in message)) return super.send(message, options);
    if (message.method === "tools/call" && "id" in message) return this.#call(message, options);
    if (message.method === "notifications/cancelled") {
      this.#unanswered.get(message.params?.requestId)?.stream.abort();
    }
    return super.send(message, options);
  }

  /** The client fails a request whose `send` rejects, so this one lasts until the answer. */
  #call(message: JSONRPCMessage & { id: RequestId }, options?: TransportSendOptions): Promise<void> {
    const stream = new AbortController();
    const requestSignal = options?.requestSignal ?? stream.signal;
    return new Promise<void>((answered, reject) => {
      this.#unanswered.set(message.id, { answered, stream });
      requestSignal.addEventListener("abort", () => reject(requestSignal.reason));
      const onRequestStreamEnd = () => reject(new Error("the connection ended before the answer"));
      super.send(message, { ...options, requestSignal, onRequestStreamEnd }).catch(reject);
    }).finally(() => this.#unanswered.delete(message.id));
  }
}

export function sseTransport({ url, headers }: RemoteEndpoint): SSEClientTransport {
  return new SSEClientTransport(url, {
    requestInit: { headers },
    // The SDK's error for a refused message has the status only in its wording.
    async fetch(target, init) {
      const response = await patientFetch(target, init);
      const { status, statusText } = response;
      if (init?.method !== "POST" || status < 400) return response;
      throw new SdkHttpError(SdkErrorCode.SendFailed, await response.text(), { status, statusText });
    },
  });
}
