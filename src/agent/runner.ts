import type { Logger } from "pino";
import { ErrorReason, FailureReason } from "../contract.js";
import { limits } from "../limits.js";
import { ModelError } from "../models/model.js";
import type { Lease } from "../scheduler/lease.js";
import { isCancelling } from "../session/head.js";
import { isRefusal } from "../session/refusal.js";
import type { Queries } from "../store/database.js";
import { clip } from "../text.js";
import { within } from "../waiting.js";
import { Calls } from "./calls.js";
import type { Catalog } from "./catalog.js";
import { takeStep } from "./step.js";
import { Transcript } from "./transcript.js";

const readRetryMs = 250;

/**
 * The one execution path. A new turn, one that has been answered and one whose node died are all the same:
 * look at the head, do the next thing that it lacks, and go on until a commit ends the lease.
 */
export class Runner {
  readonly #calls: Calls;
  readonly #transcript: Transcript;

  constructor(
    private readonly lease: Lease,
    private readonly catalog: Catalog,
    queries: Queries,
    private readonly log: Logger,
  ) {
    this.#calls = new Calls(lease);
    this.#transcript = new Transcript(lease, queries);
  }

  async run(): Promise<void> {
    while (this.lease.held) await this.#next().catch((error: unknown) => this.#recover(error));
  }

  async #next(): Promise<unknown> {
    const { lease } = this;
    if (lease.signal.aborted || lease.draining) {
      await this.#calls.settled();
      if (!isCancelling(lease.turn)) return lease.send({ type: "releaseLease" });
      return lease.send({ type: "finishCancel", shown: await this.#transcript.shownDraft() });
    }
    const agent = await this.catalog.agent(lease.turn);
    const { agentId, calls, steps } = lease.turn;
    if (lease.signal.aborted || lease.draining) return;
    if (!agent)
      return this.#fail(FailureReason.AGENT_GONE, `The agent "${agentId}" is no longer configured.`);
    if (calls.length > 0) return this.#calls.advance(agent);
    if (steps < agent.definition.maxSteps) return takeStep(lease, agent, this.#transcript, this.#calls);
    return this.#fail(
      FailureReason.STEP_LIMIT,
      `The model had no answer after ${steps} steps, the agent's maxSteps.`,
    );
  }

  async #recover(error: unknown): Promise<unknown> {
    const { lease } = this;
    if (!lease.held || error === lease.signal.reason) return;
    if (isRefusal(error, ErrorReason.NEWER_VERSION)) return lease.drop();
    if (isRefusal(error, ErrorReason.STORE_UNAVAILABLE)) return within(readRetryMs, lease.changed());
    const where = { sessionId: lease.head.sessionId, turnId: lease.turn.id };
    if (error instanceof ModelError) {
      this.log.warn(where, `A model call failed: ${error.message}`);
      return this.#fail(FailureReason.MODEL_ERROR, error.message, error.retryable);
    }
    this.log.error({ ...where, err: error }, "A turn failed unexpectedly");
    return this.#fail(FailureReason.INTERNAL, "The turn met a fault in the server, whose log has the cause.");
  }

  #fail(reason: FailureReason, message: string, retryable = false): Promise<unknown> {
    const failure = { reason, message: clip(message, limits.noteBytes), retryable };
    return this.lease.send({ type: "failTurn", failure });
  }
}
