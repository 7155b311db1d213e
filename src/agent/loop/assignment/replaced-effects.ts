import { ErrorReason, type ToolCall, ToolOutcome, type Turn } from "../../../base/contract.js";
import { withArgument } from "../../../base/json/with-argument.js";
import { isRefusal } from "../../../base/refusal.js";
import type { Queries } from "../../../engine/db/database.js";
import { eventsOfTurn } from "../../../engine/log/queries/turn-messages.js";
import { getTurn } from "../../../engine/log/queries/turns.js";
import { jsonKey } from "./recorded-calls.js";

const none: ReadonlySet<string> = new Set();

/** Stands for the calls of a turn that has been deleted, which could have been any. */
export const unknownCalls = "*";

/** Returns a key that is equal for two calls of one tool whose arguments, less `keyArg`, are the same JSON value. */
export function callKey(
  { name, argumentsJson }: Pick<ToolCall, "name" | "argumentsJson">,
  keyArg?: string,
): string {
  return `${name} ${jsonKey(keyArg ? withArgument(argumentsJson, keyArg, undefined) : argumentsJson)}`;
}

/** Returns the keys of calls that may have taken effect in these turns, those they replaced or left, and their children. */
export async function replacedEffects(
  queries: Queries,
  tenant: string,
  ids: readonly (string | undefined)[],
): Promise<ReadonlySet<string>> {
  if (!ids.some(Boolean)) return none;
  const effects = new Set<string>();
  const turnIds = new Set(ids);
  for (const id of turnIds) {
    if (!id) continue;
    const turn = await getTurn(queries, tenant, id).catch(unlessDeleted);
    if (!turn) {
      effects.add(unknownCalls);
      continue;
    }
    for (const earlier of [turn.replaceTurnId, ...(turn.settings?.leftTurnIds ?? [])]) turnIds.add(earlier);
    const started = new Map<string, string>();
    for await (const { payload } of eventsOfTurn(queries, turn)) {
      const { case: kind, value } = payload;
      if (kind === "childStarted") turnIds.add(value.turnId);
      if (kind === "toolStarted" && value.toolCall && !value.checkedCallId)
        started.set(value.toolCall.id, callKey(value.toolCall, value.idempotencyArg));
      if (kind === "toolFinished" && !mayHaveHappened(value.outcome)) started.delete(value.toolCallId);
    }
    for (const key of started.values()) effects.add(key);
  }
  return effects;
}

function mayHaveHappened(outcome: ToolOutcome): boolean {
  return [ToolOutcome.SUCCEEDED, ToolOutcome.UNKNOWN, ToolOutcome.PENDING].includes(outcome);
}

function unlessDeleted(error: unknown): Turn | undefined {
  if (isRefusal(error, ErrorReason.TURN_NOT_FOUND)) return undefined;
  throw error;
}
