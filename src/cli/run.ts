import type { Command } from "commander";
import { TurnSchema } from "../client/index.js";
import { label, nonEmpty } from "./arguments.js";
import { showApproval } from "./ask-approval.js";
import { clientCommand, connect } from "./connect.js";
import { converse, promptForApprovals, turnRequest } from "./converse.js";
import { exitCodeOf } from "./exit.js";
import { printJson } from "./output.js";
import { readRunInput } from "./run-input.js";
import { showProgress } from "./show-turn.js";
import { Terminal } from "./terminal.js";

interface RunFlags {
  agent?: string;
  session?: string;
  label?: Record<string, string>;
  requestId?: string;
}

export function addRun(program: Command): void {
  clientCommand(program, "run", "run one turn and stream its answer")
    .argument("[input...]", "what to say; - stands for standard input, which is the default")
    .option("--agent <id>", "the agent (default: the session's, or the server's first)", nonEmpty)
    .option("--session <id>", "continue this session", nonEmpty)
    .option("--label <key=value>", "a label for the turn; may be repeated", label)
    .option("--request-id <id>", "a repeat with the same id follows the same turn", nonEmpty)
    .action(runTurn);
}

async function runTurn(words: string[], flags: RunFlags, command: Command): Promise<void> {
  if (words.indexOf("-") !== words.lastIndexOf("-"))
    command.error("error: - stands for standard input, and may be given once");
  const terminal = new Terminal();
  const input = await readRunInput(words, terminal);
  if (input.trim() === "") command.error("error: no input; give it as arguments or on standard input");

  const connection = connect(command);
  const request = {
    ...turnRequest(input, flags.session, flags.agent),
    labels: flags.label,
    requestId: flags.requestId,
  };
  try {
    const turn = await converse(connection, terminal, request, {
      ...(connection.json ? {} : showProgress(terminal, false)),
      onApproval: (approval) => void showApproval(terminal, approval),
      ...(terminal.interactive && !process.stdin.readableEnded && !connection.json
        ? promptForApprovals(terminal)
        : {}),
    });
    if (connection.json) printJson(TurnSchema, turn);
    process.exitCode = exitCodeOf(turn);
  } finally {
    terminal.close();
  }
}
