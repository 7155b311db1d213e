/**
 * A model behind a provider's HTTP API, in any of the wire formats. One `reply` is usually one request. It
 * takes more if the provider pauses its reply, or if a rejection reveals a quirk of the server. The request
 * is then adjusted and resent, and a quirk that fixed it is remembered for the life of the process. All other
 * retries are left to the caller.
 */
import { hash } from "node:crypto";
import { LRUCache } from "lru-cache";
import { digest } from "../../../base/digest.js";
import { limits } from "../../../base/limits.js";
import { readChunks } from "../../../base/net/read-chunks.js";
import type { RemoteModelConfig } from "../../../config/sections/models.js";
import { type FileRules, fileRulesOf, hasFiles, noFiles, showFiles } from "../attachments/attachments.js";
import type { Adapter, Exchange, Format, Quirk } from "../formats/format.js";
import { BodyParser } from "../http/body-parser.js";
import { ProviderClient } from "../http/client.js";
import { kindOf, Rejection, toModelError } from "../http/failure.js";
import { wordings } from "../http/wordings.js";
import { type DeltaListener, type Model, ModelError, type ModelRequest, type Reply } from "../model.js";
import type { Recipient } from "../provider-state.js";
import { ReplyBuilder } from "../reply/builder.js";
import { reading } from "../reply/malformed.js";
import { type Wire, wireOf } from "./wire.js";

/** The adapter and the known quirks for one model name. */
interface Dialect {
  readonly recipient: Recipient;
  readonly quirks: ReadonlySet<Quirk>;
  readonly adapter: Adapter;
  readonly wire: Wire;
}

/** Wraps an error thrown by the delta listener, so that it is not reported as the provider's failure. */
class ListenerError extends Error {}

export class RemoteModel implements Model {
  readonly #client: ProviderClient;
  readonly #files: FileRules;
  /** Keyed by model name, since a turn may override the configured one. */
  readonly #dialects = new LRUCache<string, Dialect>({ max: 64 });
  /** Digests of each model name and output schema that the model has failed to enforce. */
  readonly #refusedSchemas = new LRUCache<string, true>({ max: 256 });

  constructor(
    name: string,
    private readonly config: RemoteModelConfig,
    private readonly format: Format,
  ) {
    this.#client = new ProviderClient(name, config, `models.${name}`);
    this.#files = fileRulesOf(config);
  }

  async reply(request: ModelRequest, onDelta: DeltaListener, signal: AbortSignal): Promise<Reply> {
    const dialect = this.#dialectOf(request.model);
    const reply = new ReplyBuilder(request.tools, dialect.recipient.origin, onDelta);
    try {
      let exchange = await this.#begin(request, dialect, reply, signal);
      for (let pauses = 0; ; pauses++) {
        const ending = reply.full ? "truncated" : reading(() => exchange.reader.end());
        flush(reply, signal);
        if (typeof ending === "string") return reading(() => reply.build(ending === "truncated"));
        if (pauses === limits.replyPauses) return reading(() => reply.build(true));
        reply.nextRequest();
        exchange = ending;
        await this.#send(exchange, reply, signal);
      }
    } catch (error) {
      if (error instanceof ListenerError) throw error.cause;
      signal.throwIfAborted();
      const { kind, message, details } = toModelError(error, this.#client.secrets);
      // Schema enforcement can itself spoil a reply, so the caller's next attempt is sent without it.
      if (kind === "badReply" && request.outputSchema && wordings.outputSchema.test(message))
        this.#refusedSchemas.set(schemaKeyOf(request), true);
      throw new ModelError(kind, message, { ...details, usage: reply.usage });
    }
  }

  /**
   * Sends the request, adjusting it after each rejection, and reads the response. Each adjustment is made at
   * most once, so the loop ends.
   */
  async #begin(request: ModelRequest, known: Dialect, reply: ReplyBuilder, signal: AbortSignal) {
    const schemaKey = request.outputSchema && schemaKeyOf(request);
    let isSchemaRefused = schemaKey !== undefined && this.#refusedSchemas.has(schemaKey);
    let dialect = known;
    for (;;) {
      const { quirks, adapter } = dialect;
      const messages = await showFiles(request.messages, quirks.has("textOnly") ? noFiles : this.#files);
      const outputSchema =
        isSchemaRefused || quirks.has("refusesOutputSchema") ? undefined : request.outputSchema;
      const exchange = adapter.begin({ ...request, messages, outputSchema }, reply);
      const sent = { wire: dialect.wire, dropsSchema: outputSchema !== request.outputSchema };
      const onBody =
        request.onSend && ((body: Buffer) => request.onSend?.({ ...sent, sha256: hash("sha256", body) }));
      try {
        await this.#send(exchange, reply, signal, onBody);
        if (dialect !== known) this.#dialects.set(request.model, dialect);
        if (schemaKey && isSchemaRefused) this.#refusedSchemas.set(schemaKey, true);
        return exchange;
      } catch (error) {
        // Some servers answer 200 and send their rejection as the stream's first event.
        if (!(error instanceof Rejection) || reply.drafts.length > 0) throw error;
        const quirk = quirkShownBy(error, exchange, messages.some(hasFiles), quirks);
        if (quirk) dialect = this.#dialect(dialect.recipient, new Set([...quirks, quirk]));
        else if (exchange.hasOutputSchema && mayBlameSchema(error)) isSchemaRefused = true;
        else throw error;
      }
    }
  }

  async #send(
    exchange: Exchange,
    reply: ReplyBuilder,
    signal: AbortSignal,
    onBody?: (body: Buffer) => void,
  ): Promise<void> {
    const body = await this.#client.post(exchange, signal, onBody);
    const parser = new BodyParser(exchange.reader);
    try {
      await readChunks(body, (chunk) => {
        parser.write(chunk);
        flush(reply, signal);
        return !reply.full;
      });
      if (!reply.full) parser.end();
    } finally {
      flush(reply, signal);
    }
  }

