import { getGlobalDispatcher, type RequestInit, fetch as undiciFetch } from "undici";

/**
 * A `fetch` that closes a request after `stallMs` of silence, before the headers or within the body. It
 * counts bytes and not deltas, so a model that thinks for long behind keep-alives is left alone.
 */
export function watchfulFetch(stallMs: number): typeof fetch {
  const timeouts = { headersTimeout: stallMs, bodyTimeout: stallMs };
  // Built on the global dispatcher, so that a proxy set for the process still applies.
  const dispatcher = getGlobalDispatcher().compose(
    (dispatch) => (options, handler) => dispatch({ ...options, ...timeouts }, handler),
  );
  return (url, init) =>
    undiciFetch(url as string, { ...(init as RequestInit), dispatcher }) as Promise<Response>;
}
