import type { Command } from "commander";
import { type Message, MessageSchema, type Part, RoleSchema, SessionSchema } from "../client/index.js";
import { label, nonEmpty } from "./arguments.js";
import { clientCommand, connect, once } from "./connect.js";
import { collect, listCommand } from "./listing.js";
import { labelsOf, nameOf, printJsonList, printList, printRecord, timeOf, type View } from "./output.js";
import { printable } from "./printable.js";
import { describeCall, describeResult } from "./show-turn.js";

const view: View<typeof SessionSchema> = {
  schema: SessionSchema,
  plural: "sessions",
  row: (session) => ({
    id: session.id,
    agent: session.agentId,
    state: session.activeTurnId ? "busy" : "idle",
    updated: timeOf(session.updateTime ?? session.createTime),
    title: session.title,
  }),
  fields: (session) => ({
    id: session.id,
    title: session.title,
    agent: session.agentId,
    "active turn": session.activeTurnId,
    user: session.userId,
    project: session.projectId,
    "external id": session.externalId,
    labels: labelsOf(session.labels),
    events: String(session.lastSequence),
    created: timeOf(session.createTime),
    updated: timeOf(session.updateTime),
  }),
};

interface ListFlags {
  agent?: string;
  user?: string;
  label?: Record<string, string>;
  limit?: number;
}

export function addSessions(program: Command): void {
  const sessions = clientCommand(program, "sessions", "list and read conversations");

  listCommand(sessions, "list sessions, newest first")
    .option("--agent <id>", "only this agent's", nonEmpty)
    .option("--user <id>", "only this user's", nonEmpty)
    .option("--label <key=value>", "only with this label; may be repeated", label)
    .action(async (flags: ListFlags) => {
      const { rota, json } = connect(sessions);
      const filter = { agentId: flags.agent, userId: flags.user, labels: flags.label };
      const found = await collect(
        "sessions",
        (page) => rota.sessions.listSessions({ ...filter, ...page }, once),
        flags.limit,
      );
      printList(view, found, json);
    });

  sessions
    .command("get <session>")
    .description("show a session")
    .action(async (value: string) => {
      const { rota, json } = connect(sessions);
      const { session } = await rota.sessions.getSession({ key: { case: "sessionId", value } }, once);
      printRecord(view, session, json);
    });

  sessions
    .command("messages <session>")
    .description("print a session's transcript")
    .action(async (sessionId: string) => {
      const { rota, json } = connect(sessions);
      const messages = await collect("messages", (page) =>
        rota.sessions.listMessages({ sessionId, ...page }, once),
      );
      if (json) printJsonList({ schema: MessageSchema, plural: "messages" }, messages);
      else for (const message of messages) console.log(describeMessage(message));
    });
}

/** The text is indented past the role, so that it cannot pass for another speaker's. */
export function describeMessage({ role, parts, incomplete }: Message): string {
  const lines = [...parts.flatMap(describePart), ...(incomplete ? ["(cut short)"] : [])];
  const margin = 11;
  const text = printable(lines.join("\n")).replace(/\n(?!\n)/g, `\n${" ".repeat(margin)}`);
  return nameOf(RoleSchema, role).padEnd(margin) + text;
}

function describePart({ kind }: Part): string[] {
  switch (kind.case) {
    case "text":
      return [kind.value];
    case "reasoning":
      return kind.value ? [`(reasoning) ${kind.value}`] : [];
    case "toolCall":
      return [`→ ${describeCall(kind.value)}`];
    case "toolResult":
      return [`← ${describeResult(kind.value)}`];
    case undefined:
      return [];
  }
}