  #dialectOf(model: string): Dialect {
    let dialect = this.#dialects.get(model);
    if (!dialect) {
      const { provider, apiKeyEnv } = this.config;
      // The name of the API key's variable identifies the account, to which some providers tie their state.
      const source = [provider, this.#client.baseUrl, apiKeyEnv, this.format.family(model)];
      const origin = digest(source).slice(0, 12);
      dialect = this.#dialect({ origin, provider, model }, new Set());
      this.#dialects.set(model, dialect);
    }
    return dialect;
  }

  #dialect(recipient: Recipient, quirks: ReadonlySet<Quirk>): Dialect {
    return {
      recipient,
      quirks,
      adapter: this.format.adapter(recipient, quirks),
      wire: wireOf(this.config, recipient, quirks),
    };
  }
}

function schemaKeyOf({ model, outputSchema }: ModelRequest): string {
  return digest([model, outputSchema]);
}

function flush(reply: ReplyBuilder, signal: AbortSignal): void {
  signal.throwIfAborted();
  try {
    reply.flush();
  } catch (cause) {
    throw new ListenerError("The listener failed", { cause });
  }
  signal.throwIfAborted();
}

const lacksFeature =
  /not (supported|available|implemented)|unsupported|unavailable|does not support|unknown (name|field)|not permitted/i;

function quirkShownBy(
  rejection: Rejection,
  exchange: Exchange,
  sentFiles: boolean,
  known: ReadonlySet<Quirk>,
) {
  const { said, status } = rejection;
  if (status === 429 || kindOf(rejection) === "overflow") return undefined;
  const namesFormat = exchange.hasOutputSchema && wordings.outputSchema.test(said);
  const suspects: Exchange["suspects"] = {
    ...exchange.suspects,
    textOnly: sentFiles && wordings.textOnly,
    // An error about this particular schema does not mean that the server rejects all schemas.
    refusesOutputSchema:
      namesFormat && !/invalid schema|\.schema\b|keyword|propert/i.test(said) && lacksFeature,
  };
  return (Object.keys(suspects) as Quirk[]).find(
    (quirk) => !known.has(quirk) && (suspects[quirk] || undefined)?.test(said),
  );
}

/**
 * True if the request is worth resending without its output schema. Servers reject schemas in too many ways
 * to list, and the answer may be valid even without enforcement.
 */
function mayBlameSchema(rejection: Rejection): boolean {
  const kind = kindOf(rejection);
  return kind === "invalidRequest" || (kind !== "overflow" && wordings.outputSchema.test(rejection.said));
}
