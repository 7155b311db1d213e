import { setImmediate } from "node:timers/promises";
import { create } from "@bufbuild/protobuf";
import type { ForkSessionRequest } from "../../base/contract.js";
import {
  ErrorReason,
  ForkSessionRequestSchema,
  OriginKind,
  Role,
  type Session,
  SessionSchema,
} from "../../base/contract.js";
import { limits } from "../../base/limits.js";
import { notFound } from "../../base/not-found.js";
import { Refusal } from "../../base/refusal.js";
import { checkId, invalid } from "../../base/validate.js";
import type { Queries } from "../../engine/db/database.js";
import { findRepeat } from "../../engine/log/idempotency.js";
import {
  type ContextEntry,
  outlineContext,
  readContext,
  type SequenceRange,
} from "../../engine/log/queries/events.js";
import { getSession } from "../../engine/log/queries/sessions.js";
import { firstTurn, getTurn } from "../../engine/log/queries/turns.js";
import { requestRecord } from "../../engine/log/request-id.js";
import { hasEnded } from "../../engine/session/state/views.js";
import type { SessionCopier } from "./session-copy.js";
import type { SessionSetups } from "./session-setup.js";

const entriesPerRead = 32;

/** Makes a session that begins with a copy of another's transcript and files. */
export class Forks {
  constructor(
    private readonly queries: Queries,
    private readonly setups: SessionSetups,
    private readonly copier: SessionCopier,
  ) {}

  async fork(tenant: string, request: ForkSessionRequest): Promise<Session> {
    const { queries } = this;
    const sessionOf = async (id: string) => (await getSession(queries, tenant, id)).session;
    const recordOf = (id: string) => requestRecord(ForkSessionRequestSchema, request, id);
    // Check for a retry first: by then the source, its old files or the key to its secrets may be gone.
    const earlier = await findRepeat(queries, tenant, recordOf(""));
    if (earlier) return sessionOf(earlier);

    const source = await sessionOf(checkId("session", request.sessionId));
    const { entries, through } = request.beforeSequence
      ? await historyBefore(queries, source, request)
      : await historyToCopy(queries, tenant, source, request.throughTurnId);
    const turnId = request.throughTurnId || entries.at(-1)?.turnId;
    const fork = derivedSession(source, source.agentId, OriginKind.FORK, turnId);
    const tree = { tenant, sessionId: source.id, through };
    // At sequence 0 there are no files. The copier reads them a page at a time.
    const { submission } = await this.setups.fromSession({ ...tree, through: 0 }, fork);
    return sessionOf(
      await this.copier.copy(tree, entries, {
        ...submission,
        tenant,
        request: recordOf(submission.sessionId),
      }),
    );
  }
}

/** Returns the record of a session that is made out of another. */
export function derivedSession(source: Session, agentId: string, kind: OriginKind, turnId?: string): Session {
  const { entryAgentId, title, labels, userId, projectId, tools, stateJson, config } = source;
  const origin = {
    kind,
    sessionId: source.id,
    turnId,
    copiesChild: kind === OriginKind.FORK && holdsDelegation(source),
  };
  return create(SessionSchema, {
    agentId,
    entryAgentId,
    title,
    labels,
    userId,
    projectId,
    tools,
    stateJson,
    config,
    origin,
    isReplay: source.isReplay,
    formerAgentIds: kind === OriginKind.FORK ? source.formerAgentIds : [],
  });
}

/** True if a session's transcript is that of a `delegate` call. */
export function holdsDelegation({ origin }: Session): boolean {
  return origin?.kind === OriginKind.DELEGATION || origin?.copiesChild === true;
}

/** Returns the transcript entries that a fork copies, and the sequence at which to copy the files. */
async function historyToCopy(
  queries: Queries,
  tenant: string,
  source: Session,
  throughTurnId: string,
): Promise<{ entries: ContextEntry[]; through: number }> {
  const last = throughTurnId ? await getTurn(queries, tenant, checkId("turn", throughTurnId)) : undefined;
  if (last && last.sessionId !== source.id) throw notFound("turn", last.id);
  if (last && !hasEnded(last)) {
    throw new Refusal(
      ErrorReason.WRONG_TURN_STATE,
      "The turn has not ended. Wait for it, or fork from an earlier one.",
    );
  }
  const range = { sessionId: source.id, after: 0, through: Number((last ?? source).lastSequence) };
  const entries = await outline(queries, range);
  // The cut may fall inside a turn, whose calls could then lack their results.
  const latestId = entries.findLast(({ isMessage }) => isMessage)?.turnId;
  const latest = latestId ? await getTurn(queries, tenant, latestId) : undefined;
  const isWhole = !latest || (hasEnded(latest) && latest.lastSequence <= range.through);
  if (isWhole) return { entries, through: range.through };
  const begun = entries.find(({ turnId, isMessage }) => turnId === latestId && isMessage);
  return { entries: entries.filter(({ turnId }) => turnId !== latestId), through: begun?.sequence ?? 0 };
}

/** Like `historyToCopy`, for a cut before a user's message. Every earlier turn had ended when that was stored. */
async function historyBefore(
  queries: Queries,
  source: Session,
  { beforeSequence, throughTurnId }: ForkSessionRequest,
): Promise<{ entries: ContextEntry[]; through: number }> {
  if (throughTurnId) throw invalid("before_sequence", "cannot be given with through_turn_id");
  const sessionId = source.id;
  const through = Number(beforeSequence) - 1;
  const isInLog = beforeSequence > 0n && beforeSequence <= source.lastSequence;
  const [cut] = isInLog
    ? await readContext(queries, { sessionId, after: through, through: through + 1 })
    : [];
  const message = cut?.payload.case === "messageCompleted" ? cut.payload.value.message : undefined;
  if (message?.role !== Role.USER || message.steers)
    throw invalid("before_sequence", "must be the sequence of a user's message that is not a steer");
  const entries = await outline(queries, { sessionId, after: 0, through });
  // A fork's files are stored after all of its copied messages.
  const first = await firstTurn(queries, sessionId);
  const startedAt = first ? Number(first.firstSequence) - 1 : Number(source.lastSequence);
  return { entries, through: Math.max(through, startedAt) };
}

async function outline(queries: Queries, range: SequenceRange): Promise<ContextEntry[]> {
  const entries: ContextEntry[] = [];
  for (let total = 0; total <= limits.forkBytes; await setImmediate()) {
    const some = await outlineContext(
      queries,
      { ...range, after: entries.at(-1)?.sequence ?? 0 },
      entriesPerRead,
    );
    entries.push(...some);
    for (const { bytes } of some) total += bytes;
    if (some.length < entriesPerRead && total <= limits.forkBytes) return entries;
  }
  const message = `The transcript is past the ${limits.forkBytes} bytes that a fork copies. Fork from an earlier turn.`;
  throw new Refusal(ErrorReason.LIMIT_EXCEEDED, message, {
    field: "through_turn_id",
    limit: String(limits.forkBytes),
  });
}
