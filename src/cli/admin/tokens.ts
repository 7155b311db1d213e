import type { Duration } from "@bufbuild/protobuf/wkt";
import type { Command } from "commander";
import { CreateTokenResponseSchema } from "../../client/index.js";
import { duration, nonEmpty, repeated } from "../common/arguments.js";
import { clientCommand, connect, deadline } from "../common/connect.js";
import { printDone, printJson, timeOf } from "../output/print.js";

interface TokenFlags {
  user?: string;
  session?: string[];
  agent?: string[];
  actor?: string;
  group?: string[];
  lifetime?: Duration;
  readOnly?: true;
  canApprove?: true;
  canDelete?: true;
  canRunTools?: true;
  showReasoning?: true;
  showToolPayloads?: true;
}

export function addTokens(program: Command): void {
  const tokens = clientCommand(program, "tokens", "mint and revoke browsers' tokens");
  tokens
    .command("create")
    .description("print a new token alone on standard output")
    .option("--user <id>", "for this user's sessions", nonEmpty)
    .option("--session <id>", "for this session; may be repeated", repeated)
    .option("--agent <id>", "let it use this agent too; may be repeated", repeated)
    .option("--actor <name>", "the person that its decisions record (default: its user)", nonEmpty)
    .option("--group <name>", "a group of that person's; may be repeated", repeated)
    .option("--lifetime <duration>", "how long it lasts, up to a day (default: 15m)", duration)
    .option("--read-only", "let it only read")
    .option("--can-approve", "let it decide approvals")
    .option("--can-delete", "let it delete sessions that have decided approvals")
    .option("--can-run-tools", "let it declare, claim and answer callers' tools")
    .option("--show-reasoning", "let it see the model's reasoning")
    .option("--show-tool-payloads", "let it see tools' arguments and results")
    .action(
      async (
        { user: userId, session: sessionIds, agent: agentIds, group: groups, lifetime, ...rest }: TokenFlags,
        command: Command,
      ) => {
        if (!userId === !sessionIds) command.error("error: name either a --user or a --session");
        const { rota, json } = connect(tokens);
        const made = await rota.operator.createToken(
          { grant: { userId, sessionIds, agentIds, groups, ...rest }, lifetime },
          deadline,
        );
        if (json) return printJson(CreateTokenResponseSchema, made);
        console.error(`Made token ${made.tokenId}, which lasts until ${timeOf(made.expireTime)}.`);
        console.log(made.secret);
      },
    );
  tokens
    .command("revoke <id>")
    .description("end a token now")
    .action(async (tokenId: string) => {
      const { rota, json } = connect(tokens);
      await rota.operator.revokeToken({ tokenId }, deadline);
      printDone(`The token ${tokenId} is revoked.`, json);
    });
}
