import type { Queries } from "../store/database.js";
import type { SessionChange } from "../store/submission.js";
import { Subscription } from "./subscription.js";

/** Who on this node is following which session. A session that nobody follows costs nothing here. */
export class Feed {
  readonly #bySession = new Map<string, Set<Subscription>>();
  #closedWith: unknown;

  constructor(private readonly queries: Queries) {}

  get sessionIds(): Iterable<string> {
    return this.#bySession.keys();
  }

  /** Subscribe first and then `advance` to the session's last sequence, and no commit can fall between. */
  subscribe(sessionId: string): Subscription {
    if (this.#closedWith) throw this.#closedWith;
    const subscriptions = this.#bySession.get(sessionId) ?? new Set();
    const subscription = new Subscription(sessionId, this.queries, () => {
      if (subscriptions.delete(subscription) && subscriptions.size === 0) this.#bySession.delete(sessionId);
    });
    this.#bySession.set(sessionId, subscriptions.add(subscription));
    return subscription;
  }

  publish(changes: readonly SessionChange[]): void {
    for (const { head, events } of changes) {
      for (const subscription of this.#bySession.get(head.sessionId) ?? []) subscription.push(events);
    }
  }

  /** Another node may have written to this session. */
  advance(sessionId: string, sequence: number): void {
    for (const subscription of this.#bySession.get(sessionId) ?? []) subscription.advance(sequence);
  }

  /** Ends every stream, now and to come, with this error. */
  close(error: unknown): void {
    this.#closedWith = error;
    for (const subscriptions of this.#bySession.values()) {
      for (const subscription of subscriptions) subscription.fail(error);
    }
  }
}
