import { StringDecoder } from "node:string_decoder";
import { createParser, type EventSourceParser } from "eventsource-parser";
import { checkJsonWidth } from "../../../base/codec/count.js";
import { limits } from "../../../base/limits.js";
import { messageOf } from "../../../base/text.js";
import { ModelError } from "../model.js";
import { reading } from "../reply/malformed.js";
import { Rejection } from "./failure.js";

/**
 * Passes a response to a format's reader, as server-sent events or as one JSON value. The first character
 * decides which, because servers ignore `stream` in both directions and mislabel what they send.
 */
export class BodyParser {
  readonly #decoder = new StringDecoder();
  readonly #events: EventSourceParser;
  #form?: "events" | "json";
  #json = "";
  #bytes = 0;
  /** Bytes received since the last event, or in total if the body is one JSON value. */
  #unparsedBytes = 0;

  constructor(private readonly reader: { event(data: string): void; whole(json: string): void }) {
    this.#events = createParser({
      onEvent: ({ event, data }) => {
        this.#unparsedBytes = 0;
        checkWidth(data);
        if (event === "error") throw new Rejection(data);
        if (data && event !== "ping") reader.event(data);
      },
      onError({ field, value = "" }) {
        // Older releases of llama.cpp send an error in a non-standard `error` field.
        if (field === "error") throw new Rejection(value);
      },
    });
  }

  write(chunk: Buffer): void {
    this.#bytes += chunk.length;
    const maxBytes = this.#form === "events" ? limits.modelStreamBytes : limits.modelResponseBytes;
    if (this.#bytes > maxBytes)
      throw new ModelError("badReply", `The model's response is over ${maxBytes} bytes.`);
    this.#unparsedBytes += chunk.length;
    if (this.#unparsedBytes > limits.modelResponseBytes)
      throw new ModelError("badReply", `An event from the model is over ${limits.modelResponseBytes} bytes.`);
    let text = this.#decoder.write(chunk);
    if (!this.#form) {
      text = text.trimStart();
      if (!text) return;
      if (text.startsWith("<"))
        throw new ModelError("unusable", "The model provider answered with a web page; check baseUrl.");
      this.#form = text.startsWith("{") || text.startsWith("[") ? "json" : "events";
    }
    if (this.#form === "json") this.#json += text;
    else reading(() => this.#events.feed(text));
  }

  end(): void {
    checkWidth(this.#json);
    if (this.#form === "json") reading(() => this.reader.whole(this.#json));
    // Some servers leave out the blank line after the last event.
    else reading(() => this.#events.feed("\n\n"));
  }
}

function checkWidth(json: string): void {
  try {
    checkJsonWidth(json);
  } catch (error) {
    throw new ModelError("badReply", `The model's response cannot be read: ${messageOf(error)}.`);
  }
}
