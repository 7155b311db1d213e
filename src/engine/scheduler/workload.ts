/** Figures about the work under way. Each is read through an index by state, so finished turns cost nothing. */
import { create } from "@bufbuild/protobuf";
import { timestampFromMs } from "@bufbuild/protobuf/wkt";
import { type RawBuilder, sql } from "kysely";
import { decode } from "../../base/codec/decode.js";
import {
  ApprovalState,
  type AwaitingTurn,
  AwaitingTurnSchema,
  ModelWaitReason,
  type StuckTurn,
  StuckTurnSchema,
  TurnSchema,
  TurnState,
  type Workload,
  WorkloadSchema,
} from "../../base/contract.js";
import type { Queries } from "../db/database.js";
import { modelHoldRange } from "../session/state/holds.js";

/** How many of the oldest ready turns are looked at, to find the longest wait. */
const waitsSampled = 1000;
const stuckTurnsShown = 10;
const awaitingTurnsShown = 10;

/** Counts a tenant's open turns and approvals, or every tenant's if `tenant` is empty. */
export async function readWorkload(queries: Queries, tenant: string): Promise<Workload> {
  const own = tenant ? sql`and tenant = ${tenant}` : sql``;
  const inState = (table: "turns" | "approvals", state: number) =>
    sql<number>`(select count(*) from ${sql.table(table)} where state = ${sql.lit(state)} ${own})`;
  // A subquery and not a join, which a planner may choose to drive from the turns.
  const leased = (state: TurnState) =>
    sql<number>`(select count(*) from runnable where owner is not null
      and (select state from turns where turns.id = runnable.turn_id ${own}) = ${sql.lit(state)})`;
  const held = (reason: ModelWaitReason) => sql<number>`(select count(*) ${heldForModel(reason, tenant)})`;
  const row = await queries
    .selectNoFrom([
      inState("turns", TurnState.QUEUED).as("queued"),
      leased(TurnState.RUNNING).as("running"),
      inState("turns", TurnState.WAITING).as("waiting"),
      leased(TurnState.CANCELLING).as("cancelling"),
      inState("approvals", ApprovalState.PENDING).as("pending"),
      held(ModelWaitReason.OUTAGE).as("outage"),
      held(ModelWaitReason.CONCURRENCY).as("concurrency"),
    ])
    .executeTakeFirstOrThrow();
  return create(WorkloadSchema, {
    queuedTurns: BigInt(row.queued),
    runningTurns: BigInt(row.running),
    waitingTurns: BigInt(row.waiting),
    cancellingTurns: BigInt(row.cancelling),
    pendingApprovals: BigInt(row.pending),
    outageTurns: BigInt(row.outage),
    concurrencyTurns: BigInt(row.concurrency),
  });
}

interface AwaitingRow {
  id: string;
  turn_id: string;
  tenant: string;
  title: string;
  status: Uint8Array;
}

/** Lists the first few of a tenant's turns that wait for a model, or of every tenant's if `tenant` is empty. */
export async function readAwaitingTurns(queries: Queries, tenant: string): Promise<AwaitingTurn[]> {
  const found: AwaitingRow[] = [];
  for (const reason of [ModelWaitReason.OUTAGE, ModelWaitReason.CONCURRENCY]) {
    const { rows } = await sql<AwaitingRow>`select held.id, held.turn_id, turns.tenant, turns.status,
        (select title from sessions where sessions.id = held.id) as title
      from (
        select id, turn_id ${heldForModel(reason, tenant)} order by turn_id limit ${awaitingTurnsShown - found.length}
      ) as held join turns on turns.id = held.turn_id order by held.turn_id`.execute(queries);
    found.push(...rows);
  }
  return found.map((row) =>
    create(AwaitingTurnSchema, {
      tenant: row.tenant,
      sessionId: row.id,
      sessionTitle: row.title,
      turnId: row.turn_id,
      modelWait: decode(TurnSchema, row.status).modelWait,
    }),
  );
}

function heldForModel(reason: ModelWaitReason, tenant: string): RawBuilder<unknown> {
  const [from, before] = modelHoldRange(reason);
  const own = tenant
    ? sql`and (select tenant from sessions where sessions.id = runnable.id) = ${tenant}`
    : sql``;
  return sql`from runnable where hold is not null and hold >= ${from} and hold < ${before} ${own}`;
}

export interface Backlog {
  /** Turns that lack only a slot. */
  readonly ready: number;
  readonly longestWaitMs: number;
  /** How many turns are under each hold. */
  readonly held: ReadonlyMap<string, number>;
}

/** A wait runs from the session's last event, so that time spent on an approval or an earlier turn is not in it. */
export async function readBacklog(queries: Queries, nowMs: number): Promise<Backlog> {
  const { ready, since } = await queries
    .selectNoFrom([
      sql<number>`(select count(*) from runnable where ready = 1 and hold is null)`.as("ready"),
      sql<number | null>`(select min(${lastEventTime(sql`oldest.id`)}) from (
        select id from runnable where ready = 1 and hold is null order by turn_id limit ${waitsSampled}
      ) as oldest)`.as("since"),
    ])
    .executeTakeFirstOrThrow();
  const { rows } = await sql<{ hold: string; turns: number }>`select hold, count(*) as turns from runnable
    where hold is not null group by hold`.execute(queries);
  const held = new Map(rows.map(({ hold, turns }) => [hold, turns]));
  return { ready, held, longestWaitMs: Math.max(0, nowMs - (since ?? nowMs)) };
}

export interface Stuck {
  readonly count: number;
  /** How many of them have an overdue lease or deadline, which means that no node is handling them. */
  readonly abandoned: number;
  readonly turns: StuckTurn[];
}

interface StuckRow {
  id: string;
  tenant: string;
  turn_id: string;
  owner: string | null;
  event_time: number;
  total: number;
  abandoned: number;
}

/** Finds turns in a slot with no event since `silentSinceMs`, and those with a lease or deadline before `dueMs`. */
export async function readStuck(queries: Queries, silentSinceMs: number, dueMs: number): Promise<Stuck> {
  const { rows } = await sql<StuckRow>`select id, turn_id, owner, event_time,
      (select tenant from sessions where sessions.id = timed.id) as tenant,
      count(*) over () as total, sum(overdue) over () as abandoned
    from (
      select id, turn_id, owner, ${lastEventTime(sql`watched.id`)} as event_time,
        case when wake_time < ${dueMs} or timer_time < ${dueMs} then 1 else 0 end as overdue
      from (
        select * from runnable where owner is not null
        union all select * from runnable where timer_time < ${dueMs} and owner is null
      ) as watched
    ) as timed
    where overdue = 1 or event_time < ${silentSinceMs} order by event_time limit ${stuckTurnsShown}`.execute(
    queries,
  );
  const turns = rows.map((row) =>
    create(StuckTurnSchema, {
      tenant: row.tenant,
      sessionId: row.id,
      turnId: row.turn_id,
      node: row.owner ?? "",
      lastEventTime: timestampFromMs(row.event_time),
    }),
  );
  return { count: rows[0]?.total ?? 0, abandoned: rows[0]?.abandoned ?? 0, turns };
}

function lastEventTime(sessionId: RawBuilder<unknown>): RawBuilder<number> {
  return sql`(select update_time from sessions where sessions.id = ${sessionId})`;
}
