import { once } from "node:events";
import type { Logger } from "pino";
import type { FolderBlobs } from "../artifacts/blobs.js";
import { FailureReason, Role, ToolOutcome } from "../contract.js";
import { limits } from "../limits.js";
import { ModelError, type ModelRequest } from "../models/model.js";
import { callsOf, textOf } from "../parts.js";
import type { Lease } from "../scheduler/lease.js";
import { clip } from "../text.js";
import { unlessAborted, within } from "../waiting.js";
import type { Assignment } from "./assignment.js";
import type { Calls } from "./calls.js";
import type { ConfiguredModel } from "./catalog.js";
import { type Compaction, messagesFor, planCompaction, userMessage } from "./context-window.js";
import { Draft } from "./draft.js";
import { bytesPerToken, preambleTokens, tokensOf } from "./estimates.js";
import { judge, refuse } from "./judge.js";
import { afterFailure, callModel, currentModel, FailedCall } from "./model-call.js";
import { checkOutput, instructionsFor, withFiles } from "./request.js";
import type { Tools } from "./toolbox.js";
import type { Transcript } from "./transcript.js";

const summaryInstructions =
  "Summarise the conversation below for the assistant that will carry it on. Keep what the user wants, " +
  "decisions, facts, names and ids, and every action that was taken or whose outcome is unknown. Be brief.";
const largestSummary = 0.15;
const mostOverflows = 5;

/** A turn's model calls: each is a reply or, when the context needs it first, a summary. */
export class Steps {
  /** The last request that a model found too long: all that is known of a window that is not configured. */
  #overflow: { model: string; tokens: number; sequence: number; count: number; error: string } | undefined;

  constructor(
    private readonly lease: Lease,
    private readonly transcript: Transcript,
    private readonly calls: Calls,
    private readonly blobs: FolderBlobs,
    private readonly log: Logger,
  ) {}

  async take(assignment: Assignment): Promise<unknown> {
    const { lease } = this;
    const model = currentModel(assignment.models, lease.turn);
    const tools = await unlessAborted(lease.signal, assignment.tools());
    const history = await this.transcript.history();
    const overflow = this.#overflow?.model === model.name ? this.#overflow : undefined;
    const window = overflow ? overflow.tokens * 0.7 : model.contextTokens;
    let request: ModelRequest = {
      model: model.model,
      instructions: instructionsFor(assignment, tools),
      messages: messagesFor(history, window),
      tools: tools.offered,
      temperature: assignment.temperature,
      cacheKey: lease.head.sessionId,
    };

    try {
      if (window) {
        const preamble = preambleTokens(request);
        const input = request.messages.filter(
          ({ turnId, role }) => turnId === lease.turn.id && role === Role.USER,
        );
        const least = preamble + tokensOf(input);
        if (least > (model.contextTokens ?? Infinity)) throw tooLong(model, least);
        const compaction = planCompaction(history, lease.turn.id, preamble, window);
        if (compaction && "summarise" in compaction) request = summaryRequest(model, compaction.summarise);
        if (compaction) return await this.#compact(model, request, compaction, window);
        const unchanged =
          overflow && history.shortenedAt <= overflow.sequence && sizeOf(request) >= overflow.tokens;
        if (unchanged) throw tooLong(model, overflow.tokens, overflow.error);
      }
      return await this.#reply(assignment, model, request, tools);
    } catch (error) {
      if (error instanceof ModelError) return this.#fail(new FailedCall(error), assignment);
      if (!(error instanceof FailedCall)) throw error;
      const count = (overflow?.count ?? 0) + 1;
      if (!error.error.advice.overflow || count > mostOverflows) return this.#fail(error, assignment);
      this.#overflow = {
        model: model.name,
        tokens: sizeOf(request),
        sequence: lease.head.sequence,
        count,
        error: error.message,
      };
      return undefined;
    }
  }

  /** Streams a reply, commits its message, and starts the calls that need nobody's approval. */
  async #reply(
    assignment: Assignment,
    model: ConfiguredModel,
    request: ModelRequest,
    tools: Tools,
  ): Promise<void> {
    const { lease } = this;
    const messages = await withFiles([...request.messages], this.blobs, lease.head.tenant, lease.turn);
    const draft = new Draft(lease);
    const { parts, usage, truncated } = await callModel(model, { ...request, messages }, lease.signal, draft);
    const deltas = draft.close();
    if (this.#overflow) this.#overflow.count = 0;

    const calls = callsOf(parts);
    const situation = { assignment, tools, turn: lease.turn, openCalls: calls.length };
    const judgements = calls.map((call) =>
      truncated && call === calls.at(-1)
        ? refuse(call, ToolOutcome.INVALID, "the reply reached its token limit inside the call's arguments.")
        : judge(call, situation),
    );
    const { outputSchema } = assignment;
    const events = await lease.send({
      type: "completeStep",
      deltas,
      message: {
        id: draft.messageId,
        parts,
        incomplete: truncated,
        provider: model.provider,
        model: model.model,
        usage,
      },
      // A node that is stopping leaves the calls for the next, which has time to see them through.
      verdicts: lease.draining ? [] : judgements.map(({ verdict }) => verdict),
      output: outputSchema && calls.length === 0 ? checkOutput(outputSchema, textOf(parts)) : undefined,
    });
    await this.calls.launch(events, judgements, assignment);
  }

  async #compact(
    model: ConfiguredModel,
    request: ModelRequest,
    plan: Compaction,
    window: number,
  ): Promise<unknown> {
    if ("clearResultsThrough" in plan) {
      const compaction = { resultsClearedThroughSequence: BigInt(plan.clearResultsThrough) };
      return this.lease.send({ type: "compactContext", compaction });
    }
    const { parts, usage } = await callModel(model, request, this.lease.signal);
    const summary = clip(textOf(parts).trim(), Math.floor(window * largestSummary * bytesPerToken));
    if (!summary) throw new FailedCall(new ModelError("The model gave an empty summary.", true), usage);
    const compaction = { summary, usage, throughSequence: BigInt(plan.through) };
    return this.lease.send({ type: "compactContext", compaction });
  }

  async #fail(failed: FailedCall, { models }: Assignment): Promise<unknown> {
    const { lease } = this;
    this.log.warn(
      { sessionId: lease.head.sessionId, turnId: lease.turn.id },
      `A model call failed: ${failed.message}`,
    );
    const attempt = afterFailure(failed, models, lease.turn);
    if (!attempt) {
      const { message, retryable, advice } = failed.error;
      const reason = advice.overflow ? FailureReason.CONTEXT_OVERFLOW : FailureReason.MODEL_ERROR;
      const failure = { reason, message: clip(message, limits.noteBytes), retryable };
      return lease.send({ type: "failTurn", failure });
    }
    await lease.send(attempt);
    if (!("delayMs" in attempt.next) || lease.signal.aborted) return undefined;
    return within(attempt.next.delayMs, once(lease.signal, "abort"));
  }
}

function summaryRequest({ model }: ConfiguredModel, conversation: string): ModelRequest {
  return { model, instructions: summaryInstructions, messages: [userMessage(conversation)], tools: [] };
}

function sizeOf(request: ModelRequest): number {
  return preambleTokens(request) + tokensOf(request.messages);
}

function tooLong({ name, contextTokens }: ConfiguredModel, tokens: number, said?: string): ModelError {
  const what = `The instructions, tools and this turn's own messages, about ${Math.round(tokens)} tokens,`;
  const message = `${what} do not fit the context of the model ${name} (${said ?? `${contextTokens} tokens`}).`;
  return new ModelError(message, false, { overflow: true });
}
