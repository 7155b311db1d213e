/**
 * A user who edits an earlier message goes on in a fork, and leaves the later turns behind. What those turns did is not
 * undone, so the fork's first turn brings a list of their effects, which then stays in the fork's context.
 */
import type { EffectList, Message } from "../../base/contract.js";
import { limits } from "../../base/limits.js";
import { callsOf } from "../../base/parts.js";
import { checkCount, checkId } from "../../base/validate.js";
import { pacer } from "../../base/waiting.js";
import type { Queries } from "../../engine/db/database.js";
import { readShownContext } from "../../engine/log/queries/events.js";
import { readHead } from "../../engine/log/queries/heads.js";
import type { LeftTurn } from "../../engine/session/commands/submission.js";
import { effectsOf, fitEffects, hasEffects, joinEffects, noEffects } from "../loop/context/effects.js";

/** Returns the turns of these sessions that called tools, and that the session `keptId` knows nothing of. Oldest first. */
export async function turnsLeft(
  queries: Queries,
  tenant: string,
  sessionIds: readonly string[],
  keptId: string,
): Promise<LeftTurn[]> {
  checkCount("leave_session_ids", sessionIds, limits.leftSessions);
  const kept = keptId ? await effectsByTurn(queries, tenant, keptId) : undefined;
  const left = new Map<string, EffectList>();
  for (const sessionId of new Set(sessionIds)) {
    for (const [turnId, effects] of await effectsByTurn(queries, tenant, sessionId))
      if (!kept?.has(turnId) && !(left.has(turnId) && !hasEffects(effects))) left.set(turnId, effects);
  }
  // Turns' ids are ordered by time.
  const turns = [...left].sort(([a], [b]) => (a < b ? -1 : 1));
  return withinLimits(turns.map(([turnId, effects]) => ({ turnId, effects })));
}

/** A turn whose calls have not ended is listed too, with no effects yet, so that a repeat of one is still noticed. */
async function effectsByTurn(queries: Queries, tenant: string, id: string): Promise<Map<string, EffectList>> {
  const { sessionId, sequence: through } = await readHead(queries, tenant, checkId("session", id));
  const turns = new Map<string, EffectList>();
  const pace = pacer();
  let said: { message: Message }[] = [];
  const endTurn = () => {
    const turnId = said[0]?.message.turnId;
    const effects = effectsOf(said);
    if (turnId && (hasEffects(effects) || said.some(({ message }) => callsOf(message.parts).length > 0)))
      turns.set(turnId, fitEffects(joinEffects(turns.get(turnId) ?? noEffects, effects)));
    said = [];
  };
  for await (const events of readShownContext(queries, { sessionId, after: 0, through }, through)) {
    for (const { payload } of events) {
      const { case: kind, value } = payload;
      if (kind === "messageCompleted" && value.message) {
        if (value.message.turnId !== said[0]?.message.turnId) endTurn();
        said.push({ message: value.message });
      } else if (kind === "turnExcluded" && value.effects) {
        turns.set(value.turnId, value.effects);
      }
    }
    await pace();
  }
  endTurn();
  return turns;
}

/** Past the limit on turns, the oldest one listed takes the effects of those before it. Past that on bytes, they are counted. */
function withinLimits(turns: readonly LeftTurn[]): LeftTurn[] {
  const newest = turns.slice(-limits.leftTurns);
  const all = turns.map(({ effects }) => effects).reduce(joinEffects, noEffects);
  const fitted = fitEffects(all);
  const lines = [...fitted.effects];
  const listed = newest.toReversed().map(({ turnId, effects }) => {
    const own = lines.splice(Math.max(0, lines.length - effects.effects.length));
    return { turnId, effects: { ...noEffects, effects: own } };
  });
  const oldest = listed.at(-1);
  if (oldest) oldest.effects = { ...fitted, effects: [...lines, ...oldest.effects.effects] };
  return listed.reverse();
}
