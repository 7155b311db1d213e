import { make } from "../../../base/codec/make.js";
import { type ContextCompacted, ContextCompactedSchema, ToolOutcome } from "../../../base/contract.js";
import { callsOf, textOf, textPart } from "../../../base/parts.js";
import { clip } from "../../../base/text.js";
import { mapPaced, pause, unlessAborted } from "../../../base/waiting.js";
import type { Lease } from "../../../engine/scheduler/lease.js";
import type { StepRecord } from "../../../engine/session/commands/steps.js";
import { withoutMedia } from "../../../engine/session/state/clearing.js";
import type { Plain } from "../../../engine/session/state/head.js";
import type { ConfiguredModel } from "../../catalog/agent.js";
import { priced } from "../../models/cost.js";
import { ModelError, type SentBody } from "../../models/model.js";
import { isOwnLoop } from "../../models/run.js";
import type { SessionFiles } from "../../session-files.js";
import type { Tools } from "../../tools/toolbox.js";
import { awaitedFor } from "../../tools/toolbox.js";
import type { Assignment } from "../assignment/assignment.js";
import { currentModel } from "../assignment/assignment.js";
import type { TurnHook } from "../assignment/turn-hooks.js";
import { awaitServer } from "../calls/await-server.js";
import type { Calls } from "../calls/calls.js";
import { judge, refuse } from "../calls/judge.js";
import { ContextBudget } from "../context/context-budget.js";
import { messagesFor, type SummaryPlan } from "../context/context-window.js";
import { bytesOf, estimateUsage, requestTokens } from "../context/estimates.js";
import type { History } from "../context/history.js";
import { Remedies } from "../context/remedies.js";
import { piecesOf, summaryRequest } from "../context/summary.js";
import type { Transcript } from "../context/transcript.js";
import { Draft } from "./draft.js";
import { AbortedCall, EmptyReply, FailedCall } from "./model-call.js";
import { CutPrompt, type ModelCaller } from "./model-caller.js";
import { lastMessageOf, mayHaveEffects, Runs } from "./own-runs.js";
import { checkOutput, instructionsFor, withFiles } from "./request.js";
import {
  afterFailure,
  afterSkipping,
  defaultRetries,
  isCallable,
  type RetryContext,
} from "./retry-policy.js";
import { type PlannedStep, requestFor, type Setup, type StepRecords } from "./step-request.js";
import type { Toolsets } from "./toolsets.js";

const unsummarised =
  "(Some of the conversation is left out here, because the provider refused to summarise it.)";
const leftOut = "(The oldest part of the conversation is left out here, to make room.)";

/** A turn's model calls: each step is a reply or, when the context needs it first, a summary. */
export class Steps {
  readonly #budget: ContextBudget;
  readonly #runs: Runs;
  readonly #remedies = new Remedies();
  /** The size of the latest request, in tokens. */
  #sent = 0;
  #emptyReplies = 0;
  /** What the present step has sent for a reply, if anything. */
  #record: StepRecord | undefined;

  constructor(
    private readonly lease: Lease,
    private readonly transcript: Transcript,
    private readonly calls: Calls,
    private readonly caller: ModelCaller,
    private readonly toolsets: Toolsets,
    private readonly records: StepRecords,
    private readonly files: SessionFiles,
    private readonly hooks: readonly TurnHook[],
  ) {
    this.#budget = new ContextBudget(lease);
    this.#runs = new Runs(lease, transcript, calls);
  }

