import { type Command, Option } from "commander";
import {
  EventSchema,
  followSessions,
  MessageSchema,
  SessionOrder,
  SessionStateSchema,
} from "../../client/index.js";
import { addArchive } from "../admin/records.js";
import { label, nonEmpty } from "../common/arguments.js";
import { clientCommand, connect, deadline } from "../common/connect.js";
import { collect, listCommand, requireKnown, stateOption } from "../common/listing.js";
import { describeMessage } from "../output/describe.js";
import { printJson, printJsonList, printList, printRecord } from "../output/print.js";
import { Terminal } from "../output/terminal.js";
import { showOutages } from "../run/show-outcome.js";
import { describeEvent } from "./events.js";
import { addLifecycle } from "./lifecycle.js";
import { matchView, sessionView } from "./session-view.js";
import { addSetHeaders } from "./set-headers.js";
import { addSignal } from "./signal.js";

interface ListFlags {
  agent?: string;
  user?: string;
  parent?: string;
  label?: Record<string, string>;
  query?: string;
  state?: number[];
  order: "created" | "activity";
  limit?: number;
}

export function addSessions(program: Command): void {
  const sessions = clientCommand(program, "sessions", "list, read, fork, restart and delete conversations");

  listCommand(sessions, "list or search sessions, newest first")
    .option("--query <text>", "only with these words in a message, the title or an id", nonEmpty)
    .addOption(stateOption(SessionStateSchema))
    .addOption(
      new Option("--order <by>", "sort by when each was created, or by when it last changed")
        .choices(["created", "activity"])
        .default("created"),
    )
    .option("--agent <id>", "only this agent's", nonEmpty)
    .option("--user <id>", "only this user's", nonEmpty)
    .option("--parent <id>", "only this session's children", nonEmpty)
    .option("--label <key=value>", "only with this label; may be repeated", label)
    .action(async (flags: ListFlags) => {
      const { rota, json } = connect(sessions);
      const filter = {
        agentId: flags.agent,
        userId: flags.user,
        parentSessionId: flags.parent,
        labels: flags.label,
        query: flags.query,
        states: flags.state,
        order: flags.order === "activity" ? SessionOrder.ACTIVITY : SessionOrder.CREATED,
      };
      const found = await collect(
        "sessions",
        (page) => rota.sessions.listSessions({ ...filter, ...page }, deadline),
        flags.limit,
      );
      if (found.length === 0) await requireKnown(rota, { session: flags.parent });
      printList(flags.query?.trim() ? matchView : sessionView, found, json);
    });

  sessions
    .command("get <session>")
    .description("show a session")
    .action(async (value: string) => {
      const { rota, json } = connect(sessions);
      const { session } = await rota.sessions.getSession({ key: { case: "sessionId", value } }, deadline);
      printRecord(sessionView, session, json);
    });

  sessions
    .command("messages <session>")
    .description("print a session's transcript")
    .action(async (sessionId: string) => {
      const { rota, json } = connect(sessions);
      const messages = await collect("messages", (page) =>
        rota.sessions.listMessages({ sessionId, ...page }, deadline),
      );
      if (json) printJsonList({ schema: MessageSchema, plural: "messages" }, messages);
      else for (const message of messages) console.log(describeMessage(message));
    });

  sessions
    .command("follow <sessions...>")
    .description("print the new events of several sessions as they come")
    .option("--replay", "begin with their earlier events")
    .action(follow);

  addLifecycle(sessions);
  addSignal(sessions);
  addSetHeaders(sessions);
  addArchive(sessions);
}

async function follow(ids: string[], { replay }: { replay?: true }, command: Command): Promise<void> {
  const connection = connect(command);
  const { rota, json } = connection;
  const terminal = new Terminal();
  const cursors = [];
  for (const sessionId of ids) {
    const key = { case: "sessionId", value: sessionId } as const;
    const { session } = await rota.sessions.getSession({ key }, deadline);
    cursors.push({ sessionId, afterSequence: replay ? 0n : session?.lastSequence });
  }
  terminal.note("Following…");
  const onMissing = (id: string) => terminal.note(`Session ${id} was deleted.`, "yellow");
  for await (const event of followSessions(rota, cursors, {
    ...showOutages(terminal, connection),
    onMissing,
  })) {
    if (json) printJson(EventSchema, event);
    else console.log(`${event.sessionId} ${describeEvent(event, event.sessionId.length + 1)}`);
  }
}
