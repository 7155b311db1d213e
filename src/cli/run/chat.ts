import type { Command } from "commander";
import {
  BusyPolicy,
  ErrorReason,
  errorDetail,
  isAsleep,
  type RunOptions,
  type RunRequest,
  type Turn,
  TurnState,
  textPart,
} from "../../client/index.js";
import { type Connection, clientCommand, connect, deadline } from "../common/connect.js";
import { exitCodeOf, exitCodes, reportError } from "../common/exit.js";
import { onInterrupt } from "../common/interrupt.js";
import { rotaCommand } from "../common/invocation.js";
import { inputParts } from "../io/input.js";
import { describeMessage, describeModel } from "../output/describe.js";
import { visible } from "../output/printable.js";
import { Terminal } from "../output/terminal.js";
import { approvalCallbacks } from "./approval-prompt.js";
import { followInForeground } from "./foreground.js";
import { LaterTurns } from "./later-turns.js";
import { createConfigured, readConfigFile } from "./session-config.js";
import { showProgress } from "./show-progress.js";
import { addTurnFlags, type TurnFlags, turnRequest, withTitle } from "./turn-flags.js";

const historyMessages = 10;

/** Errors that refuse only one message, and so should not end an interactive chat. */
const recoverable = [ErrorReason.LIMIT_EXCEEDED, ErrorReason.INPUT_REFUSED, ErrorReason.SESSION_BUSY];

export function addChat(program: Command): void {
  addTurnFlags(clientCommand(program, "chat", "talk to an agent, and decide its approvals")).action(chat);
}

function callbacksFor(connection: Connection, terminal: Terminal, flags: TurnFlags): RunOptions {
  const children = new Map<string, string>();
  return {
    ...showProgress(terminal, connection.json, children),
    ...approvalCallbacks(terminal, children, { prompts: true, waits: flags.wait, groups: flags.group }),
    untilTerminal: flags.wait,
    // A person gets the prompt back at once. The next line of a pipe would cut every short sleep off.
    maxSleepMs: terminal.interactive ? 0 : undefined,
  };
}

async function chat(flags: TurnFlags, command: Command): Promise<void> {
  const connection = connect(command);
  const terminal = new Terminal();
  const callbacks = callbacksFor(connection, terminal, flags);
  let files = await inputParts("", flags.file);
  let request = await turnRequest(connection.rota, flags);
  let queued: string[] = [];
  if (flags.config) [request, queued] = await configure(connection, flags.config, request);
  let { sessionId } = request;
  // With either flag the first message targets the active turn, so it must not wait for that turn to end.
  const attaches = !flags.ifBusy && !flags.replace;
  // A session just created from a config has no history to show.
  const greeted = flags.config ? { agentId: request.agentId } : request;
  const { activeTurnId, lastSequence = 0n } = await greet(connection, terminal, greeted, attaches);
  const later = new LaterTurns(connection, lastSequence);
  let next: RunRequest | string | undefined = activeTurnId;
  let last: Turn | undefined;
  try {
    while (!isBlocked(last)) {
      next ??= queued.shift();
      if (!next) {
        const { input, turnId } = await inputOrTurn(terminal, later, sessionId);
        if (input === undefined && !turnId) break;
        if (input?.trim() === "") continue;
        // A steer wakes a sleeping turn, which then answers it.
        const ifBusy = request.ifBusy ?? (later.sleeper && BusyPolicy.STEER);
        next = input ? { ...withTitle(request, input), ifBusy, input: [textPart(input), ...files] } : turnId;
      }
      if (!next) continue;
      try {
        const options = { ...callbacks, afterSequence: later.sleeper?.lastSequence };
        last = await followInForeground(connection, terminal, next, options, queued);
        later.shown(last);
        sessionId = last.sessionId;
        if (typeof next !== "string") {
          request = { ...request, sessionId, newSession: undefined, replaceTurnId: "", stateJson: "" };
          files = [];
        }
      } catch (error) {
        if (!terminal.interactive || !recoverable.some((reason) => reason === errorDetail(error)?.reason))
          throw error;
        reportError(error);
      }
      next = undefined;
    }
  } finally {
    terminal.close();
    if (sessionId) terminal.note(`To continue: ${rotaCommand} chat --session ${sessionId}`);
  }
  const seenByPerson = terminal.interactive && !isBlocked(last);
  process.exitCode = last && !seenByPerson ? exitCodeOf(last) : exitCodes.ok;
}

function isBlocked(turn: Turn | undefined): boolean {
  return turn?.state === TurnState.WAITING && !isAsleep(turn);
}

/** Creates a session from a config file. Returns the request for its messages, and its prompt's turn ids. */
async function configure(
  connection: Connection,
  path: string,
  { newSession, ...request }: RunRequest,
): Promise<[RunRequest, string[]]> {
  const creation = { agentId: request.agentId, userId: newSession?.userId, tools: newSession?.tools };
  const { session, turnIds } = await createConfigured(connection, await readConfigFile(path), creation);
  return [{ ...request, sessionId: session?.id }, turnIds];
}

/** Prints the agent's name and the session's last messages. If `attaches`, names the active turn. */
async function greet(
  { rota }: Connection,
  terminal: Terminal,
  request: RunRequest,
  attaches: boolean,
): Promise<{ activeTurnId?: string; lastSequence?: bigint }> {
  const { session } = request.sessionId
    ? await rota.sessions.getSession({ key: { case: "sessionId", value: request.sessionId } }, deadline)
    : {};
  const agentId = request.agentId ?? session?.agentId;
  const agents = agentId
    ? [(await rota.agents.getAgent({ agentId }, deadline)).agent]
    : (await rota.agents.listAgents({ pageSize: 2 }, deadline)).agents;
  // With several agents, routing picks one only once there is a message.
  const [agent, other] = agents;
  const whom =
    agent && !other ? `${agent.id} (${describeModel(agent)})` : "the agent that the server chooses";
  terminal.note(visible(`Talking to ${whom}. Ctrl-C cancels a turn; Ctrl-D leaves.`));
  if (!session) return {};

  const activeTurnId = attaches ? session.activeTurnId : "";
  const recent = { sessionId: session.id, newestFirst: true, pageSize: historyMessages };
  const { messages } = await rota.sessions.listMessages(recent, deadline);
  // The active turn is left out, because attaching replays it.
  for (const message of messages.reverse()) {
    if (!activeTurnId || message.turnId !== activeTurnId) terminal.note(describeMessage(message));
  }
  return { activeTurnId: activeTurnId || undefined, lastSequence: session.lastSequence };
}

/** Prompts for a message, unless a turn needs to be shown first. Returns neither at the end of the input. */
async function inputOrTurn(
  terminal: Terminal,
  later: LaterTurns,
  sessionId: string | undefined,
): Promise<{ input?: string; turnId?: string }> {
  const restore = onInterrupt(["SIGINT"], () => terminal.close());
  const settled = new AbortController();
  const { signal } = settled;
  let turnId: string | undefined;
  const show = (id: string | undefined) => {
    turnId = id;
    if (id) settled.abort();
  };
  // A watch that fails leaves the prompt open, and the next message reports any lasting fault.
  if (sessionId) later.next(sessionId, signal).then(show, () => {});
  if (terminal.interactive) terminal.note("");
  const input = await terminal.ask("> ", { signal, keepsTyping: true }).finally(restore);
  settled.abort();
  return input === undefined ? { turnId } : { input };
}
