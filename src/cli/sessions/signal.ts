import { text } from "node:stream/consumers";
import type { Command } from "commander";
import { v7 as uuid } from "uuid";
import { ConfigError } from "../../base/config-error.js";
import { laterLimits } from "../../base/limits.js";
import { persist } from "../../client/index.js";
import { decodeSavedText } from "../../config/reading/text-file.js";
import { nonEmpty } from "../common/arguments.js";
import { connect, deadline } from "../common/connect.js";
import { readSmallFile } from "../io/local-files.js";
import { printDone } from "../output/print.js";
import { visible } from "../output/printable.js";

export function addSignal(sessions: Command): void {
  sessions
    .command("signal <session> <name> [json]")
    .description("send a signal to wait_for_signal; one that comes early is kept")
    .option("--file <path>", "read the JSON from this file; - stands for standard input", nonEmpty)
    .option("--request-id <id>", "a repeat with the same id sends nothing again", nonEmpty)
    .action(send);
}

async function send(
  sessionId: string,
  name: string,
  inline: string | undefined,
  { file, requestId = uuid() }: { file?: string; requestId?: string },
  command: Command,
): Promise<void> {
  if (inline !== undefined && file)
    command.error("error: give the JSON as an argument or with --file, not both");
  const { rota, json, patienceMs } = connect(command);
  const request = { requestId, sessionId, name, payloadJson: file ? await readPayload(file) : inline };
  // Read first: if the write were the first call, a lost response would look like a wrong address.
  await rota.sessions.getSession({ key: { case: "sessionId", value: sessionId } }, deadline);
  await persist(rota, (call) => rota.turns.sendSignal(request, call), { patienceMs });
  printDone(`Sent the signal ${name}.`, json);
}

/** Returns the text unparsed, so that a long integer keeps its digits. */
async function readPayload(path: string): Promise<string> {
  if (path === "-") return text(process.stdin);
  const bytes = await readSmallFile(path, 2 * laterLimits.signalBytes + 2);
  try {
    return decodeSavedText(bytes).replaceAll("\r\n", "\n").trim();
  } catch {
    throw new ConfigError(`${visible(path)}: expected UTF-8 text; save the file as UTF-8`);
  }
}
