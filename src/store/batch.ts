import { v7 as newId } from "uuid";
import { ErrorReason, TurnState } from "../contract.js";
import { promote, timeOf } from "../session/apply.js";
import { type Command, type Decision, decide } from "../session/decide.js";
import { emptyHead, type Head } from "../session/head.js";
import { holdsLease } from "../session/leases.js";
import { isRefusal, Refusal } from "../session/refusal.js";
import { Changes } from "./changes.js";
import type { Transaction, Write } from "./database.js";
import { type HeadRow, headColumns, headFromRow } from "./heads.js";
import { notFound } from "./not-found.js";
import { type OpenSession, sessionWrites } from "./open-session.js";
import { type FromCaller, isFromRunner, type Receipt, type Submission } from "./submission.js";
import { getTurn, oldestQueuedTurn } from "./turns.js";
import { Uniqueness } from "./uniqueness.js";

/** The sessions of one transaction: locked together, changed in memory, and written together. */
export class Batch {
  readonly sessions = new Map<string, OpenSession>();
  /** Why each locked session that is not in `sessions` could not be read. */
  readonly unreadable = new Map<string, { refusal: Refusal; epoch: number }>();
  readonly #changes = new Changes();
  readonly #uniqueness = new Uniqueness();

  constructor(readonly transaction: Transaction) {}

  /** Locks in the order of the ids, so that two nodes' batches cannot deadlock. */
  async lock(submissions: readonly Submission[]): Promise<void> {
    const { queries } = this.transaction;
    const ids = new Set(
      submissions.flatMap((each) => (!isFromRunner(each) && each.create ? [] : each.sessionId)),
    );
    if (ids.size > 0) {
      const query = queries
        .selectFrom("sessions")
        .select(headColumns)
        .where("id", "in", [...ids]);
      await this.open(await query.orderBy("id").forUpdate().execute());
    }
    await this.#uniqueness.load(
      queries,
      submissions.filter((each): each is FromCaller => !isFromRunner(each)),
    );
  }

  /** Takes in rows that this transaction has locked. */
  async open(rows: readonly HeadRow[]): Promise<void> {
    for (const row of rows) {
      if (this.sessions.has(row.id)) continue;
      try {
        const head = await headFromRow(this.transaction.queries, row);
        // A head that had to be rebuilt has a new epoch, and nothing stored can be taken to match it.
        const stored = head.epoch === row.epoch ? head : undefined;
        this.sessions.set(row.id, { head, stored, events: [], claimed: false });
      } catch (error) {
        if (isRefusal(error, ErrorReason.STORE_UNAVAILABLE)) throw error;
        const message = `Session ${row.id} is damaged beyond what its log can restore. Start a new one.`;
        const refusal =
          error instanceof Refusal ? error : new Refusal(ErrorReason.INTERNAL, message, {}, { cause: error });
        this.unreadable.set(row.id, { refusal, epoch: row.epoch });
      }
    }
  }

  /** A command that is refused has changed nothing. */
  async submit(submission: Submission): Promise<Receipt> {
    if (isFromRunner(submission)) {
      if (this.unreadable.get(submission.sessionId)?.epoch === submission.epoch) {
        // This node cannot go on with the session, so it hands it back without touching it.
        await this.write([
          { action: "update", table: "runnable", rows: [{ id: submission.sessionId, wake_time: 0 }] },
        ]);
      }
      const session = this.#find(submission);
      return holdsLease(session.head, submission.epoch)
        ? this.execute(session, submission.command)
        : { events: [] };
    }
    const repeatOf = this.#uniqueness.check(submission);
    if (repeatOf) return { repeatOf };

    const { tenant, sessionId, create, command } = submission;
    const session = create ? newSession(tenant, sessionId, create) : this.#find(submission);
    const decision = await this.execute(session, command);
    if (create) {
      this.sessions.set(sessionId, session);
      this.#changes.label(tenant, sessionId, create.labels);
    }
    const request = this.#uniqueness.take(submission, this.transaction.nowMs);
    if (request) this.#changes.requests.push(request);
    return decision;
  }

  async execute(session: OpenSession, command: Command): Promise<Decision> {
    const isQueued = command.type === "cancelTurn" && (await this.#isQueued(session.head, command.turnId));
    const decision = decide(session.head, command, { nowMs: this.transaction.nowMs, newId, isQueued });
    session.events.push(...this.#changes.record(decision));
    session.head = decision.head;
    if (!session.head.turn && session.head.queued > 0) session.head = await this.#promote(session.head);
    return decision;
  }

  save(): Promise<void> {
    const sessions = sessionWrites(this.sessions.values(), this.#changes.profiles, this.transaction.nowMs);
    return this.write([...sessions, ...this.#changes.writes()]);
  }

  #find({ tenant, sessionId }: Submission): OpenSession {
    const session = this.sessions.get(sessionId);
    if (session?.head.tenant === tenant) return session;
    throw this.unreadable.get(sessionId)?.refusal ?? notFound("session", sessionId);
  }

  async #isQueued(head: Head, turnId: string): Promise<boolean> {
    if (head.queued === 0 || head.turn?.id === turnId) return false;
    await this.write(this.#changes.takeTurns());
    return (await getTurn(this.transaction.queries, head.tenant, turnId)).state === TurnState.QUEUED;
  }

  async #promote(head: Head): Promise<Head> {
    await this.write(this.#changes.takeTurns());
    const next = await oldestQueuedTurn(this.transaction.queries, head.sessionId);
    return next ? promote(head, next.id, timeOf(next), next) : { ...head, queued: 0 };
  }

  async write(writes: Write[]): Promise<void> {
    const needed = writes.filter(({ rows }) => rows.length > 0);
    if (needed.length > 0) await this.transaction.write(needed);
  }
}

function newSession(
  tenant: string,
  sessionId: string,
  created: NonNullable<FromCaller["create"]>,
): OpenSession {
  const head = emptyHead(tenant, sessionId, created.agentId, created.userId);
  return { head, created, events: [], claimed: false };
}
