import { isTransient, persist, type Rota, textPart } from "rota/client";

interface Unsent {
  requestId: string;
  text: string;
}

/** Retries a call until Rota answers. Unlike `persist`, it also waits for a server that has not been reached yet. */
export async function whenReachable<T>(call: () => Promise<T>, onDown: () => void): Promise<T> {
  for (;;) {
    try {
      return await call();
    } catch (error) {
      if (!isTransient(error)) throw error;
      onDown();
      await new Promise((resolve) => setTimeout(resolve, 500 + Math.random() * 500));
    }
  }
}

/**
 * Sends messages one at a time, since calls that retry side by side arrive in any order. Each is kept in the tab's
 * storage with its request id until Rota has it, so a reload neither loses nor repeats it.
 */
export class Outbox {
  readonly #unsent: Unsent[] = JSON.parse(sessionStorage.getItem("outbox") ?? "[]");
  #wake = () => {};

  constructor(private readonly onChange: () => void) {}

  get texts(): string[] {
    return this.#unsent.map(({ text }) => text);
  }

  add(text: string) {
    this.#unsent.push({ requestId: crypto.randomUUID(), text });
    this.#wake();
    this.#save();
  }

  /** Runs for as long as the page. A message that is refused is reported, and does not hold up the rest. */
  async send(rota: Rota, sessionId: string, onRefused: (text: string, error: Error) => void): Promise<never> {
    for (;;) {
      const [next] = this.#unsent;
      if (!next) {
        await new Promise<void>((resolve) => {
          this.#wake = resolve;
        });
        continue;
      }
      const request = { requestId: next.requestId, sessionId, input: [textPart(next.text)] };
      await persist(rota, (call) => rota.turns.submitTurn(request, call)).catch((error) =>
        onRefused(next.text, error),
      );
      this.#unsent.shift();
      this.#save();
    }
  }

  #save() {
    sessionStorage.setItem("outbox", JSON.stringify(this.#unsent));
    this.onChange();
  }
}
