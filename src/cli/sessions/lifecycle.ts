import type { Command } from "commander";
import { label, nonEmpty, repeated } from "../common/arguments.js";
import { connect, deadline } from "../common/connect.js";
import { inputParts, readInputText } from "../io/input.js";
import { printDone, printRecord } from "../output/print.js";
import { Terminal } from "../output/terminal.js";
import { followAndReport } from "../run/run.js";
import { configHelp, createConfigured, readConfigFile } from "../run/session-config.js";
import { readTools, waitHelp } from "../run/turn-flags.js";
import { sessionView } from "./session-view.js";

interface CreateFlags {
  agent?: string;
  title?: string;
  user?: string;
  project?: string;
  externalId?: string;
  label?: Record<string, string>;
  tools?: string;
  config?: string;
  history?: string;
}

/** Adds the commands that create, fork, restart and delete sessions. */
export function addLifecycle(sessions: Command): void {
  sessions
    .command("create")
    .description("create a session, and start the prompt of its config if it has one")
    .option("--agent <id>", "its agent (default: by routing)", nonEmpty)
    .option("--title <text>", "a title for people to read")
    .option("--user <id>", "the end user", nonEmpty)
    .option("--project <id>", "the project", nonEmpty)
    .option("--external-id <id>", "your own id for it", nonEmpty)
    .option("--label <key=value>", "a label for the session; may be repeated", label)
    .option("--tools <json|file>", "tools that you run", nonEmpty)
    .option("--config <file>", configHelp, nonEmpty)
    .option("--history <json|file>", "a conversation from elsewhere, to begin with", nonEmpty)
    .action(create);

  sessions
    .command("fork <session>")
    .description("copy a session's transcript into a new session")
    .option("--through <turn>", "the last turn to copy (default: all that have ended)", nonEmpty)
    .action(async (sessionId: string, { through }: { through?: string }) => {
      const { rota, json } = connect(sessions);
      const { session } = await rota.sessions.forkSession({ sessionId, throughTurnId: through }, deadline);
      printRecord(sessionView, session, json);
    });

  sessions
    .command("restart <session> [input...]")
    .description("start over with an empty context, and stream the answer")
    .option("--new-session", "do it in a new session, and leave this one as it is")
    .option("--file <path>", "attach a file; may be repeated", repeated)
    .option("--wait", waitHelp)
    .action(restart);

  sessions
    .command("delete <session>")
    .description("end a session's work, and remove it with its children")
    .action(async (sessionId: string) => {
      const { rota, json } = connect(sessions);
      await rota.sessions.deleteSession({ sessionId }, deadline);
      printDone(`Deleted session ${sessionId}.`, json);
    });
}

async function create(flags: CreateFlags, command: Command): Promise<void> {
  const connection = connect(command);
  const request = {
    agentId: flags.agent,
    title: flags.title,
    userId: flags.user,
    projectId: flags.project,
    externalId: flags.externalId,
    labels: flags.label,
    tools: await readTools(flags.tools),
    history: flags.history ? await (await import("./history-file.js")).readHistory(flags.history) : [],
  };
  const { session } = flags.config
    ? await createConfigured(connection, await readConfigFile(flags.config), request)
    : await connection.rota.sessions.createSession(request, deadline);
  printRecord(sessionView, session, connection.json);
}

async function restart(
  sessionId: string,
  words: string[],
  flags: { newSession?: true; file?: string[]; wait?: true },
  command: Command,
): Promise<void> {
  const terminal = new Terminal();
  const input = await inputParts(await readInputText(words, terminal), flags.file);
  if (input.length === 0) command.error("error: no input; give it as arguments or on standard input");
  const connection = connect(command);
  const request = { sessionId, input, inNewSession: flags.newSession };
  const { turn } = await connection.rota.sessions.restartSession(request, deadline);
  if (flags.newSession) terminal.note(`Restarted in session ${turn?.sessionId}.`);
  await followAndReport(connection, terminal, turn?.id ?? "", flags);
}
