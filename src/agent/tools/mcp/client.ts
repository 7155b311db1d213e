import type { Logger } from "pino";
import type { ResolvedEndpoint } from "../../../base/net/endpoint.js";
import { clip, messageOf } from "../../../base/text.js";
import type { ServerTools } from "../tool.js";
import type { McpConnection } from "./connection.js";
import { McpConnector } from "./connector.js";
import type { RequestFailure } from "./failure.js";
import { connectFailureOf } from "./failure.js";
import { Listing } from "./listing.js";
import type { Redact } from "./redact.js";
import { quote } from "./redact.js";
import type { ListOutcome, ToolList } from "./tool-list.js";
import { listTools } from "./tool-list.js";
import type { Bearer } from "./transports/auth.js";

const logTextBytes = 4096;

/**
 * How many change notifications from a client-supplied server trigger an immediate reread between two uses.
 * There is a limit because it could send them endlessly.
 */
const idleRereads = 3;

/** A list of tools could not be read. Its message holds no secret. */
export class ListFailed extends Error {
  constructor(readonly failure: RequestFailure) {
    super(failure.reason);
  }
}

export interface ClientOptions {
  readonly access: ResolvedEndpoint;
  readonly bearer?: Bearer;
  readonly connectTimeoutMs: number;
  /** False for a client-supplied server. */
  readonly isTrusted: boolean;
  /** Makes tools of a list. It throws if the list cannot be used. */
  toolsOf(list: ToolList, redact: Redact): ServerTools;
  /** Is told how each read of the list went. */
  onListed(failure?: RequestFailure): void;
}

/** One owner's connection to a server, opened again whenever it is lost, and the tools that it lists. */
export class McpClient {
  readonly redact: Redact;
  readonly #connector: McpConnector;
  readonly #listing = new Listing<ServerTools>(() => this.#read());
  #rereadsLeft = idleRereads;

  constructor(
    private readonly options: ClientOptions,
    log: Logger,
  ) {
    const { access, bearer, connectTimeoutMs, isTrusted } = options;
    this.redact = bearer ? (text) => bearer.redact(access.redact(text)) : access.redact;
    const safe = (text: string) => clip(this.redact(text), logTextBytes);
    const safeLog = log.child({}, { serializers: { reason: safe, stderr: safe } });
    this.#connector = new McpConnector({ ...access.endpoint, bearer }, connectTimeoutMs, safeLog)
      .on("connected", () => this.#listing.refresh())
      .on("toolsChanged", () => {
        if (!isTrusted && this.#rereadsLeft-- <= 0) this.#listing.expire();
        else this.#listing.changed();
      })
      .on("lost", () => this.#listing.expire());
  }

  get hasList(): boolean {
    return this.#listing.hasValue;
  }

  connection(): Promise<McpConnection> {
    return this.#connector.connection();
  }

  /** Returns the last list at once, and reads a stale one again in the background. */
  list(): Promise<ServerTools> {
    this.#rereadsLeft = idleRereads;
    return this.#listing.get();
  }

  /** Returns the outcome of the latest read, which starts now if `isFresh` is set or the last one failed. */
  relist(isFresh: boolean): Promise<ServerTools> {
    if (isFresh) this.#listing.refresh();
    return this.#listing.latest();
  }

  close(): Promise<void> {
    return this.#connector.close();
  }

  async #read(): Promise<ServerTools> {
    let outcome = await this.#ask();
    // A server may forget a session at any time. That is not an outage, so retry once.
    if (outcome.kind === "sessionExpired") outcome = await this.#ask();
    if (outcome.kind === "listed") {
      try {
        const tools = this.options.toolsOf(outcome.list, this.redact);
        this.options.onListed();
        return tools;
      } catch (error) {
        outcome = { kind: "refused", reason: messageOf(error) };
      }
    }
    const failure = { kind: outcome.kind, reason: quote(outcome.reason, this.redact) };
    this.options.onListed(failure);
    throw new ListFailed(failure);
  }

  async #ask(): Promise<ListOutcome> {
    let connection: McpConnection | undefined;
    try {
      connection = await this.connection();
      await connection.subscribe();
      const outcome = await listTools(connection);
      if (outcome.kind !== "listed") connection.retire();
      return outcome;
    } catch (error) {
      connection?.retire();
      return connectFailureOf(error);
    }
  }
}
