export type SpanKind = "queue" | "model" | "tool" | "retry" | "outage" | "wait" | "other";

/** One bar of the waterfall. */
export interface Span {
  key: string;
  kind: SpanKind;
  name: string;
  startMs: number;
  /** Unset until the span ends. */
  endMs?: number;
  /** When it ends by itself, if no event has ended it by then. */
  untilMs?: number;
  detail?: string;
  /** A cut call was stopped from outside, or lost its server, before it had an answer. */
  mark?: "failed" | "cut";
  /** Why it went wrong, in the words of the tool, the provider or Rota. */
  reason?: string;
  childSessionId?: string;
  /** For a model call whose request can be read, the sequence of the event that ended it. */
  requestSequence?: bigint;
  /** For an attempt that failed during an outage, the key of the outage's span. */
  outageKey?: string;
}

/** The spans of a turn, as they are drawn from its events one at a time. */
export class Sheet {
  readonly spans: Span[] = [];
  readonly #open = new Map<string, Span>();
  /** The time of the event that is being added. */
  atMs = 0;

  /** Returns the open span of a call, an approval or a state of the turn. */
  open(id: string): Span | undefined {
    return this.#open.get(id);
  }

  begin(id: string, kind: SpanKind, name: string, rest: Partial<Span> = {}): Span {
    this.end(id);
    const span = { key: `${this.spans.length}`, kind, name, startMs: this.atMs, ...rest };
    this.spans.push(span);
    this.#open.set(id, span);
    return span;
  }

  /** Adds a span that ends now. */
  add(kind: SpanKind, name: string, rest: Partial<Span>): Span {
    const span = this.begin("", kind, name, { endMs: this.atMs, ...rest });
    this.#open.delete("");
    return span;
  }

  reopen(id: string, span: Span): void {
    this.end(id);
    span.endMs = undefined;
    this.#open.set(id, span);
  }

  end(id: string, rest: Partial<Span> = {}): Span | undefined {
    const span = this.#open.get(id);
    this.#open.delete(id);
    return span && Object.assign(span, { endMs: this.atMs }, rest);
  }

  endAll(): void {
    for (const id of [...this.#open.keys()]) this.end(id);
  }
}
