import { ErrorReason, FailureReason } from "../../base/contract.js";
import { isRefusal } from "../../base/refusal.js";
import { within } from "../../base/waiting.js";
import type { Queries } from "../../engine/db/database.js";
import type { Lease } from "../../engine/scheduler/lease.js";
import { isCancelling } from "../../engine/session/state/head.js";
import type { Assigner } from "./assignment/assigner.js";
import type { Assignment } from "./assignment/assignment.js";
import type { TurnHook } from "./assignment/turn-hooks.js";
import type { Calls } from "./calls/calls.js";
import { takeDirectStep } from "./calls/direct-call.js";
import type { Transcript } from "./context/transcript.js";
import type { Steps } from "./steps/step.js";

const readRetryMs = 250;

/**
 * The one execution path. A new turn, one that has been answered and one whose node died are all the same:
 * look at the head, do the next thing that it lacks, and go on until a commit ends the lease.
 */
export class Runner {
  #assignment: Assignment | undefined;

  constructor(
    private readonly lease: Lease,
    private readonly assigner: Assigner,
    private readonly transcript: Transcript,
    private readonly calls: Calls,
    private readonly steps: Steps,
    private readonly hooks: readonly TurnHook[],
    private readonly queries: Queries,
    /** How long a turn whose agent this node lacks is left for another. */
    private readonly agentGraceMs: number,
    private readonly onFault: (error: unknown) => void,
  ) {}

  async run(): Promise<void> {
    try {
      while (this.lease.held) await this.#next().catch((error: unknown) => this.#recover(error));
    } finally {
      this.transcript.close();
      this.steps.close();
      // Not awaited, so that the slot is freed however long an MCP server takes to close.
      void this.#assignment?.close();
    }
  }

  async #next(): Promise<unknown> {
    const { lease } = this;
    const assignment = this.#assignment;
    const { turn } = lease;
    const { agentId, calls, paused, steering, lostCall } = turn;
    const mustLeave = lease.signal.aborted || lease.draining || (paused && calls.length === 0);
    // A turn that is being stopped will get no other chance to count a lost call.
    if (mustLeave && !(lostCall && isCancelling(lease.turn))) return this.#leave();
    if (assignment?.agentId !== agentId) return this.#assign();
    // A draft that is open between steps is of a call whose end was never stored, as when a read failed after it.
    const lost = lostCall ?? turn.draft;
    if (lost) return this.steps.countLostCall(assignment, lost.afterSequence);
    // A call in flight may be using the session's own servers, which a new assignment closes.
    if (this.calls.isIdle && !(await assignment.isCurrent())) return this.#assign();
    if (lease.turn !== turn) return undefined;
    if (calls.length > 0) return this.calls.advance(assignment);
    if (assignment.directCall) return takeDirectStep(lease, this.queries, assignment.directCall);
    for (const hook of this.hooks) {
      const step = hook.nextStep?.(lease, assignment);
      if (step) return step(() => this.transcript.input());
    }
    if (steering?.length) return lease.send({ type: "takeSteering" });
    return this.steps.take(assignment);
  }

  async #leave(): Promise<unknown> {
    await this.calls.settled();
    if (!isCancelling(this.lease.turn)) return this.lease.send({ type: "releaseLease" });
    const { draft } = this.lease.turn;
    const shown = draft ? await this.transcript.deltasAfter(draft.afterSequence) : [];
    return this.lease.send({ type: "finishCancel", shown });
  }

  async #assign(): Promise<unknown> {
    const { lease } = this;
    const assigned = await this.assigner.assign(lease.head, lease.turn);
    if (assigned.kind === "outdated") return lease.send({ type: "updateAgent", pin: assigned.pin });
    if (assigned.kind === "missingAgent") {
      // If this node has an agent of that name and cannot use it, no other node could either.
      const graceMs = assigned.isConfigured ? 0 : this.agentGraceMs;
      return lease.send({ type: "awaitAgent", agentId: assigned.agentId, graceMs });
    }
    for (const hook of this.hooks) if (hook.prepare) await hook.prepare(lease, assigned.assignment);
    assigned.assignment.holdServers();
    void this.#assignment?.close();
    this.#assignment = assigned.assignment;
    return undefined;
  }

  async #recover(error: unknown): Promise<unknown> {
    const { lease } = this;
    if (!lease.held || error === lease.signal.reason) return;
    if (isRefusal(error, ErrorReason.NEWER_VERSION) || isRefusal(error, ErrorReason.SESSION_NOT_FOUND))
      return lease.drop();
    if (isRefusal(error, ErrorReason.STORE_UNAVAILABLE)) return within(readRetryMs, lease.changed());
    this.onFault(error);
    const message = "The turn met a fault in the server, whose log has the cause.";
    return lease.send({
      type: "failTurn",
      failure: { reason: FailureReason.INTERNAL, message, retryable: false },
    });
  }
}
