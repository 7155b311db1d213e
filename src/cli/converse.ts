import { attach, persist, type RunOptions, type RunRequest, run, type Turn } from "../client/index.js";
import type { Connection } from "./connect.js";
import { onInterrupt } from "./interrupt.js";
import { showOutages, showOutcome } from "./show-outcome.js";
import type { Terminal } from "./terminal.js";

/** Runs a new turn, or attaches to one by its id, in the foreground: Ctrl-C cancels it. */
export async function converse(
  connection: Connection,
  terminal: Terminal,
  target: RunRequest | string,
  callbacks: RunOptions,
): Promise<Turn> {
  const { rota } = connection;
  const leave = new AbortController();
  const { signal } = leave;
  let turnId: string | undefined;
  let interrupted = false;

  // Ctrl-C can come before the turn has an id, so whichever happens second sends the cancel.
  const cancel = () => {
    if (!interrupted || !turnId) return;
    const request = { turnId, reason: "interrupted at the terminal" };
    persist(rota, (call) => rota.turns.cancelTurn(request, call), { signal }).catch((error) =>
      leave.abort(error),
    );
  };
  const restore = onInterrupt(["SIGINT"], () => {
    interrupted = true;
    terminal.note("Cancelling… Ctrl-C again leaves without waiting.");
    cancel();
  });
  const options: RunOptions = {
    ...showOutages(terminal, connection),
    ...callbacks,
    signal,
    onTurn(turn) {
      callbacks.onTurn?.(turn);
      turnId = turn.id;
      cancel();
    },
  };

  try {
    const turn = await (typeof target === "string"
      ? attach(rota, target, options)
      : run(rota, target, options));
    await showOutcome(terminal, connection, turn);
    return turn;
  } catch (error) {
    if (turnId) terminal.note(`The turn goes on. To pick it up: rota turns follow ${turnId}`);
    throw error;
  } finally {
    restore();
    leave.abort();
  }
}
