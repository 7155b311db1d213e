import { once } from "node:events";
import type { Command } from "commander";
import { clientCommand, connect } from "./connect.js";

export function addBlobs(program: Command): void {
  clientCommand(program, "blobs", "read the large files that messages name")
    .command("get <session> <sha256>")
    .description("write a blob's bytes to standard output")
    .action(async (sessionId: string, sha256: string, _: unknown, command: Command) => {
      if (process.stdout.isTTY)
        command.error("error: a blob may hold any bytes; send it to a file or a pipe");
      for await (const { chunk } of connect(command).rota.sessions.readBlob({ sessionId, sha256 })) {
        if (!process.stdout.write(chunk)) await once(process.stdout, "drain");
      }
    });
}
