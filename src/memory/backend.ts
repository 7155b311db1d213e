import type { Space } from "./space.js";

/** Another service that forms memories from conversations and finds them again. Its errors hold no secret. */
export interface MemoryBackend {
  /** Gives it one turn to learn from. The same turn may be given again. */
  ingest(space: Space, turn: Conversation, signal: AbortSignal): Promise<void>;
  /** Best first, and from this space alone. */
  recall(space: Space, query: string, limit: number, signal: AbortSignal): Promise<Recalled[]>;
  /** Removes all that it keeps in a space. */
  erase(space: Space, signal: AbortSignal): Promise<void>;
  /** Rejects, saying why, unless it answers and takes the credentials. */
  check(signal: AbortSignal): Promise<void>;
}

export interface Conversation {
  readonly sessionId: string;
  readonly turnId: string;
  readonly messages: readonly { readonly role: "user" | "assistant"; readonly content: string }[];
}

export interface Recalled {
  readonly id: string;
  readonly content: string;
  /** Where it came from and when, as far as the service says. */
  readonly sessionId?: string;
  readonly turnId?: string;
  readonly createMs?: number;
}
