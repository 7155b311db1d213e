import {
  BusyPolicy,
  ErrorReason,
  type Session,
  type Turn,
  TurnCauseKind,
  type TurnSettings,
  TurnState,
} from "../../base/contract.js";
import { notFound } from "../../base/not-found.js";
import { isRefusal, Refusal } from "../../base/refusal.js";
import type { Transaction, Write } from "../db/database.js";
import { holdsLease } from "../session/commands/leases.js";
import type { FollowUp } from "../session/commands/transition.js";
import type { Command, Decision } from "../session/decide.js";
import { isRecorded, promote, timeOf } from "../session/state/apply.js";
import { type Head, isBackground } from "../session/state/head.js";
import { isDue } from "../session/state/waits.js";
import { Changes } from "./changes.js";
import { deleteSessions, newestChildIds } from "./deletion.js";
import type { LogHook } from "./hooks.js";
import { IdempotencyKeys } from "./idempotency.js";
import { newSession, type OpenSession, parentOf, sessionWrites } from "./open-session.js";
import {
  type HeadRow,
  hasOlderFormat,
  headFormat,
  headFromRow,
  lockHeads,
  readHead,
} from "./queries/heads.js";
import { recordToolsetUses, storeStepRevisions, toolsetsIn } from "./queries/revisions.js";
import { firstTurn, getTurn, isLastKept, nextQueuedTurn } from "./queries/turns.js";
import { checkStaged } from "./staged-forks.js";
import {
  type FromCaller,
  type FromRunner,
  isFromRunner,
  type Receipt,
  type Submission,
} from "./submission.js";

/** The sessions of one transaction: locked together, changed in memory, and written together. */
export class Batch {
  readonly sessions = new Map<string, OpenSession>();
  /** Why each locked session that is not in `sessions` could not be read. */
  readonly unreadable = new Map<string, { refusal: Refusal; epoch: number }>();
  /** The claims and deadlines that the batch ran itself, by session. If the batch fails, one may be the cause. */
  readonly attempted = new Map<string, Command>();
  readonly #changes: Changes;
  readonly #idempotency = new IdempotencyKeys();
  /** How many more stored children this batch may delete with their parents. The purge deletes the rest. */
  #childrenToDelete = 64;
  /** The time for the next session to be opened or created. Each session keeps the one that it got. */
  #nowMs: number;

  /** `known` caches heads that the database is certain to hold, and that no other node can change. */
  constructor(
    readonly transaction: Transaction,
    private readonly hooks: readonly LogHook[],
    private readonly known?: ReadonlyMap<string, Head>,
  ) {
    this.#changes = new Changes(transaction, hooks);
    this.#nowMs = transaction.nowMs;
  }

