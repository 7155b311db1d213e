import { Registry } from "prom-client";
import {
  type DeliveriesReport,
  deliveryOutcomes,
  type ModelCallReport,
  type RefusalReport,
  type RpcReport,
  type ToolCallReport,
} from "../../agent/probes.js";
import type { ToolFacts } from "../../agent/tools/tool.js";
import {
  ApprovalKind,
  ApprovalState,
  CheckKind,
  CheckOutcome,
  FailureReason,
  ToolOutcome,
  type Workload,
} from "../../base/contract.js";
import { nameOf } from "../../base/enum-name.js";
import { codeName } from "../../base/status-codes.js";
import { within } from "../../base/waiting.js";
import type { Config } from "../../config/schema.js";
import type { Queries } from "../../engine/db/database.js";
import { type Backlog, readBacklog, readWorkload } from "../../engine/scheduler/workload.js";
import { timeOf } from "../../engine/session/state/apply.js";
import { checkKindOf, settlementOf, settlements } from "./checks.js";
import { instrumentsIn } from "./instruments.js";
import { type Milestone, turnOutcomes } from "./milestones.js";
import { processMetrics } from "./process-metrics.js";

/** Well within Prometheus's default timeout of 10 s. */
const backlogMs = 2000;

/** Caps the tool label's cardinality, since an MCP server can keep changing its tools. */
const maxTools = 200;

const seconds = (startMs: number, endMs: number) => Math.max(0, endMs - startMs) / 1000;

/** One server's Prometheus metrics. An event is counted by the node that commits it, and so once in a cluster. */
export class Metrics {
  readonly #registry = new Registry();
  readonly #instruments = instrumentsIn(this.#registry);
  readonly #tools = new Set<string>();
  #servers: string[] = [];
  #reading: Promise<[Backlog, Workload] | undefined> | undefined;

  constructor(
    config: Config,
    private readonly queries: Queries,
  ) {
    this.#instruments.slots.set(config.scheduler.slots);
    for (const outcome of deliveryOutcomes) this.webhookDeliveries({ outcome, count: 0 });
    this.configure(config);
  }

  /** Takes a configuration's names. The series of names that have gone are kept, as counters must be. */
  configure(config: Config): void {
    this.#servers = Object.keys(config.mcpServers);
    // A series that first appears at 1 hides that first event from `rate`.
    for (const agent of Object.keys(config.agents)) {
      const { turnsSubmitted, turnsStarted, turnRecoveries, turnsEnded } = this.#instruments;
      for (const counter of [turnsSubmitted, turnsStarted, turnRecoveries]) counter.inc({ agent }, 0);
      for (const outcome of Object.values(turnOutcomes)) turnsEnded.inc({ agent, outcome }, 0);
      for (const settled of settlements) this.#instruments.unknownOutcomes.inc({ agent, settled }, 0);
    }
    for (const [at, { name: guardrail = `guardrails[${at}]` }] of config.guardrails.entries()) {
      for (const source of ["message", "file", "decision"])
        this.#instruments.guardrailRefusals.inc({ guardrail, source }, 0);
    }
    for (const model of Object.keys(config.models)) {
      for (const outcome of ["succeeded", "failed"]) this.#instruments.modelCalls.inc({ model, outcome }, 0);
    }
  }

  rpc({ method, code, startMs, endMs }: RpcReport): void {
    this.#instruments.rpcs.inc({ method, code: code === undefined ? "ok" : codeName(code) });
    this.#instruments.rpcDuration.observe({ method }, seconds(startMs, endMs));
  }

  modelCall({ turn, model: { name: model }, reply, error, usage, startMs, endMs }: ModelCallReport): void {
    const outcome = reply ? "succeeded" : error === undefined ? "stopped" : "failed";
    this.#instruments.modelCalls.inc({ model, outcome });
    this.#instruments.modelDuration.observe({ model }, seconds(startMs, endMs));
    if (!usage) return;
    const agent = turn.agentId;
    const tokens = {
      input: usage.inputTokens - usage.cachedInputTokens,
      cached_input: usage.cachedInputTokens,
      output: usage.outputTokens - usage.reasoningTokens,
      reasoning: usage.reasoningTokens,
    };
    for (const [type, count] of Object.entries(tokens)) {
      if (count > 0) this.#instruments.modelTokens.inc({ agent, model, type }, Number(count));
    }
    if (usage.cost > 0) this.#instruments.modelCost.inc({ agent, model }, usage.cost);
  }

