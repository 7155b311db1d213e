import type { Command } from "commander";
import { limits } from "../../base/limits.js";
import {
  attach,
  GetModelRequestResponseSchema,
  type TurnState,
  TurnStateSchema,
} from "../../client/index.js";
import { integer, label, nonEmpty } from "../common/arguments.js";
import { clientCommand, connect, deadline } from "../common/connect.js";
import { exitCodeOf } from "../common/exit.js";
import { collect, listCommand, requireKnown, stateOption } from "../common/listing.js";
import { printJson, printList, printRecord } from "../output/print.js";
import { printableArguments } from "../output/printable.js";
import { Terminal } from "../output/terminal.js";
import { approvalCallbacks } from "../run/approval-prompt.js";
import { followAndReport } from "../run/run.js";
import { showOutages, showOutcome } from "../run/show-outcome.js";
import { showProgress } from "../run/show-progress.js";
import { addSettingFlags, type TurnFlags, turnRequest } from "../run/turn-flags.js";
import { score } from "./ratings.js";
import { turnView } from "./turn-view.js";

interface ListFlags {
  session?: string;
  agent?: string;
  state?: TurnState[];
  label?: Record<string, string>;
  minScore?: number;
  maxScore?: number;
  limit?: number;
}

export function addTurns(program: Command): void {
  const turns = clientCommand(program, "turns", "list, follow, pause, cancel and regenerate turns");

  listCommand(turns, "list turns, newest first")
    .option("--session <id>", "only this session's", nonEmpty)
    .option("--agent <id>", "only this agent's", nonEmpty)
    .addOption(stateOption(TurnStateSchema))
    .option("--label <key=value>", "only with this label; may be repeated", label)
    .option("--min-score <score>", "only with a rating of at least this", score)
    .option("--max-score <score>", "only with a rating of at most this", score)
    .action(async (flags: ListFlags) => {
      const { rota, json } = connect(turns);
      const filter = {
        sessionId: flags.session,
        agentId: flags.agent,
        states: flags.state,
        labels: flags.label,
        minScore: flags.minScore,
        maxScore: flags.maxScore,
      };
      const found = await collect(
        "turns",
        (page) => rota.turns.listTurns({ ...filter, ...page }, deadline),
        flags.limit,
      );
      if (found.length === 0) await requireKnown(rota, flags);
      printList(turnView, found, json);
    });

  turns
    .command("get <turn>")
    .description("show a turn")
    .action(async (turnId: string) => {
      const { rota, json } = connect(turns);
      printRecord(turnView, (await rota.turns.getTurn({ turnId }, deadline)).turn, json);
    });

  turns
    .command("follow <turn>")
    .description("replay a turn and stream it to its end")
    .option(
      "--until-waiting",
      "also stop if it is paused, waits for an approval or a call's result, or sleeps for over a minute",
    )
    .action(follow);

  turns
    .command("request <turn>")
    .description("print the body that the model was sent")
    .option("--step <number>", "at this step, from 1 (default: the last)", integer(1, limits.steps + 1))
    .action(async (turnId: string, { step }: { step?: number }) => {
      const { rota, json } = connect(turns);
      const found = await rota.turns.getModelRequest({ turnId, step }, deadline);
      if (json) return printJson(GetModelRequestResponseSchema, found);
      console.error(`Step ${found.step}. ${found.exact ? "This is exactly what was sent." : found.caveat}`);
      console.log(process.stdout.isTTY ? printableArguments(found.bodyJson, 2) : found.bodyJson);
    });

  addControls(turns);
}

function addControls(turns: Command): void {
  turns
    .command("cancel <turn>")
    .description("stop a turn, or drop one that is booked for later")
    .option("--reason <text>", "a reason to record on the turn")
    .action(async (turnId: string, { reason }: { reason?: string }) => {
      const { rota, json } = connect(turns);
      printRecord(turnView, (await rota.turns.cancelTurn({ turnId, reason }, deadline)).turn, json);
    });

  turns
    .command("pause <turn>")
    .description("have a turn wait before its next step")
    .action(async (turnId: string) => {
      const { rota, json } = connect(turns);
      printRecord(turnView, (await rota.turns.pauseTurn({ turnId }, deadline)).turn, json);
    });

  turns
    .command("resume <turn>")
    .description("let a paused turn go on")
    .action(async (turnId: string) => {
      const { rota, json } = connect(turns);
      printRecord(turnView, (await rota.turns.resumeTurn({ turnId }, deadline)).turn, json);
    });

  addSettingFlags(turns.command("regenerate <turn>"))
    .description("run a session's latest turn again in its place; its effects are not undone")
    .action(async (replace: string, flags: TurnFlags) => {
      const connection = connect(turns);
      const request = await turnRequest(connection.rota, { ...flags, replace });
      await followAndReport(connection, new Terminal(), request, flags);
    });
}

async function follow(turnId: string, flags: { untilWaiting?: true }, command: Command): Promise<void> {
  const connection = connect(command);
  const terminal = new Terminal();
  const children = new Map<string, string>();
  const turn = await attach(connection.rota, turnId, {
    ...showOutages(terminal, connection),
    ...showProgress(terminal, connection.json, children),
    ...approvalCallbacks(terminal, children, { prompts: false, waits: !flags.untilWaiting }),
    untilTerminal: !flags.untilWaiting,
  }).finally(() => terminal.close());
  await showOutcome(terminal, connection, turn);
  process.exitCode = exitCodeOf(turn);
}
