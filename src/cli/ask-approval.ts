import { type Approval, ApprovalKind, type Decision } from "../client/index.js";
import { excerpt, literal, printableArguments } from "./printable.js";
import type { Terminal } from "./terminal.js";

/** Shows the whole call: what is approved must be what was seen. */
export function showApproval(terminal: Terminal, { kind, toolCall, reason }: Approval): void {
  const name = literal(toolCall?.name ?? "");
  const unknown = kind === ApprovalKind.UNKNOWN_OUTCOME;
  terminal.note(unknown ? `? Outcome unknown: ${name}` : `? Approval needed: ${name}`, "bold");
  const json = printableArguments(toolCall?.argumentsJson ?? "", 2);
  const lines = json.split("\n");
  terminal.note(lines.map((line) => `│ ${line}`).join("\n"), "yellow");
  if (lines.length > 20 || json.length > 1500) {
    terminal.note(`│ The arguments are ${json.length} characters long; scroll up to read them all.`, "bold");
  }
  if (reason) terminal.note(`│ ${excerpt(reason, 500)}`);
}

/** Asks until it gets a decision; undefined if the input ends or the approval is closed first. */
export async function askApproval(
  terminal: Terminal,
  approval: Approval,
  signal: AbortSignal,
): Promise<Decision | undefined> {
  const ask = async (prompt: string, initial?: string) =>
    (await terminal.ask(prompt, { signal, fresh: true, initial }))?.trim();
  const unknown = approval.kind === ApprovalKind.UNKNOWN_OUTCOME;
  const menu = unknown
    ? "[r]etry it, [a]nswer with what it did, or [n]o, it did not happen? "
    : "Run it? [y]es, [e]dit, yes for the [s]ession, [n]o: ";

  showApproval(terminal, approval);
  for (;;) {
    const choice = (await ask(menu))?.toLowerCase();
    if (choice === undefined) return undefined;
    const chose = (...words: string[]) => words.includes(choice);

    if (chose("n", "no", "reject")) {
      const feedback = await ask("Feedback for the model (optional): ");
      return { case: "reject", value: { feedback } };
    }
    if (unknown) {
      if (chose("r", "retry")) return { case: "retry", value: {} };
      const text = chose("a", "answer") && (await ask("What did it do? "));
      if (text) return { case: "answer", value: { text } };
    } else {
      if (chose("y", "yes", "approve")) return { case: "approve", value: {} };
      if (chose("s", "session")) return { case: "approve", value: { forSession: true } };
      const current = printableArguments(approval.toolCall?.argumentsJson ?? "");
      const argumentsJson = chose("e", "edit") && (await ask("Arguments: ", current));
      if (argumentsJson) return { case: "approve", value: { argumentsJson } };
    }
    if (signal.aborted) return undefined;
  }
}

/** The commands that decide an approval from another terminal. */
export function howToDecide({ id, kind }: Approval): string {
  return kind === ApprovalKind.UNKNOWN_OUTCOME
    ? `rota approvals retry ${id}    (or answer, or reject)`
    : `rota approvals approve ${id}    (or reject)`;
}
