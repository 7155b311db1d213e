import type { Command } from "commander";
import { ErrorReason, errorDetail, type RunRequest, type Turn, TurnState } from "../client/index.js";
import { modelOf } from "./agents.js";
import { nonEmpty } from "./arguments.js";
import { type Connection, clientCommand, connect, once } from "./connect.js";
import { converse, promptForApprovals, turnRequest } from "./converse.js";
import { exitCodeOf, exitCodes, reportError } from "./exit.js";
import { onInterrupt } from "./interrupt.js";
import { literal } from "./printable.js";
import { describeMessage } from "./sessions.js";
import { showProgress } from "./show-turn.js";
import { Terminal } from "./terminal.js";

const recalledMessages = 10;

interface ChatFlags {
  agent?: string;
  session?: string;
}

export function addChat(program: Command): void {
  clientCommand(program, "chat", "talk to an agent, and decide its approvals")
    .option("--agent <id>", "the agent (default: the session's, or the server's first)", nonEmpty)
    .option("--session <id>", "continue this session, and its turn if one is active", nonEmpty)
    .action(chat);
}

async function chat(flags: ChatFlags, command: Command): Promise<void> {
  const connection = connect(command);
  const terminal = new Terminal();
  const callbacks = { ...showProgress(terminal, connection.json), ...promptForApprovals(terminal) };
  let sessionId = flags.session;
  let next: RunRequest | string | undefined = await greet(connection, terminal, flags);
  let last: Turn | undefined;
  try {
    while (last?.state !== TurnState.WAITING) {
      if (!next) {
        const input = await readInput(terminal);
        if (input === undefined) break;
        if (input.trim() === "") continue;
        next = turnRequest(input, sessionId, flags.agent);
      }
      try {
        last = await converse(connection, terminal, next, callbacks);
        sessionId = last.sessionId;
      } catch (error) {
        // A paste that was too long should not end the conversation.
        if (!terminal.interactive || errorDetail(error)?.reason !== ErrorReason.LIMIT_EXCEEDED) throw error;
        reportError(error);
      }
      next = undefined;
    }
  } finally {
    terminal.close();
    if (sessionId) terminal.note(`To continue: rota chat --session ${sessionId}`);
  }
  const seenByPerson = terminal.interactive && last?.state !== TurnState.WAITING;
  process.exitCode = last && !seenByPerson ? exitCodeOf(last) : exitCodes.ok;
}

/** Names the agent and recalls the end of the session. Returns the id of its active turn, if any. */
async function greet(
  { rota }: Connection,
  terminal: Terminal,
  flags: ChatFlags,
): Promise<string | undefined> {
  const { session } = flags.session
    ? await rota.sessions.getSession({ key: { case: "sessionId", value: flags.session } }, once)
    : {};
  const agentId = flags.agent ?? session?.agentId;
  const agent = agentId
    ? (await rota.agents.getAgent({ agentId }, once)).agent
    : (await rota.agents.listAgents({ pageSize: 1 }, once)).agents[0];
  if (agent)
    terminal.note(
      literal(`Talking to ${agent.id} (${modelOf(agent)}). Ctrl-C cancels a turn; Ctrl-D leaves.`),
    );
  if (!session) return undefined;

  const recent = { sessionId: session.id, newestFirst: true, pageSize: recalledMessages };
  const { messages } = await rota.sessions.listMessages(recent, once);
  // The active turn is left out, because attaching replays it.
  for (const message of messages.reverse()) {
    if (message.turnId !== session.activeTurnId) terminal.note(describeMessage(message));
  }
  return session.activeTurnId || undefined;
}

async function readInput(terminal: Terminal): Promise<string | undefined> {
  const restore = onInterrupt(["SIGINT"], () => terminal.close());
  if (terminal.interactive) terminal.note("");
  return terminal.ask("> ").finally(restore);
}
