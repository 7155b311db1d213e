import { CommanderError } from "commander";
import { ConfigError } from "../../base/config-error.js";
import { Code, ConnectError, errorDetail, isTransient, type Turn, TurnState } from "../../client/index.js";
import { printable } from "../output/printable.js";
import { rotaCommand } from "./invocation.js";

export const exitCodes = {
  ok: 0,
  failed: 1,
  usage: 2,
  waiting: 3,
  cancelled: 4,
  refused: 5,
  unreachable: 6,
  degraded: 7,
  fault: 70,
} as const;

/** What each exit code means, for `rota --help` and the manual. */
export const exitMeanings: Record<keyof typeof exitCodes, string> = {
  ok: "The command succeeded, or the pipe that it wrote to was closed early.",
  failed: "The turn failed, or a check, a replay, a comparison or another node's reload did.",
  usage: "The command line or the configuration has a mistake, or the server cannot start.",
  waiting: "The turn is paused, asleep, not yet due, or waiting for an approval or a call's result.",
  cancelled: "The turn was cancelled.",
  refused: "Something was not found, or the server refused the request.",
  unreachable: "The server cannot be reached.",
  degraded: "The command finished, but something needs attention. The command's help says what.",
  fault: "Rota met a fault of its own.",
};

export function exitCodeOf({ state }: Turn): number {
  if (state === TurnState.FAILED) return exitCodes.failed;
  if (state === TurnState.CANCELLED) return exitCodes.cancelled;
  return state === TurnState.WAITING || state === TurnState.SCHEDULED ? exitCodes.waiting : exitCodes.ok;
}

/** Prints the error and returns the exit code. The stack is printed only for a bug in Rota itself. */
export function reportError(error: unknown): number {
  // Commander has already printed its own errors.
  if (error instanceof CommanderError) return error.exitCode === 0 ? exitCodes.ok : exitCodes.usage;
  const [code, message] = explain(error);
  console.error(printable(message));
  return code;
}

function explain(error: unknown): [code: number, message: string] {
  if (error instanceof ConfigError) return [exitCodes.usage, error.message];
  if (!(error instanceof ConnectError)) {
    return [exitCodes.fault, (error instanceof Error && error.stack) || String(error)];
  }
  const { code, rawMessage } = error;
  if (code === Code.Unauthenticated)
    return [
      exitCodes.refused,
      `${rawMessage}\nThe command line sends the key in ROTA_API_KEY, which may also be a token or a JWT.`,
    ];
  if (errorDetail(error)) {
    if (code === Code.Internal) return [exitCodes.fault, rawMessage];
    return [code === Code.Unavailable ? exitCodes.unreachable : exitCodes.refused, rawMessage];
  }
  if (isTransient(error)) {
    return [
      exitCodes.unreachable,
      `${rawMessage}\nStart a server with \`${rotaCommand} serve\`, or name one with --url.`,
    ];
  }
  if ([Code.Unimplemented, Code.Unknown, Code.Internal].includes(code)) {
    return [exitCodes.unreachable, `The server does not answer as Rota does (${rawMessage}). Check --url.`];
  }
  return [exitCodes.refused, rawMessage];
}
