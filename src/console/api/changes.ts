/**
 * The changes that this tab has under way. They are kept here and not by the views that began them, because a change
 * goes on after its view has gone, and must then still be seen, be stopped, and not be overtaken by a contrary one.
 */
import type { CallOptions } from "@connectrpc/connect";
import { isTransient, persist, type Rota } from "rota/client";
import type { Activity } from "./activity.js";

export interface Terms {
  /** The view that began it. */
  owner?: string;
  /** What the change is to, such as an approval's id. A subject has one change under way at a time. */
  subject?: string;
  /** Set if it may be begun in an outage, to be sent when that ends. */
  mayWait?: boolean;
  /** No attempt begins later than this after the first. */
  withinMs?: number;
}

export interface UnderWay extends Terms {
  /** True once the line has broken under it, so that it may or may not have arrived. */
  readonly isUnanswered: boolean;
  stop(): void;
}

/** Says that a change is no longer being sent, and that nobody knows whether it arrived. */
export class Abandoned extends Error {
  constructor() {
    super("This is no longer being sent. It may have arrived, so look before you try again.");
  }
}

/** How long a change waits for a response: long enough for the largest request on a slow connection. */
const silenceMs = 120_000;
const probeMs = 3000;

export class Changes {
  readonly #listeners = new Set<() => void>();
  #underWay: readonly UnderWay[] = [];

  constructor(
    private readonly rota: Rota,
    private readonly activity: Activity,
  ) {}

  readonly underWay = (): readonly UnderWay[] => this.#underWay;

  readonly subscribe = (listener: () => void): (() => void) => {
    this.#listeners.add(listener);
    return () => this.#listeners.delete(listener);
  };

  /** Sends a change until it is answered or stopped. In a known outage it refuses to begin. */
  async send<T>(attempt: (call: CallOptions) => Promise<T>, terms: Terms): Promise<T> {
    const { subject, mayWait, withinMs = Number.POSITIVE_INFINITY } = terms;
    const isInTheWay = (other: UnderWay) =>
      (subject !== undefined && other.subject === subject) || (other.isUnanswered && !mayWait);
    if (this.#underWay.some(isInTheWay))
      throw new Error("This was not sent, because an earlier change was still being sent.");

    const stopping = new AbortController();
    const stop = () => stopping.abort(new Abandoned());
    const onDisconnect = () =>
      this.#set(this.#underWay.map((each) => (each.stop === stop ? { ...each, isUnanswered: true } : each)));
    this.#set([...this.#underWay, { ...terms, isUnanswered: false, stop }]);
    const unsubscribe = this.activity.subscribe(({ is }) => is === "down" && onDisconnect());
    // The wall clock is used because it runs on while the computer sleeps.
    const lastMs = Date.now() + withinMs;
    const inTime = (call: CallOptions) =>
      Date.now() > lastMs ? Promise.reject(new Abandoned()) : attempt(call);
    try {
      if (!mayWait && this.activity.isDown()) await this.#demandServer();
      return await persist(this.rota, inTime, { signal: stopping.signal, silenceMs, onDisconnect });
    } finally {
      unsubscribe();
      this.#set(this.#underWay.filter((each) => each.stop !== stop));
    }
  }

  /** The stream of activity can be down while calls get through, so the server is asked before a change is refused. */
  async #demandServer(): Promise<void> {
    await this.rota.operator.getCaller({}, { timeoutMs: probeMs }).catch((error: unknown) => {
      if (!isTransient(error)) throw error;
      throw new Error(
        "This was not sent, because the server could not be reached, and it will not be sent later. Try again once the console has reconnected.",
      );
    });
  }

  #set(underWay: readonly UnderWay[]): void {
    this.#underWay = underWay;
    for (const listener of this.#listeners) listener();
  }
}
