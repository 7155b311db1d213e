import type { Command } from "commander";
import { attach, TurnSchema, type TurnState, TurnStateSchema, textOf } from "../client/index.js";
import { label, nonEmpty } from "./arguments.js";
import { howToDecide, showApproval } from "./ask-approval.js";
import { clientCommand, connect, once } from "./connect.js";
import { exitCodeOf } from "./exit.js";
import { collect, listCommand, requireKnown, stateOption } from "./listing.js";
import { labelsOf, nameOf, printList, printRecord, timeOf, type View } from "./output.js";
import { describeCall, showOutages, showOutcome, showProgress } from "./show-turn.js";
import { Terminal } from "./terminal.js";

const view: View<typeof TurnSchema> = {
  schema: TurnSchema,
  plural: "turns",
  row: (turn) => ({
    id: turn.id,
    agent: turn.agentId,
    state: nameOf(TurnStateSchema, turn.state),
    created: timeOf(turn.createTime),
    input: textOf(turn.input),
  }),
  fields: ({ usage, ...turn }) => ({
    id: turn.id,
    session: turn.sessionId,
    agent: turn.agentId,
    state: nameOf(TurnStateSchema, turn.state),
    "waiting for": turn.pendingApprovals
      .map(({ id, toolCall }) => `${id} ${describeCall(toolCall)}`)
      .join("\n"),
    failure: turn.failure?.message ?? "",
    "cancel reason": turn.cancelReason,
    labels: labelsOf(turn.labels),
    steps: String(turn.stepCount),
    tokens: usage
      ? `${usage.inputTokens} in, ${usage.outputTokens} out${usage.estimated ? " (estimated)" : ""}`
      : "",
    created: timeOf(turn.createTime),
    ended: timeOf(turn.endTime),
    input: textOf(turn.input),
    output: turn.outputText,
    "cut short": turn.outputIncomplete ? "by a length limit" : "",
  }),
};

interface ListFlags {
  session?: string;
  agent?: string;
  state?: TurnState[];
  label?: Record<string, string>;
  limit?: number;
}

export function addTurns(program: Command): void {
  const turns = clientCommand(program, "turns", "list, follow and cancel turns");

  listCommand(turns, "list turns, newest first")
    .option("--session <id>", "only this session's", nonEmpty)
    .option("--agent <id>", "only this agent's", nonEmpty)
    .addOption(stateOption(TurnStateSchema))
    .option("--label <key=value>", "only with this label; may be repeated", label)
    .action(async (flags: ListFlags) => {
      const { rota, json } = connect(turns);
      const filter = {
        sessionId: flags.session,
        agentId: flags.agent,
        states: flags.state,
        labels: flags.label,
      };
      const found = await collect(
        "turns",
        (page) => rota.turns.listTurns({ ...filter, ...page }, once),
        flags.limit,
      );
      if (found.length === 0) await requireKnown(rota, flags);
      printList(view, found, json);
    });

  turns
    .command("get <turn>")
    .description("show a turn")
    .action(async (turnId: string) => {
      const { rota, json } = connect(turns);
      printRecord(view, (await rota.turns.getTurn({ turnId }, once)).turn, json);
    });

  turns
    .command("cancel <turn>")
    .description("stop a turn")
    .option("--reason <text>", "recorded on the turn")
    .action(async (turnId: string, { reason }: { reason?: string }) => {
      const { rota, json } = connect(turns);
      printRecord(view, (await rota.turns.cancelTurn({ turnId, reason }, once)).turn, json);
    });

  turns
    .command("follow <turn>")
    .description("replay a turn and stream it to its end")
    .option("--until-waiting", "also stop if it waits for an approval")
    .action(follow);
}

async function follow(turnId: string, flags: { untilWaiting?: true }, command: Command): Promise<void> {
  const connection = connect(command);
  const terminal = new Terminal();
  const turn = await attach(connection.rota, turnId, {
    ...showOutages(terminal, connection),
    ...showProgress(terminal, connection.json),
    onApproval(approval) {
      showApproval(terminal, approval);
      if (flags.untilWaiting) return undefined;
      terminal.note(`Waiting for: ${howToDecide(approval)}`);
      // The question stays open until someone else closes it.
      return new Promise<never>(() => {});
    },
  }).finally(() => terminal.close());
  showOutcome(terminal, turn);
  process.exitCode = exitCodeOf(turn);
}
