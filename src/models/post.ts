import { STATUS_CODES } from "node:http";
import { pipeline, type Readable, type Transform } from "node:stream";
import { createBrotliDecompress, createUnzip } from "node:zlib";
import { APICallError } from "@ai-sdk/provider";
import { type Dispatcher, request } from "undici";

const mostRedirects = 20;
const redirects = new Set([301, 302, 303, 307, 308]);
const refusalBytes = 1024 * 1024;
const replyBytes = 64 * 1024 * 1024;

const decompressors = new Map<string, () => Transform>([
  ["gzip", createUnzip],
  ["x-gzip", createUnzip],
  ["deflate", createUnzip],
  ["br", createBrotliDecompress],
]);

/** A provider's response, whose body must be read or destroyed. */
export interface Posted {
  status: number;
  headers: Dispatcher.ResponseData["headers"];
  body: Readable;
}

/**
 * Sends what an AI SDK package gave to `fetch`, by the process's own dispatcher and so through its proxy.
 * It uses `request`, because the web streams of a real `fetch` cost more than all else that is done with a delta.
 */
export async function post(target: string, init: RequestInit = {}, stallMs?: number): Promise<Posted> {
  const { signal } = init;
  const headers = { ...Object.fromEntries(new Headers(init.headers)), "accept-encoding": "identity" };
  // These count bytes and not deltas, so a model that thinks for long behind keep-alives is left alone.
  const options = { headers, signal, headersTimeout: stallMs, bodyTimeout: stallMs };
  let url = new URL(target);
  let body = init.body as string | undefined;
  for (let followed = 0; ; followed++) {
    const method = body === undefined ? "GET" : "POST";
    const response = await request(url, { ...options, method, body }).catch((cause: unknown) => {
      // It is by this error that the packages know a failed connection.
      throw signal?.aborted ? cause : new TypeError("fetch failed", { cause });
    });
    const { statusCode } = response;
    const location = String(response.headers.location ?? "");
    if (!redirects.has(statusCode) || !location || !URL.canParse(location, url.href))
      return accept(url, response);

    const next = new URL(location, url);
    // undici's own redirects would take `x-api-key` and the conversation to any origin.
    if (next.origin !== url.origin)
      throw refuse(url, response, `a redirect to ${next.origin} is not followed; set baseUrl to that server`);
    if (followed === mostRedirects) throw refuse(url, response, `more than ${mostRedirects} redirects`);
    await response.body.dump();
    url = next;
    if (statusCode === 303) body = undefined;
  }
}

/** The response with its body read, as a package takes it. */
export async function wholeResponse({ status, headers, body }: Posted): Promise<Response> {
  if (status < 300) return new Response(await textOf(body, replyBytes));
  // `Headers` is stricter than the parser was.
  const fields = Object.entries(headers)
    .map(([name, value]): [string, string] => [name, String(value)])
    .filter(([, value]) => /^[ -~]*$/.test(value));
  // The status says enough, even if the body breaks off.
  const text = await textOf(body, refusalBytes).catch(() => "");
  return new Response(text, { status, statusText: STATUS_CODES[status], headers: fields });
}

function accept(url: URL, response: Dispatcher.ResponseData): Posted {
  const { statusCode: status, headers, body } = response;
  // No `Response` can be made with one of these and a body.
  if ([204, 205, 304].includes(status) || status > 599)
    throw refuse(url, response, `status ${status} holds no reply`);
  const decompress = decompressors.get(String(headers["content-encoding"]).toLowerCase());
  // Some gateways compress whatever they were asked for. A failure reaches whoever reads the result.
  return { status, headers, body: decompress ? pipeline(body, decompress(), () => {}) : body };
}

function refuse(url: URL, { statusCode, body }: Dispatcher.ResponseData, message: string): APICallError {
  body.on("error", () => {}).destroy();
  return new APICallError({ message, statusCode, url: url.href, requestBodyValues: undefined });
}

/** Stops reading soon after `maxBytes`, which leaves JSON that does not parse. */
async function textOf(body: Readable, maxBytes: number): Promise<string> {
  const chunks: Buffer[] = [];
  let bytes = 0;
  for await (const chunk of body as AsyncIterable<Buffer>) {
    chunks.push(chunk);
    bytes += chunk.length;
    if (bytes > maxBytes) break;
  }
  return new TextDecoder().decode(Buffer.concat(chunks));
}
