import { Agent } from "undici";
import type { RemoteEndpoint } from "./endpoint.js";
import { exchange } from "./exchange.js";
import { responseOf } from "./lazy-response.js";
import { sizeCheck } from "./message-size.js";

// Node's own fetch gives up after five silent minutes, and a call may be allowed hours.
export const patience = { headersTimeout: 0, bodyTimeout: 0 };

const shared = new Agent(patience);

interface Reader {
  /** Whether the transport reads this request's events one by one; it holds any other body whole. */
  takesEvents: boolean;
  /** Hears of a successful response that is cut off for its size. */
  onTooLarge(): void;
}

/** The way all of a server's HTTP traffic goes. It follows no redirect. */
export async function fetchFrom(
  { guarded }: RemoteEndpoint,
  url: string | URL,
  init: RequestInit | undefined,
  { takesEvents, onTooLarge }: Reader,
): Promise<Response> {
  const incoming = await exchange(guarded ?? shared, url, init);
  const isAnswer = incoming.status < 300 && incoming.status !== 202;
  const hasEvents = /^text\/event-stream\s*(;|$)/i.test(incoming.headers.get("content-type") ?? "");
  const check = sizeCheck(isAnswer && hasEvents && takesEvents, () => isAnswer && onTooLarge());
  return responseOf(incoming, check);
}
