import { type Command, Option } from "commander";
import { type DailyUsage, DailyUsageSchema, type UserUsage, UserUsageSchema } from "../../client/index.js";
import { nonEmpty } from "../common/arguments.js";
import { clientCommand, connect, deadline } from "../common/connect.js";
import { collect, limitOption } from "../common/listing.js";
import { describeCost } from "../output/describe.js";
import { printList, type View } from "../output/print.js";

interface Flags {
  tenant?: string;
  agent?: string;
  agentVersion?: string;
  byVersion?: boolean;
  byUser?: boolean;
  from?: string;
  to?: string;
  limit?: number;
}

type Figures = Pick<DailyUsage | UserUsage, "modelCalls" | "unpricedCalls" | "usage">;

const columnsOf = ({ modelCalls, usage }: Figures) => ({
  calls: String(modelCalls),
  input: String(usage?.inputTokens),
  cached: String(usage?.cachedInputTokens),
  output: String(usage?.outputTokens),
  cost: `${describeCost(usage?.cost) || 0}${usage?.estimated ? " (estimated)" : ""}`,
});

const viewOf = (hasVersions: boolean): Omit<View<typeof DailyUsageSchema>, "fields"> => ({
  schema: DailyUsageSchema,
  plural: "days",
  row: ({ day, tenant, agentId, agentVersionId, ...figures }) => ({
    day,
    tenant,
    agent: agentId,
    ...(hasVersions && { version: agentVersionId || "none" }),
    ...columnsOf(figures),
  }),
});

const usersView: Omit<View<typeof UserUsageSchema>, "fields"> = {
  schema: UserUsageSchema,
  plural: "users",
  row: (user) => ({ user: user.userId || "(none)", ...columnsOf(user) }),
};

export function addUsage(program: Command): void {
  const usage = clientCommand(
    program,
    "usage",
    "show tokens and cost by day (UTC) and agent; without --tenant an operator sees every tenant",
  )
    .option("--agent <id>", "only this agent's", nonEmpty)
    .option("--agent-version <id>", "only this version's; none is an agent as rota.yaml has it", nonEmpty)
    .option("--by-version", "a row for each version of an agent")
    .addOption(
      new Option("--by-user", "a row for each of one tenant's users, the highest cost first").conflicts([
        "agent",
        "agentVersion",
        "byVersion",
      ]),
    )
    .option("--from <day>", "the first day, as YYYY-MM-DD", nonEmpty)
    .option("--to <day>", "the last day", nonEmpty)
    .addOption(limitOption());
  usage.action(async ({ tenant, agent, agentVersion, byVersion, byUser, from, to, limit }: Flags) => {
    const { rota, json } = connect(usage);
    const range = { tenant, firstDay: from, lastDay: to };
    if (byUser) {
      const users = await collect(
        "users",
        (page) => rota.operator.listUserUsage({ ...range, ...page }, deadline),
        limit,
      );
      return print(users, json, () => printList(usersView, users, json));
    }
    const filter = {
      ...range,
      agentId: agent,
      agentVersionId: agentVersion === "none" ? "" : agentVersion,
      byAgentVersion: byVersion,
    };
    const days = await collect(
      "days",
      (page) => rota.operator.listUsage({ ...filter, ...page }, deadline),
      limit,
    );
    print(days, json, () => printList(viewOf(Boolean(byVersion || agentVersion)), days, json));
  });
}

function print(rows: readonly Figures[], json: boolean | undefined, printRows: () => void): void {
  if (rows.length === 0 && !json) return console.error("No usage.");
  printRows();
  if (json) return;
  if (rows.length > 1) console.error(totalOf(rows));
  const unpriced = rows.reduce((total, row) => total + row.unpricedCalls, 0n);
  if (unpriced > 0n) console.error(`Calls with no price, which the cost leaves out: ${unpriced}.`);
}

function totalOf(days: readonly Figures[]): string {
  const sum = (figure: (day: Figures) => number | bigint | undefined) =>
    days.reduce((total, day) => total + Number(figure(day) ?? 0), 0);
  const tokens = `${sum(({ usage }) => usage?.inputTokens)} tokens in, ${sum(({ usage }) => usage?.outputTokens)} out`;
  const cost = describeCost(sum(({ usage }) => usage?.cost)) || 0;
  return `Together: ${sum(({ modelCalls }) => modelCalls)} calls, ${tokens}, cost ${cost}.`;
}
