import { within } from "../../../base/waiting.js";

const maxAgeMs = 60_000;
const backoffMs = 1000;
/** How long readers wait for a retry, so that a source that hangs delays them fully only once. */
const retryWaitMs = 1000;
/** How long readers wait for the first read, which goes on without them. */
const firstWaitMs = 10_000;

/** Caches a value from a source that may be slow or down, refreshing it in the background (stale-while-revalidate). */
export class Listing<T> {
  readonly #read: (last: T | undefined) => Promise<T>;
  #value: T | undefined;
  #failure: unknown;
  #hasFailed = false;
  #dueAt = 0;
  #reading = false;
  #changedMeanwhile = false;
  /** What a reader waits for while there is no value. */
  #wait: Promise<unknown> | undefined;
  /** Resolves to true if the latest read succeeds. */
  #succeeded: Promise<boolean> | undefined;

  constructor(read: (last: T | undefined) => Promise<T>) {
    this.#read = read;
  }

  /** Returns the cached value at once. If there is none, waits for a read, or throws the latest failure. */
  async get(): Promise<T> {
    if (performance.now() >= this.#dueAt) this.refresh();
    if (this.#value === undefined) await this.#wait;
    if (this.#value === undefined) throw this.#failure ?? new Error("it is still starting");
    return this.#value;
  }

  get hasValue(): boolean {
    return this.#value !== undefined;
  }

  /** Returns the result of the read in progress, or else of the last if it succeeded, or else of a new one. */
  async latest(): Promise<T> {
    if (this.#hasFailed) this.refresh();
    if (!(await this.#succeeded) || this.#value === undefined) throw this.#failure;
    return this.#value;
  }

  /** Reads now. If a read is in progress, reads again after it, since it may have missed the change. */
  changed(): void {
    this.#changedMeanwhile = this.#reading;
    this.refresh();
  }

  /** Reads now, unless a read is under way. */
  refresh(): void {
    if (this.#reading) return;
    const attempt = this.#attempt();
    this.#succeeded = attempt;
    this.#wait = within(this.#failure === undefined ? firstWaitMs : retryWaitMs, attempt);
  }

  /** Marks the value stale after a backoff, so that a source that keeps disconnecting is not reread at once. */
  expire(): void {
    this.#dueAt = Math.min(this.#dueAt, performance.now() + backoffMs);
  }

  async #attempt(): Promise<boolean> {
    let succeeded = true;
    this.#reading = true;
    try {
      this.#value = await this.#read(this.#value);
      this.#dueAt = performance.now() + maxAgeMs;
    } catch (error) {
      succeeded = false;
      this.#failure = error;
      this.#dueAt = performance.now() + backoffMs;
    }
    this.#hasFailed = !succeeded;
    this.#reading = false;
    if (this.#changedMeanwhile) this.changed();
    return succeeded;
  }
}
