/**
 * An AI SDK package passes every event through five or more web streams and a large schema, and nearly every
 * event only adds a word to the part before it. So a run of such events goes round the package, which is given
 * one stand-in for the whole run: an event of the same kind, whose text is a token. The package starts, ends,
 * names and signs parts as it would have. When the token comes out as a delta, the run's text is read in its
 * place, as it arrives, until some other event ends the run. So the order of everything is still the package's.
 */
import { randomUUID } from "node:crypto";
import type { DeltaReader, PlainDelta } from "./plain-deltas.js";

/** The most that is held of one event, or of text whose stand-in the package has not given back. */
export const heldCharacters = 64 * 1024 * 1024;

export class Bypass {
  /** By token. No server sees one, so no model can write it. */
  readonly #unclaimed = new Map<string, Run>();
  #unclaimedCharacters = 0;
  #open: { run: Run; part: string; tally?: object } | undefined;

  constructor(private readonly readDelta: DeltaReader) {}

  /** Takes the data of the server's next event, and gives that of the events which the package should read. */
  pass(data: string): string[] {
    const delta = this.#plain(data);
    if (!delta) return [...this.endRun(), data];

    const passed: string[] = [];
    if (this.#open?.part !== delta.part) {
      passed.push(...this.endRun());
      const token = randomUUID();
      this.#open = { run: new Run(), part: delta.part };
      this.#unclaimed.set(token, this.#open.run);
      passed.push(JSON.stringify(delta.saying(token)));
    }
    if (this.#unclaimed.size > 0) this.#unclaimedCharacters += delta.text.length;
    if (this.#unclaimedCharacters > heldCharacters) throw new Error("The stream goes on outside any reply");
    this.#open.run.add(delta.text);
    this.#open.tally = delta.tally ?? this.#open.tally;
    return passed;
  }

  /** Gives what the package has yet to read of the run. */
  endRun(): string[] {
    const { run, tally } = this.#open ?? {};
    this.#open = undefined;
    run?.end();
    return tally ? [JSON.stringify(tally)] : [];
  }

  /** The run that a delta from the package stands for, if any. */
  claim(delta: string): Run | undefined {
    const run = this.#unclaimed.get(delta);
    this.#unclaimed.delete(delta);
    return run;
  }

  #plain(data: string): PlainDelta | undefined {
    // This spares the last event of a Chat Completions stream an exception.
    if (!data.startsWith("{")) return undefined;
    try {
      return this.readDelta(JSON.parse(data));
    } catch {
      return undefined;
    }
  }
}

/** The text of consecutive deltas, for one listener. It is pushed, because a promise for each would cost more. */
export class Run {
  #held = "";
  #ended = false;
  #reader: { listener(text: string): void; resolve(): void; reject(error: unknown): void } | undefined;

  add(text: string): void {
    if (!this.#reader) {
      this.#held += text;
      return;
    }
    try {
      this.#reader.listener(text);
    } catch (error) {
      this.#reader.reject(error);
      this.#reader = undefined;
    }
  }

  end(): void {
    this.#ended = true;
    this.#reader?.resolve();
  }

  /** Gives `listener` the text so far and then each delta, until the run ends or the listener throws. */
  read(listener: (text: string) => void): Promise<void> {
    return new Promise((resolve, reject) => {
      listener(this.#held);
      this.#held = "";
      this.#reader = { listener, resolve, reject };
      if (this.#ended) resolve();
    });
  }
}