  async take(assignment: Assignment): Promise<unknown> {
    const { lease } = this;
    const model = currentModel(assignment.models, lease.turn);
    if (assignment.models.some(isOwnLoop) && (await this.#runs.takeOtherStep(assignment, model)))
      return undefined;
    const tools = await unlessAborted(lease.signal, assignment.tools(lease.head));
    const awaited = awaitedFor(tools, lease.turn);
    if (awaited) return awaitServer(lease, awaited);
    if (await this.#isStopped(model)) return undefined;
    const retryContext = this.#retryContext(assignment);
    if (!isCallable(model, retryContext)) {
      const error = this.caller.lastError(model) || "The provider has asked for a pause.";
      return lease.send(afterSkipping(error, retryContext));
    }
    if (!this.caller.enter(model))
      return lease.send({ type: "awaitCapacity", model: model.name, account: model.account });

    this.#record = undefined;
    const failure = await this.#step(assignment, model, tools).then(
      () => undefined,
      (error: unknown) => (error instanceof ModelError ? new FailedCall(error) : error),
    );
    this.caller.leave();
    if (failure !== undefined && (await this.#runs.recordFailure(model, failure))) {
      if (failure instanceof FailedCall) return this.caller.diagnose(failure.error, model);
      if (failure instanceof AbortedCall) return undefined;
    }
    if (failure instanceof FailedCall) return this.#recover(failure, assignment, model);
    if (failure instanceof AbortedCall)
      return lease.send({
        type: "abandonCall",
        model: model.name,
        usage: failure.usage,
        record: this.#record,
      });
    if (failure !== undefined) throw failure;
    return undefined;
  }

  /** Records the estimated usage of a model call whose end was not stored, as when the turn's last node died. */
  async countLostCall(assignment: Assignment, afterSequence: number): Promise<unknown> {
    const { lease } = this;
    const { directCall, instructions, models } = assignment;
    if (directCall || this.hooks.some((hook) => hook.nextStep?.(lease, assignment)))
      return lease.send({ type: "abandonCall", model: "" });
    const model = currentModel(models, lease.turn);
    const messages = messagesFor(await this.#history(), model.contextTokens);
    const counted = Number(messages.findLast(({ usage }) => usage)?.usage?.inputTokens ?? 0);
    // A turn that is being stopped does not wait for its servers to list their tools.
    const tools = await unlessAborted(lease.signal, assignment.tools(lease.head)).catch(() => undefined);
    const input = Math.max(requestTokens({ instructions, messages, tools: tools?.offered ?? [] }), counted);
    const streamed = await this.transcript.deltasAfter(afterSequence);
    const usage = priced(estimateUsage(input, bytesOf(streamed)), model);
    if (mayHaveEffects(model) && assignment.hasProviderTools)
      return this.#runs.recordLost(model, streamed, usage);
    return lease.send({ type: "abandonCall", model: model.name, usage });
  }

  close(): void {
    this.caller.leave();
  }

  /** Fails the turn, and returns true, if a hook forbids its next model call. */
  async #isStopped(model: ConfiguredModel): Promise<boolean> {
    for (const hook of this.hooks) {
      const failure = hook.beforeModelCall && (await hook.beforeModelCall(this.lease.head, model));
      if (!failure) continue;
      await this.lease.send({ type: "failTurn", failure });
      return true;
    }
    return false;
  }

  async #history(): Promise<History> {
    const { lease } = this;
    const history = await this.transcript.history();
    const texts = await Promise.all(this.hooks.map((hook) => hook.preface?.(lease)));
    const text = texts.filter(Boolean).join("\n\n");
    return text ? { ...history, preface: { turnId: lease.turn.id, text } } : history;
  }

  #retryContext({ models }: Assignment): RetryContext {
    return { models, turn: this.lease.turn, isDown: (model) => this.caller.isDown(model) };
  }

  async #step(assignment: Assignment, model: ConfiguredModel, tools: Tools): Promise<unknown> {
    const { lease } = this;
    const history = this.#remedies.apply(model.name, await this.#history());
    const paragraphs = await Promise.all(
      this.hooks.map((hook) => hook.instructions?.(lease.head, assignment)),
    );
    const { head, turn } = lease;
    const { definition, temperature, outputSchema } = assignment;
    const setup: Setup = {
      name: model.name,
      model: model.model,
      instructions: instructionsFor(assignment, tools, paragraphs),
      temperature,
      outputSchema,
      providerTools: assignment.hasProviderTools,
      window: this.#budget.window(model),
      isNudged: this.#emptyReplies >= defaultRetries,
    };
    const request = requestFor(setup, history, tools.offered, { sessionId: head.sessionId, turnId: turn.id });
    const isAgents =
      assignment.instructions === definition.instructions && outputSchema === definition.outputSchema;
    const step: PlannedStep = {
      setup,
      request,
      edits: this.#remedies.applied,
      throughSequence: head.sequence,
      recallSequence: (history.preface && turn.recalled?.sequence) || 0,
      // A server's instructions may be about its user, and a feature's about the session's files.
      isShared:
        isAgents && temperature === undefined && tools.instructions.size === 0 && !paragraphs.some(Boolean),
    };
    this.#sent = 0;
    const compaction = this.#budget.plan(model, history, request);
    if (!compaction) return this.#reply(assignment, model, step, tools, history);
    return compaction.kind === "clear" ? this.#compact(compaction.event) : this.#summarise(model, compaction);
  }

