import { existsSync } from "node:fs";
import { mkdir } from "node:fs/promises";
import { join } from "node:path";
import type { Command } from "commander";
import { limits } from "../../base/limits.js";
import type { RatingTotal } from "../../client/index.js";
import {
  ConnectError,
  ErrorReason,
  errorDetail,
  RatingSchema,
  RatingTotalSchema,
  type Rota,
} from "../../client/index.js";
import { decimal, nonEmpty } from "../common/arguments.js";
import { clientCommand, connect, deadline } from "../common/connect.js";
import { localActor } from "../common/invocation.js";
import { collect, listCommand } from "../common/listing.js";
import { bundleFile } from "../evaluations/export.js";
import { asUsageError } from "../io/local-files.js";
import { saveFile } from "../io/save-file.js";
import { printDone, printList, printRecord, timeOf, type View } from "../output/print.js";
import { visible } from "../output/printable.js";

export const score = decimal(-limits.score, limits.score);

const view: View<typeof RatingSchema> = {
  schema: RatingSchema,
  plural: "ratings",
  row: (rating) => ({
    turn: rating.turnId,
    agent: rating.agentId,
    rater: rating.rater,
    score: String(rating.score),
    comment: rating.comment,
  }),
  fields: (rating) => ({
    ...view.row(rating),
    session: rating.sessionId,
    version: rating.agentVersionId,
    updated: timeOf(rating.updateTime),
  }),
};

const totalView = (published: readonly string[]): View<typeof RatingTotalSchema> => {
  const row = (total: RatingTotal) => ({
    agent: total.agentId,
    version: total.agentVersionId || "(configured)",
    ratings: String(total.count),
    mean: total.meanScore.toFixed(2),
    positive: String(total.positiveCount),
    negative: String(total.negativeCount),
    published: published.includes(total.agentVersionId) ? "yes" : "",
  });
  return { schema: RatingTotalSchema, plural: "totals", row, fields: row };
};

interface Filters {
  turn?: string;
  session?: string;
  agent?: string;
  agentVersion?: string;
  minScore?: number;
  maxScore?: number;
  limit?: number;
}

export function addRatings(program: Command): void {
  const ratings = clientCommand(program, "ratings", "rate turns, and list, add up and export their ratings");
  const byAgent = (command: Command) =>
    command
      .option("--agent <id>", "only this agent's", nonEmpty)
      .option("--agent-version <id>", "only this version's", nonEmpty);

  byAgent(listCommand(ratings, "list ratings, newest first"))
    .option("--turn <id>", "only this turn's", nonEmpty)
    .option("--session <id>", "only this session's", nonEmpty)
    .option("--min-score <score>", "only those of at least this", score)
    .option("--max-score <score>", "only those of at most this", score)
    .action(async (flags: Filters) => {
      const { rota, json } = connect(ratings);
      printList(view, await list(rota, flags), json);
    });

  ratings
    .command("set <turn>")
    .description("rate a turn, in place of your earlier rating")
    .requiredOption("--score <score>", "the score, such as 1 for good and -1 for bad", score)
    .option("--comment <text>", "the reason for the score")
    .option("--rater <name>", "who rates", nonEmpty, localActor)
    .action(async (turnId: string, flags: { score: number; comment?: string; rater?: string }) => {
      const { rota, json } = connect(ratings);
      printRecord(view, (await rota.turns.rateTurn({ turnId, ...flags }, deadline)).rating, json);
    });

  ratings
    .command("withdraw <turn>")
    .description("remove your rating of a turn")
    .option("--rater <name>", "who rated", nonEmpty, localActor)
    .action(async (turnId: string, { rater }: { rater?: string }) => {
      const { rota, json } = connect(ratings);
      await rota.turns.rateTurn({ turnId, rater, withdraw: true }, deadline);
      printDone(`Turn ${turnId} has no rating of yours.`, json);
    });

  ratings
    .command("totals")
    .description("add up the ratings of each version of each agent")
    .option("--agent <id>", "only this agent's", nonEmpty)
    .action(async ({ agent }: Filters) => {
      const { rota, json } = connect(ratings);
      const { totals } = await rota.turns.getRatingTotals({ agentId: agent }, deadline);
      const published = await collect("versions", (page) =>
        rota.agents.listAgentVersions({ agentId: agent, published: true, ...page }, deadline),
      );
      printList(totalView(published.map(({ id }) => id)), totals, json);
    });

  byAgent(ratings.command("export <folder>"))
    .description("write a bundle for each badly rated turn, for rota eval")
    .option("--max-score <score>", "the best score that counts as bad", score, 0)
    .action(exportBundles);
}

function list(rota: Rota, { turn, session, agent, agentVersion, minScore, maxScore, limit }: Filters) {
  const filter = {
    turnId: turn,
    sessionId: session,
    agentId: agent,
    agentVersionId: agentVersion,
    minScore,
    maxScore,
  };
  return collect("ratings", (page) => rota.turns.listRatings({ ...filter, ...page }, deadline), limit);
}

/** The answer was bad, so a bundle expects none. One that is already there is left, since someone may have added the right one. */
async function exportBundles(folder: string, flags: Filters, command: Command): Promise<void> {
  const { rota, json } = connect(command);
  const turnIds = new Set((await list(rota, { ...flags, limit: Infinity })).map(({ turnId }) => turnId));
  await mkdir(folder, { recursive: true }).catch(asUsageError(folder));
  let written = 0;
  for (const turnId of turnIds) {
    const name = `${turnId}.json`;
    if (existsSync(join(folder, name))) continue;
    try {
      await saveFile(name, folder, async () => ({
        content: bundleFile(rota, { turnId, ignoreOutput: true, omitEvidence: true }),
      }));
      written++;
    } catch (error) {
      const { reason } = errorDetail(error) ?? {};
      const reasons = [ErrorReason.WRONG_TURN_STATE, ErrorReason.TURN_NOT_FOUND, ErrorReason.LIMIT_EXCEEDED];
      if (!reason || !reasons.includes(reason)) throw error;
      console.error(`Skipped turn ${turnId}: ${visible(ConnectError.from(error).rawMessage)}`);
    }
  }
  printDone(
    `Wrote ${written} new bundles to ${visible(folder)}, for ${turnIds.size} badly rated turns.`,
    json,
  );
}
