import { durationFromMs } from "@bufbuild/protobuf/wkt";
import type { Command } from "commander";
import { CreateTokenResponseSchema } from "../client/index.js";
import { integer } from "./arguments.js";
import { clientCommand, connect, once } from "./connect.js";
import { printDone, printJson } from "./output.js";

interface TokenFlags {
  user?: string;
  session?: string[];
  minutes: number;
  readOnly?: true;
  canApprove?: true;
  canRunTools?: true;
  showReasoning?: true;
  showToolPayloads?: true;
}

export function addTokens(program: Command): void {
  const tokens = clientCommand(program, "tokens", "mint and revoke browsers' tokens");
  tokens
    .command("create")
    .description("print a new token")
    .option("--user <id>", "for this user's sessions")
    .option("--session <ids...>", "for these sessions")
    .option("--minutes <count>", "how long it lasts", integer(1), 15)
    .option("--read-only")
    .option("--can-approve")
    .option("--can-run-tools")
    .option("--show-reasoning")
    .option("--show-tool-payloads")
    .action(async ({ user: userId, session: sessionIds, minutes, ...rest }: TokenFlags) => {
      const { rota, json } = connect(tokens);
      const request = { grant: { userId, sessionIds, ...rest }, lifetime: durationFromMs(minutes * 60_000) };
      const made = await rota.operator.createToken(request, once);
      if (json) printJson(CreateTokenResponseSchema, made);
      else console.log(made.secret);
    });
  tokens
    .command("revoke <id>")
    .description("end a token now")
    .action(async (tokenId: string) => {
      const { rota, json } = connect(tokens);
      await rota.operator.revokeToken({ tokenId }, once);
      printDone(`The token ${tokenId} is revoked.`, json);
    });
}