  /** Streams a reply, commits its message, and starts the calls that need nobody's approval. */
  async #reply(
    assignment: Assignment,
    model: ConfiguredModel,
    step: PlannedStep,
    tools: Tools,
    { shortenedAt }: History,
  ): Promise<void> {
    const { lease } = this;
    const { toolsetRevision, ownToolset } = await this.toolsets.record(tools);
    const draft = new Draft(lease);
    this.#sent = requestTokens(step.request);
    const run = isOwnLoop(model) ? await this.#runs.next(assignment, model, tools, draft) : undefined;
    let sent: SentBody | undefined;
    const onSend = (body: SentBody) => {
      sent = body;
    };
    const { parts, usage, truncated } = await this.caller
      .call(model, { ...step.request, run, onSend }, shortenedAt, draft)
      .finally(() => {
        this.#record = this.records.of(step, sent, toolsetRevision, ownToolset);
      });
    const deltas = draft.close();
    this.caller.leave();
    this.#budget.accepted();
    this.#emptyReplies = 0;
    const edits = this.#remedies.cured();
    // Store the edits only for the primary model, which should not lose what only a fallback refuses.
    if (edits.length > 0 && model === assignment.models[0]) {
      await lease.send({ type: "editContext", edits });
      this.#remedies.forget();
    }

    const calls = callsOf(parts);
    const situation = {
      assignment,
      tools,
      turn: lease.turn,
      grants: lease.head.grants,
      openCalls: calls.length,
    };
    const judgements = await mapPaced(calls, (call) =>
      truncated && call === calls.at(-1)
        ? refuse(call, ToolOutcome.INVALID, "the reply reached its token limit inside the call's arguments.")
        : judge(call, situation),
    );
    const { outputSchema } = assignment;
    // A run may have written several messages, and the last is its answer.
    const answer = isOwnLoop(model) ? lastMessageOf(parts) : parts;
    const output =
      outputSchema && calls.length === 0 ? await checkOutput(outputSchema, textOf(answer)) : undefined;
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
        toolsetRevision,
      },
      record: this.#record,
      // A draining node leaves the calls to the next node, which has time to finish them.
      verdicts: lease.draining ? [] : judgements.map(({ verdict }) => verdict),
      output,
    });
    this.#runs.committed();
    if (this.#record && events.length > 0) this.records.committed(this.#record);
    await this.calls.launch(events, judgements, assignment);
  }

  /** Summarises with one call for each piece, each given the summary so far. Only the last summary is stored. */
  async #summarise(model: ConfiguredModel, plan: SummaryPlan): Promise<void> {
    if (isOwnLoop(model)) {
      // A request for a summary would be a run, with whatever effects the agent chose to have.
      const summary = plan.summary.startsWith(leftOut) ? plan.summary : `${leftOut}\n${plan.summary}`.trim();
      await this.#compact({ summary, throughSequence: BigInt(plan.through), effects: plan.effects });
      return;
    }
    const { tenant } = this.lease.head;
    const told = plan.messages.map(withoutMedia);
    const pieces = await piecesOf(plan, await withFiles(told, this.files, tenant, ""));
    let summary = "";
    for (const [index, piece] of pieces.entries()) {
      if (index > 0 && (await this.#isStopped(model))) return;
      const request = summaryRequest(model.model, plan, summary, piece);
      this.#sent = requestTokens(request);
      const { parts, usage } = await this.caller.call(model, request, 0).catch((error: unknown) => {
        if (!(error instanceof FailedCall) || error.error.kind !== "refused") throw error;
        // The same text would be refused in every later turn, and the session could never go on.
        const before = index === 0 ? plan.summary : summary;
        return {
          parts: [textPart(before.startsWith(unsummarised) ? before : `${unsummarised}\n${before}`)],
          usage: error.usage,
        };
      });
      summary = clip(textOf(parts).trim(), plan.summaryBytes);
      const whole = { summary, throughSequence: BigInt(plan.through), effects: plan.effects };
      if (index === pieces.length - 1) await this.#compact({ ...whole, usage });
      else if (usage) await this.#compact({ usage });
    }
  }

  #compact(fields: Partial<Plain<ContextCompacted>>): Promise<unknown> {
    const value = make(ContextCompactedSchema, fields);
    return this.lease.send({ type: "editContext", edits: [{ case: "contextCompacted", value }] });
  }

  /** Retries at once if a changed request may succeed, and otherwise follows the retry policy. */
  async #recover(
    { error, usage }: FailedCall,
    assignment: Assignment,
    model: ConfiguredModel,
  ): Promise<unknown> {
    const { lease } = this;
    this.caller.diagnose(error, model);
    if (error instanceof EmptyReply) this.#emptyReplies++;
    const tokensRead = error instanceof CutPrompt ? error.tokensRead : undefined;
    const canChange =
      error.kind === "overflow"
        ? this.#sent > 0 && this.#budget.refused(model, this.#sent, error.message, tokensRead)
        : this.#remedies.tryNext(error.kind, await this.transcript.history(), lease.turn.id);
    if (canChange) return lease.send({ type: "abandonCall", model: model.name, usage, record: this.#record });

    const attempt = afterFailure(error, usage, this.#retryContext(assignment));
    await lease.send({ ...attempt, record: this.#record });
    return attempt.next.kind === "retry" ? pause(attempt.next.delayMs, lease.signal) : undefined;
  }
}
