import type { Readable } from "node:stream";
import type { Incoming } from "./exchange.js";

type Check = (chunk: Buffer) => void;

const utf8 = new TextDecoder();

/** The response for an SDK that expects one from `fetch`. `check` sees each chunk first, and may throw. */
export function responseOf(incoming: Incoming, check: Check = () => {}): Response {
  return new LazyResponse(incoming, check) as Partial<Response> as Response;
}

/** As much of a `Response` as the SDKs use. A real one makes a web stream even for a body that is read whole. */
class LazyResponse {
  readonly ok: boolean;
  readonly status: number;
  readonly statusText: string;
  readonly headers: Headers;
  readonly #source: Readable;
  readonly #check: Check;
  #stream: ReadableStream<Uint8Array> | undefined;

  constructor({ status, statusText, headers, body }: Incoming, check: Check) {
    this.ok = status < 300;
    this.status = status;
    this.statusText = statusText;
    this.headers = headers;
    this.#source = body;
    this.#check = check;
  }

  get body(): ReadableStream<Uint8Array> | null {
    if ([204, 205, 304].includes(this.status)) return null;
    this.#stream ??= this.#newStream();
    return this.#stream;
  }

  async text(): Promise<string> {
    const chunks: Buffer[] = [];
    for await (const chunk of this.#chunks()) chunks.push(chunk);
    return utf8.decode(Buffer.concat(chunks));
  }

  async json(): Promise<unknown> {
    return JSON.parse(await this.text());
  }

  #newStream(): ReadableStream<Uint8Array> {
    const chunks = this.#chunks();
    return new ReadableStream(
      {
        async pull(controller) {
          const { done, value } = await chunks.next();
          if (done) controller.close();
          else controller.enqueue(value);
        },
        cancel: () => void this.#source.destroy(),
      },
      // Nothing is read ahead, so a reader may look at `body` and then ask for `text`.
      { highWaterMark: 0 },
    );
  }

  async *#chunks(): AsyncGenerator<Buffer> {
    for await (const chunk of this.#source) {
      this.#check(chunk);
      yield chunk;
    }
  }
}
