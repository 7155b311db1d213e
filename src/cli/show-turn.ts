import {
  type Approval,
  ApprovalStateSchema,
  EventSchema,
  type ReconnectOptions,
  type RunOptions,
  type ToolCall,
  ToolOutcomeSchema,
  type ToolResult,
  type Turn,
  TurnState,
  textOf,
} from "../client/index.js";
import { howToDecide } from "./ask-approval.js";
import type { Connection } from "./connect.js";
import { nameOf, printJson } from "./output.js";
import { excerpt, literal, printableArguments } from "./printable.js";
import type { Terminal } from "./terminal.js";

export function describeCall(call: ToolCall | undefined): string {
  return call ? `${literal(call.name)} ${printableArguments(call.argumentsJson)}` : "";
}

export function describeResult({ name, isError, outcome, content }: ToolResult): string {
  return `${literal(name)}${isError ? ` ${nameOf(ToolOutcomeSchema, outcome)}` : ""}: ${textOf(content)}`;
}

/** A retry is stored as approved, which would hide that the call may have run twice. */
export function describeState({ state, decision }: Approval): string {
  return decision.case === "retry" ? "retried" : nameOf(ApprovalStateSchema, state);
}

export function showOutages(terminal: Terminal, { patienceMs }: Connection): ReconnectOptions {
  return {
    patienceMs,
    onDisconnect: () => terminal.note("Lost the server. Nothing stored is lost; reconnecting…", "yellow"),
    onReconnect: () => terminal.note("Reconnected.", "green"),
  };
}

/** A turn as it happens: its text on stdout and the rest on stderr, or its events as JSON. */
export function showProgress(terminal: Terminal, json: boolean): RunOptions {
  if (json) return { onEvent: (event) => printJson(EventSchema, event) };
  return {
    onText: (text) => terminal.answer(text),
    onReasoning: (text) => terminal.aside(text),
    onWithdrawn: () => terminal.note("That reply was cut short and is withdrawn.", "yellow"),
    onToolCall: (call, attempt) =>
      terminal.note(`→ ${excerpt(describeCall(call), 200)}${attempt > 1 ? ` (attempt ${attempt})` : ""}`),
    onToolResult: (result) =>
      terminal.note(`← ${excerpt(describeResult(result), 200)}`, result.isError ? "red" : "dim"),
    onEvent({ payload }) {
      if (payload.case === "messageCompleted" && payload.value.message?.model) terminal.endLine();
      if (payload.case === "turnExcluded") {
        const turn = literal(payload.value.turnId);
        terminal.note(`The provider refused turn ${turn}, so the model will no longer see it.`, "yellow");
      }
      if (payload.case !== "approvalResolved" || !payload.value.approval) return;
      const { toolCall, actor } = payload.value.approval;
      const by = actor && ` by ${actor}`;
      terminal.note(literal(`${toolCall?.name}: ${describeState(payload.value.approval)}${by}`));
    },
  };
}

/** Explains a turn that stopped without a whole answer. */
export function showOutcome(terminal: Terminal, turn: Turn): void {
  terminal.endLine();
  if (turn.outputIncomplete) terminal.note("The answer was cut short by a length limit.", "yellow");
  if (turn.state === TurnState.FAILED) {
    terminal.note(`The turn failed: ${excerpt(turn.failure?.message ?? "", 2000)}`, "red");
  }
  if (turn.state === TurnState.CANCELLED) {
    terminal.note(
      `The turn was cancelled${turn.cancelReason ? `: ${excerpt(turn.cancelReason)}` : "."}`,
      "yellow",
    );
  }
  if (turn.state === TurnState.WAITING) {
    const commands = [...turn.pendingApprovals.map(howToDecide), `rota turns follow ${turn.id}`];
    terminal.note(`The turn is waiting. To go on:\n  ${commands.join("\n  ")}`, "yellow");
  }
}
