import { create } from "@bufbuild/protobuf";
import { Policy } from "../../agent/tools/policy.js";
import type { ToolFacts } from "../../agent/tools/tool.js";
import { timestampAt } from "../../base/codec/make.js";
import {
  type RuleChange,
  RuleChangeKind,
  RuleChangeSchema,
  type RuleReport,
  RuleReportSchema,
} from "../../base/contract.js";
import { limits, ruleTestLimits } from "../../base/limits.js";
import { clip } from "../../base/text.js";
import type { Case } from "./cases.js";
import type { Change } from "./changes.js";
import type { Lineage } from "./past-calls.js";
import type { Rules } from "./rulebook.js";

type Counts = Map<RuleChangeKind, number>;

interface ToolTotals {
  readonly agentId: string;
  readonly toolName: string;
  callCount: number;
  readonly counts: Counts;
}

/** Sessions can declare tools of any name, so only this many are counted one by one. The totals count every call. */
const trackedTools = 20_000;

const overruled = [RuleChangeKind.REJECTED_WOULD_RUN, RuleChangeKind.EDITED_WOULD_RUN];

export function agentIdsOf({ agent, ancestors, formerIds }: Lineage): string[] {
  return [agent.agentId, ...ancestors.map(({ agentId }) => agentId), ...formerIds];
}

/** Adds up the changes of one test, in bounded memory. */
export class Tally {
  #callCount = 0;
  readonly #counts: Counts = new Map();
  readonly #tools = new Map<string, ToolTotals>();
  readonly #examples: RuleChange[] = [];
  readonly #damaged: string[] = [];
  /** For each draft, the tools that were called under its rules, by name. */
  readonly #called: ReadonlyMap<string, Map<string, ToolFacts>>;

  constructor(
    private readonly drafts: ReadonlyMap<string, Rules>,
    private readonly maxExamples: number,
  ) {
    this.#called = new Map([...drafts.keys()].map((agentId) => [agentId, new Map()]));
  }

  add(found: Case, changes: readonly Change[]): void {
    const { circumstances } = found.call;
    const { name, originalName } = found.tool.facts;
    for (const id of agentIdsOf(circumstances)) {
      const called = this.#called.get(id);
      if (called && !called.has(name) && called.size < trackedTools)
        called.set(name, { name, originalName, description: "", inputSchema: {} });
    }
    const tool = this.#totalsOf(circumstances.agent.agentId, name);
    this.#callCount++;
    tool.callCount++;
    for (const change of changes) {
      if (this.#wantsExample(change.kind)) this.#examples.push(exampleOf(found, change));
      for (const counts of [this.#counts, tool.counts])
        counts.set(change.kind, (counts.get(change.kind) ?? 0) + 1);
    }
  }

  addDamaged(sessionId: string): void {
    if (this.#damaged.length < ruleTestLimits.damagedSessions) this.#damaged.push(sessionId);
  }

  report(): RuleReport {
    const total = ({ counts }: ToolTotals) => [...counts.values()].reduce((sum, count) => sum + count, 0);
    const changed = [...this.#tools.values()].filter(({ counts }) => counts.size > 0);
    return create(RuleReportSchema, {
      callCount: this.#callCount,
      changes: listOf(this.#counts),
      tools: changed
        .sort((a, b) => total(b) - total(a))
        .slice(0, ruleTestLimits.tools)
        .map(({ counts, ...tool }) => ({ ...tool, changes: listOf(counts) })),
      examples: this.#examples.toSorted((a, b) => a.kind - b.kind),
      untestedRules: [...this.drafts].flatMap(([agentId, rules]) => {
        const called = [...(this.#called.get(agentId)?.values() ?? [])];
        // A version over a configured agent has its own rules in `overlay`, and the operator's are not the draft's.
        return new Policy(rules.overlay ?? rules)
          .unmatched(called, [])
          .map((pattern) => ({ agentId, pattern }));
      }),
      damagedSessionIds: this.#damaged,
    });
  }

  #totalsOf(agentId: string, toolName: string): ToolTotals {
    const key = `${agentId} ${toolName}`;
    const totals = this.#tools.get(key) ?? { agentId, toolName, callCount: 0, counts: new Map() };
    if (this.#tools.size < trackedTools) this.#tools.set(key, totals);
    return totals;
  }

  #wantsExample(kind: RuleChangeKind): boolean {
    const countOf = (each: RuleChangeKind) => this.#counts.get(each) ?? 0;
    if (!overruled.includes(kind)) return countOf(kind) < this.maxExamples;
    return overruled.reduce((sum, each) => sum + countOf(each), 0) < ruleTestLimits.overruledExamples;
  }
}

function listOf(counts: Counts) {
  return [...counts].map(([kind, count]) => ({ kind, count })).sort((a, b) => a.kind - b.kind);
}

function exampleOf({ call }: Case, { kind, reason, approval }: Change): RuleChange {
  const { sessionId, turnId, agent } = call.circumstances;
  const { id, name, argumentsJson } = call.toolCall;
  // A substring can keep its whole parent alive, so the text is copied.
  const cut = (text: string, bytes: number = ruleTestLimits.exampleBytes) =>
    Buffer.from(clip(text, bytes)).toString();
  return create(RuleChangeSchema, {
    kind,
    agentId: agent.agentId,
    sessionId,
    turnId,
    toolCall: { id, name: cut(name, limits.nameCharacters), argumentsJson: cut(argumentsJson) },
    createTime: timestampAt(call.timeMs),
    approvalId: approval?.id,
    actor: cut(approval?.actor ?? "", limits.nameCharacters),
    reason: cut(reason),
  });
}
