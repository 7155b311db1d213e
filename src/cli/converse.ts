import { attach, persist, type RunOptions, type RunRequest, run, type Turn } from "../client/index.js";
import { askApproval } from "./ask-approval.js";
import type { Connection } from "./connect.js";
import { onInterrupt } from "./interrupt.js";
import { excerpt } from "./printable.js";
import { showOutages, showOutcome } from "./show-turn.js";
import type { Terminal } from "./terminal.js";

/** The name under which this terminal's decisions are recorded. */
export const localActor = process.env.USER ?? process.env.USERNAME ?? "";

/** A turn in `sessionId`, or in a new session that is named after it. */
export function turnRequest(input: string, sessionId?: string, agentId?: string): RunRequest {
  return { input, agentId, ...(sessionId ? { sessionId } : { newSession: { title: excerpt(input, 80) } }) };
}

export function promptForApprovals(terminal: Terminal): RunOptions {
  return {
    actor: localActor,
    onApproval: (approval, signal) => askApproval(terminal, approval, signal),
    onRefusal: (error) => terminal.note(excerpt(error.rawMessage, 2000), "red"),
  };
}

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
    onTurn({ id }) {
      turnId = id;
      cancel();
    },
  };

  try {
    const turn = await (typeof target === "string"
      ? attach(rota, target, options)
      : run(rota, target, options));
    showOutcome(terminal, turn);
    return turn;
  } catch (error) {
    if (turnId) terminal.note(`The turn goes on. To pick it up: rota turns follow ${turnId}`);
    throw error;
  } finally {
    restore();
    leave.abort();
  }
}