  /**
   * Locks the sessions in order of id, so that two nodes' batches do not deadlock. A child's runner also locks its
   * tree's root, so no other batch holds the rest of that tree. If a deadlock happens anyway, the database aborts one
   * transaction, which is retried.
   */
  async lock(submissions: readonly Submission[]): Promise<void> {
    const callers = submissions.filter((each): each is FromCaller => !isFromRunner(each));
    await this.#lock([
      ...callers.flatMap(({ sessionId, create }) => (create ? [] : sessionId)),
      ...submissions
        .filter(isFromRunner)
        .flatMap(({ sessionId, rootId }) => [sessionId, rootId ?? sessionId]),
    ]);
    await this.#idempotency.load(this.transaction.queries, callers);
  }

  /** Adds rows that this transaction has locked to the batch, and handles their expired deadlines. */
  async open(rows: readonly HeadRow[]): Promise<void> {
    // A transaction that began after this one may have had a row first, and a session's time must not run backwards.
    if (rows.some((row) => row.update_time > this.#nowMs)) this.#nowMs = await this.transaction.readClock();
    const opened: OpenSession[] = [];
    for (const row of rows) {
      const session = this.sessions.has(row.id) ? undefined : await this.#read(row);
      if (session) opened.push(session);
    }
    await this.#passTime(opened);
  }

  async #passTime(opened: readonly OpenSession[]): Promise<void> {
    for (const session of opened) {
      if (isDue(session.head, this.#timeOf(session))) await this.attempt(session, { type: "passTime" });
    }
  }

  /** Applies a submission. A command that is refused has changed nothing. */
  async submit(submission: Submission): Promise<Receipt> {
    if (isFromRunner(submission)) return this.#submitUnderLease(submission);
    const repeatOf = this.#idempotency.check(submission);
    if (repeatOf) return { repeatOf };

    const { tenant, sessionId, create, command, maxRunMs, secrets = [], ifSequence } = submission;
    const session = create ? this.#create(tenant, sessionId, create, maxRunMs) : this.#find(submission);
    if (submission.staged) await checkStaged(this.transaction, sessionId);
    session.head = submission.staged ?? session.head;
    if (ifSequence !== undefined && ifSequence !== session.head.sequence) {
      throw new Refusal(ErrorReason.SESSION_BUSY, "The session has changed in the meantime.");
    }
    const decision = await this.#execute(session, command);
    if (create) this.#add(session, create);
    if (submission.staged)
      await this.write([{ action: "delete", table: "purges", rows: [{ id: sessionId }] }]);
    for (const secret of secrets) this.#changes.secrets.set(secret.id, secret);
    if (command.type === "deleteSession") await this.#delete(session);
    const steered = decision.events.find(({ payload }) => payload.case === "turnSteered");
    const request = this.#idempotency.take(submission, this.transaction.nowMs, steered?.turnId);
    if (request) this.#changes.requests.push(request);
    return decision;
  }

  /** Runs a command that nobody waits for. If it reaches a session of a newer version, it is left to a newer node. */
  async attempt(session: OpenSession, command: Command): Promise<void> {
    this.attempted.set(session.head.sessionId, command);
    await this.#execute(session, command).catch((error: unknown) => {
      if (!isRefusal(error, ErrorReason.NEWER_VERSION)) throw error;
    });
  }

  async #execute(session: OpenSession, command: Command, isFollowUp = false): Promise<Decision> {
    const { head } = session;
    const queued = head.queued > 0 ? await this.#queuedTurnOf(head, command) : undefined;
    const isReport = queued?.cause?.kind === TurnCauseKind.BACKGROUND;
    const settings = needsSettings(head, command) ? await this.#settingsOf(head) : undefined;
    const replacedId = command.type === "submitTurn" ? command.replaceTurnId : "";
    const isLastKept =
      replacedId && replacedId !== head.lastTurnId ? await this.#isLastKept(head, replacedId) : false;
    const decision = await this.#changes.decide(head, command, {
      nowMs: this.#timeOf(session),
      isQueued: queued !== undefined,
      isReport,
      isLastKept,
      settings,
    });
    if (decision.followUps.length > 0 && !isFollowUp) await this.#checkTreeVersions(head, decision);
    session.events = session.events.concat(this.#changes.record(head, decision));
    session.head = decision.head;
    if ("record" in command && command.record?.revisions.length)
      await storeStepRevisions(this.transaction.queries, head.sessionId, command.record.revisions);
    if (command.type === "copyHistory")
      await recordToolsetUses(this.transaction.queries, head.sessionId, toolsetsIn(command.history));
    if (!session.head.turn && session.head.queued > 0) session.head = await this.#promote(session.head);
    for (const followUp of decision.followUps) await this.#follow(head.tenant, followUp);
    const { turn, restoredMs } = session.head;
    // The turn that has just become active may be from the restored backup too.
    if (restoredMs && turn && turn.id !== head.turn?.id)
      await this.#execute(session, { type: "holdSession", restoredMs }, true);
    return decision;
  }

  async save(): Promise<void> {
    await this.write([
      ...sessionWrites(this.sessions.values(), this.#changes.profiles, this.transaction.nowMs),
      ...this.#changes.writes(),
    ]);
    for (const hook of this.hooks) await hook.afterWrite?.(this.transaction, [...this.sessions.values()]);
    const deleted = [...this.sessions.values()].flatMap((session) =>
      session.deleted ? session.head.sessionId : [],
    );
    if (deleted.length > 0) await deleteSessions(this.transaction, this.hooks, deleted);
  }

  async write(writes: Write[]): Promise<void> {
    const needed = writes.filter(({ rows }) => rows.length > 0);
    if (needed.length > 0) await this.transaction.write(needed);
  }

  async #lock(ids: readonly string[]): Promise<void> {
    const cached: OpenSession[] = [];
    const missing: string[] = [];
    for (const id of new Set(ids)) {
      if (this.sessions.has(id)) continue;
      const head = this.known?.get(id);
      if (head) cached.push(this.#open(head, head));
      else missing.push(id);
    }
    if (missing.length > 0) await this.open(await lockHeads(this.transaction.queries, missing));
    await this.#passTime(cached);
  }

  #open(head: Head, stored: Head | undefined, isOlder = false): OpenSession {
    const session = { head, stored, isOlder, nowMs: this.#nowMs, events: [], claimed: false };
    this.sessions.set(head.sessionId, session);
    return session;
  }

  #create(...session: Parameters<typeof newSession>): OpenSession {
    return { ...newSession(...session), nowMs: this.#nowMs };
  }

  #timeOf({ nowMs = this.transaction.nowMs }: OpenSession): number {
    return nowMs;
  }

  async #read(row: HeadRow): Promise<OpenSession | undefined> {
    try {
      const head = await headFromRow(this.transaction.queries, row);
      const isOlder = hasOlderFormat(row);
      // The first release did not mark a replay's session.
      const isReplay = isOlder && isRecorded((await firstTurn(this.transaction.queries, row.id))?.settings);
      // A head that had to be rebuilt has a new epoch, and nothing stored can be taken to match it.
      return this.#open(
        isReplay ? { ...head, isReplay } : head,
        head.epoch === row.epoch ? head : undefined,
        isOlder,
      );
    } catch (error) {
      if (isRefusal(error, ErrorReason.STORE_UNAVAILABLE)) throw error;
      const message = `Session ${row.id} is damaged beyond what its log can restore. Start a new one.`;
      const refusal =
        error instanceof Refusal ? error : new Refusal(ErrorReason.INTERNAL, message, {}, { cause: error });
      this.unreadable.set(row.id, { refusal, epoch: row.epoch });
      return undefined;
    }
  }

  async #submitUnderLease(submission: FromRunner): Promise<Receipt> {
    const { sessionId: id, epoch, command } = submission;
    if (this.unreadable.get(id)?.epoch === epoch) {
      // This node cannot read the session, so it gives up the lease without changing the session.
      await this.write([{ action: "update", table: "runnable", rows: [{ id, wake_time: 0 }] }]);
    }
    const session = this.#find(submission);
    return holdsLease(session.head, epoch) ? this.#execute(session, command) : { events: [] };
  }

  async #follow(tenant: string, { sessionId, create, command }: FollowUp<Command>): Promise<void> {
    if (create) this.#add(this.#create(tenant, sessionId, create), create);
    await this.#lock([sessionId]);
    const session = this.sessions.get(sessionId);
    const isNewer = isRefusal(this.unreadable.get(sessionId)?.refusal, ErrorReason.NEWER_VERSION);
    if (isNewer && (command.type === "reportChild" || command.type === "reportBackground"))
      throw new Error(`Session ${sessionId} has just been upgraded`);
    if (session && !session.deleted) await this.#execute(session, command, true);
  }

  /** Refuses if a related session needs a newer node: a parent that is not told of its child's end waits for ever. */
  async #checkTreeVersions({ tenant, sessionId: id, turn }: Head, { followUps }: Decision): Promise<void> {
    for (const { sessionId } of [...(turn?.ancestors ?? []), ...followUps.filter(({ create }) => !create)]) {
      if (this.sessions.has(sessionId)) continue;
      const error = await readHead(this.transaction.queries, tenant, sessionId).catch(
        (thrown: unknown) => thrown,
      );
      if (!isRefusal(error, ErrorReason.NEWER_VERSION)) continue;
      await this.write([{ action: "update", table: "runnable", rows: [{ id, format: headFormat + 1 }] }]);
      throw error;
    }
  }

  #add(session: OpenSession, { labels }: Session): void {
    const { tenant, sessionId } = session.head;
    this.sessions.set(sessionId, session);
    this.#changes.label(tenant, sessionId, labels);
  }

  async #delete(session: OpenSession): Promise<void> {
    const { sessionId, background = [] } = session.head;
    session.head = { ...session.head, turn: undefined, queued: 0, booked: undefined };
    session.deleted = true;
    const unsaved = [...this.sessions].flatMap(([id, { created }]) =>
      parentOf(created) === sessionId ? id : [],
    );
    const stored = await newestChildIds(this.transaction.queries, sessionId, this.#childrenToDelete);
    this.#childrenToDelete -= stored.length;
    const children = [...new Set([...background.map(({ child }) => child.sessionId), ...stored, ...unsaved])];
    await this.#lock(children);
    for (const child of children.flatMap((id) => this.sessions.get(id) ?? [])) await this.#delete(child);
  }

  #find({ tenant, sessionId }: Submission): OpenSession {
    const session = this.sessions.get(sessionId);
    if (session?.head.tenant === tenant && !session.deleted) return session;
    throw this.unreadable.get(sessionId)?.refusal ?? notFound("session", sessionId);
  }

  /** Returns the turn that the command cancels, pauses or replaces, if it is queued behind the active one. */
  async #queuedTurnOf(head: Head, command: Command): Promise<Turn | undefined> {
    const named = command.type === "cancelTurn" || command.type === "pauseTurn";
    const turnId = named ? command.turnId : command.type === "submitTurn" && command.replaceTurnId;
    if (!turnId || head.turn?.id === turnId) return undefined;
    await this.write(this.#changes.takeTurns());
    const turn = await getTurn(this.transaction.queries, head.tenant, turnId);
    return turn.state === TurnState.QUEUED ? turn : undefined;
  }

  async #isLastKept({ sessionId }: Head, turnId: string): Promise<boolean> {
    await this.write(this.#changes.takeTurns());
    return isLastKept(this.transaction.queries, sessionId, turnId);
  }

  async #settingsOf({ tenant, turn }: Head): Promise<TurnSettings | undefined> {
    await this.write(this.#changes.takeTurns());
    return turn && (await getTurn(this.transaction.queries, tenant, turn.id)).settings;
  }

  async #promote(head: Head): Promise<Head> {
    await this.write(this.#changes.takeTurns());
    const next = await nextQueuedTurn(this.transaction.queries, head.sessionId);
    return next ? promote(head, next.id, timeOf(next), next) : { ...head, queued: 0 };
  }
}

/** A steer is compared with the active turn's settings. The turn that it or a background call's end becomes inherits them. */
function needsSettings({ turn }: Head, command: Command): boolean {
  if (!turn?.hasSettings || command.type === "appendDeltas") return false;
  return (
    isBackground(turn) ||
    Boolean(turn.steering?.length) ||
    (command.type === "submitTurn" && command.ifBusy === BusyPolicy.STEER)
  );
}