  toolCall(report: ToolCallReport): void {
    const { tool, outcome, startMs, endMs } = report;
    const duration = this.#instruments[checkKindOf(report) ? "checkDuration" : "toolDuration"];
    duration.observe({ tool: this.#labelOf(tool), outcome }, seconds(startMs, endMs));
  }

  inputRefused({ guardrail, source }: RefusalReport): void {
    this.#instruments.guardrailRefusals.inc({ guardrail, source });
  }

  webhookDeliveries({ outcome, count }: DeliveriesReport): void {
    this.#instruments.webhookDeliveries.inc({ outcome }, count);
  }

  milestone(milestone: Milestone): void {
    const { event } = milestone;
    const { agentId: agent, createMs } = milestone.turn;
    const { payload } = event;
    const instruments = this.#instruments;
    const settled = settlementOf(milestone);
    if (settled) instruments.unknownOutcomes.inc({ agent, settled });
    switch (payload.case) {
      case "turnQueued":
        return instruments.turnsSubmitted.inc({ agent });
      case "turnStarted":
        instruments.turnsStarted.inc({ agent });
        return instruments.queueWait.observe({ agent }, seconds(createMs, timeOf(event)));
      case "turnResumed":
        return instruments.turnRecoveries.inc({ agent }, Number(payload.value.recovered));
      case "turnCompleted":
      case "turnFailed":
      case "turnCancelled":
        if (payload.case === "turnFailed")
          instruments.turnFailures.inc({
            agent,
            reason: nameOf(FailureReason, payload.value.failure?.reason),
          });
        instruments.turnsEnded.inc({ agent, outcome: turnOutcomes[payload.case] });
        return instruments.turnDuration.observe({ agent }, seconds(createMs, timeOf(event)));
      case "toolFinished":
        // A background call is counted once, when its child has the real outcome.
        if (payload.value.outcome === ToolOutcome.PENDING) return;
        return instruments.toolCalls.inc({ agent, outcome: nameOf(ToolOutcome, payload.value.outcome) });
      case "checkFinished": {
        const { kind, outcome } = payload.value;
        return instruments.checks.inc({
          agent,
          kind: nameOf(CheckKind, kind),
          outcome: nameOf(CheckOutcome, outcome),
        });
      }
      case "approvalRequested":
        return instruments.approvalsRequested.inc({
          kind: nameOf(ApprovalKind, payload.value.approval?.kind),
        });
      case "approvalResolved": {
        const { approval } = payload.value;
        const kind = nameOf(ApprovalKind, approval?.kind);
        instruments.approvalsResolved.inc({ kind, state: nameOf(ApprovalState, approval?.state) });
        return instruments.approvalWait.observe({ kind }, seconds(timeOf(approval ?? event), timeOf(event)));
      }
    }
  }

  async scrape(slotsInUse: number): Promise<{ contentType: string; text: string }> {
    const [backlog, workload] = (await this.#readBacklog()) ?? [];
    const { queuedTurns, readyTurns, queueAge, pendingApprovals } = this.#instruments;
    this.#instruments.slotsInUse.set(slotsInUse);
    this.#instruments.databaseUp.set(backlog ? 1 : 0);
    if (backlog && workload) {
      queuedTurns.set(Number(workload.queuedTurns));
      readyTurns.set(backlog.ready);
      queueAge.set(backlog.longestWaitMs / 1000);
      pendingApprovals.set(Number(workload.pendingApprovals));
    } else {
      // No sample is better than a stale one, or a zero that reads as an empty queue.
      for (const gauge of [queuedTurns, readyTurns, queueAge, pendingApprovals]) gauge.remove();
    }
    const texts = await Promise.all([this.#registry.metrics(), processMetrics()]);
    return { contentType: this.#registry.contentType, text: texts.join("\n") };
  }

  /** Reads the backlog. Concurrent scrapes share one read, so that they do not pile up on a database that hangs. */
  async #readBacklog(): Promise<[Backlog, Workload] | undefined> {
    const { queries } = this;
    this.#reading ??= Promise.all([readBacklog(queries, Date.now()), readWorkload(queries, "")])
      .catch(() => undefined)
      .finally(() => {
        this.#reading = undefined;
      });
    return within(backlogMs, this.#reading);
  }

  /** Returns a tool's label. Tools of a session's own MCP servers are "other", since a client chooses their names. */
  #labelOf({ name, originalName }: ToolFacts): string {
    if (originalName && !this.#servers.some((server) => originalName.startsWith(`${server}__`)))
      return "other";
    if (this.#tools.size < maxTools) this.#tools.add(name);
    return this.#tools.has(name) ? name : "other";
  }
}
