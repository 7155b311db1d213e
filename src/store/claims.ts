import { sql } from "kysely";
import type { ActiveTurn, Head } from "../session/head.js";
import { attemptAfterClaim, type Claim } from "../session/leases.js";
import { needsSlot } from "../session/waits.js";
import type { Batch } from "./batch.js";
import type { Queries } from "./database.js";
import { type HeadRow, headColumns, headFormat, runnableRow } from "./heads.js";
import type { OpenSession } from "./open-session.js";

/** A node's offer to take work in the batch at hand. */
export interface Offer {
  readonly claim: Claim;
  readonly freeSlots: number;
  /** Whether the database may hold work to claim. If not, it is not searched. */
  readonly backlog: boolean;
  /** Whether to see to deadlines, which takes no slot. */
  readonly timers: boolean;
  /** Whether to take leases that have run out, besides those that were given up. */
  readonly takeOver: boolean;
  /** The sessions that the node is running, which it never claims. */
  readonly running: ReadonlyMap<string, { readonly head: Head }>;
}

const timersPerBatch = 500;

type Candidate = OpenSession & { head: { turn: ActiveTurn } };

/**
 * Fills the free slots: first with turns whose lease has expired, then by priority, then by age. The batch's
 * own sessions compete on the same terms, which is how a turn starts in the commit that accepts it.
 * Returns whether work may be left over.
 */
export async function claimSessions(batch: Batch, offer: Offer): Promise<boolean> {
  const { freeSlots, running, claim, backlog } = offer;
  if (offer.timers) await batch.open(await lockTimed(batch));
  const search = backlog && freeSlots > 0;
  const expired = search ? await lockRunnable(batch, offer) : new Set<string>();
  const isCandidate = (session: OpenSession): session is Candidate => {
    const { turn, sessionId } = session.head;
    return turn !== undefined && (turn.lease ? expired.has(sessionId) : needsSlot(turn));
  };
  const candidates = [...batch.sessions.values()]
    .filter(isCandidate)
    .sort((a, b) => byUrgency(a.head.turn, b.head.turn));

  // Last attempts run one at a time, so that a turn that kills its node takes no other down with it.
  let onLastAttempt =
    expired.size > 0 && [...running.values()].some(({ head }) => head.turn?.losses === claim.maxAttempts - 1);
  let free = freeSlots;
  let passedOver = false;
  for (const session of candidates) {
    // A claim that fails its turn ends that turn's children too.
    if (!isCandidate(session)) continue;
    const { turn, sessionId } = session.head;
    const isLast = turn.losses > 0 && attemptAfterClaim(turn) === claim.maxAttempts;
    if (free === 0 || running.has(sessionId) || (isLast && onLastAttempt)) {
      passedOver = true;
      continue;
    }
    const { epoch } = session.head;
    await batch.attempt(session, claim);
    session.claimed = session.head.epoch > epoch && session.head.turn?.lease !== undefined;
    if (session.claimed) free--;
    else passedOver = true;
    onLastAttempt ||= isLast;
  }
  return passedOver || (backlog && free === 0);
}

function byUrgency(a: ActiveTurn, b: ActiveTurn): number {
  return Number(!a.lease) - Number(!b.lease) || b.priority - a.priority || (a.id < b.id ? -1 : 1);
}

function lockable(queries: Queries, count: number) {
  return queries
    .selectFrom("runnable")
    .innerJoin("sessions", "sessions.id", "runnable.id")
    .select(headColumns)
    .where("format", "<=", headFormat)
    .limit(count)
    .forUpdate()
    .skipLocked();
}

function lockTimed({ transaction: { queries, nowMs } }: Batch): Promise<HeadRow[]> {
  return lockable(queries, timersPerBatch).where("timer_time", "<=", nowMs).orderBy("timer_time").execute();
}

/** Adds the best stored candidates to the batch, and gives the ids of those whose lease has expired. */
async function lockRunnable(batch: Batch, { freeSlots, running, takeOver }: Offer): Promise<Set<string>> {
  const { queries, nowMs } = batch.transaction;
  const best = (except: string[]) =>
    lockable(queries, freeSlots).$if(except.length > 0, (query) =>
      query.where("runnable.id", "not in", except),
    );
  const overdue = [...running].flatMap(([id, { head }]) =>
    (head.turn?.lease?.expireMs ?? 0) <= nowMs ? id : [],
  );
  const expired = await best(overdue)
    .where("owner", "is not", sql.lit(null))
    .where("wake_time", "<=", takeOver ? nowMs : 0)
    .orderBy("wake_time")
    .execute();
  const ready = await best([...batch.sessions.keys()])
    .where("ready", "=", sql.lit(1))
    .orderBy("priority", "desc")
    .orderBy("turn_id")
    .execute();
  await batch.open([...expired, ...ready]);

  // A row that can never be claimed would stand first in line for ever.
  const stuck = [...expired, ...ready].filter(({ id }) => {
    const head = batch.sessions.get(id)?.stored;
    return batch.unreadable.has(id) || (head && !runnableRow(head));
  });
  await batch.write([{ action: "delete", table: "runnable", rows: stuck.map(({ id }) => ({ id })) }]);
  return new Set(expired.map(({ id }) => id));
}

/** Lets any node claim at once what `owner` holds; with no owner, what anyone holds. */
export async function expireLeases(queries: Queries, owner: string | undefined): Promise<void> {
  const query = queries.updateTable("runnable").set({ wake_time: 0 }).where("owner", "is not", sql.lit(null));
  await (owner === undefined ? query : query.where("owner", "=", owner)).execute();
}
