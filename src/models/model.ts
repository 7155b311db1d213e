import type { Message, Part, Usage } from "../contract.js";
import type { ToolDefinition } from "../tools/tool.js";

/** One step's worth of a model. The loop, retries and argument checks are the caller's. */
export interface Model {
  /** Rejects with a `ModelError`, or with anything once `signal` is aborted. */
  reply(request: ModelRequest, onDelta: DeltaListener, signal: AbortSignal): Promise<Reply>;
}

export interface ModelRequest {
  /** The provider's name for the model. */
  model: string;
  instructions: string;
  /** The transcript as stored: every call has one result, in the order that they finished, and files have their `data`. */
  messages: readonly Message[];
  tools: readonly ToolDefinition[];
  /** In place of the configured one. */
  temperature?: number;
  /** The same for requests that share a prefix, for a provider's prompt cache. */
  cacheKey?: string;
}

export type DeltaListener = (kind: "text" | "reasoning", text: string) => void;

export interface Reply {
  /**
   * Text, reasoning and tool calls in the order written. The text and reasoning are exactly what went to
   * the delta listener. The caller gives each tool call its id.
   */
  parts: Part[];
  /** Absent when the provider reported none. */
  usage?: Usage;
  /** The provider stopped at its token limit, so the last part may be half written. */
  truncated: boolean;
}

/** A provider's refusal or a broken reply. The message is stored and shown, so it holds no secret. */
export class ModelError extends Error {
  constructor(
    message: string,
    readonly retryable: boolean,
    /** How long the provider asked us to wait; whether it said that the prompt is too long. */
    readonly advice: { readonly retryAfterMs?: number; readonly overflow?: boolean } = {},
  ) {
    super(message);
  }
}
