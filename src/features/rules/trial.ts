import { LRUCache } from "lru-cache";
import type { Catalog } from "../../agent/catalog/catalog.js";
import { checkArguments } from "../../agent/tools/arguments.js";
import { type Approval, ErrorReason, type RuleReport, ToolOutcome } from "../../base/contract.js";
import { ruleTestLimits } from "../../base/limits.js";
import { Refusal } from "../../base/refusal.js";
import { pacer } from "../../base/waiting.js";
import { getTurn } from "../../engine/log/queries/turns.js";
import { type Case, caseOf, rulingOn } from "./cases.js";
import { type Change, changesOf, Grants } from "./changes.js";
import { rulesInForce, tooSlow, withinLimit } from "./drafts.js";
import { historyOf } from "./history.js";
import { type Reader, unlessDeleted } from "./inheritance.js";
import type { PastCall, PastFact } from "./past-calls.js";
import { type HistorySources, PastTools } from "./past-tools.js";
import { sessionPages } from "./queries.js";
import { agentIdsOf, Tally } from "./report.js";
import { Rulebook, type RuleSource, type Rules } from "./rulebook.js";

/** How long a test keeps the event loop at a time. A turn waits for one such slice at each of its several steps. */
const sliceMs = 2;
/** Setting a CPU limit costs more than judging a call, so calls are judged in batches of about this size. */
const batchCalls = 200;
const batchCharacters = 1024 * 1024;

export interface RuleTestPlan {
  readonly tenant: string;
  readonly signal: AbortSignal;
  readonly catalog: Catalog;
  readonly drafts: ReadonlyMap<string, Rules>;
  /** If not empty, only calls under this version count, as an agent's own or as an ancestor's. */
  readonly callsVersionId: string;
  readonly startMs: number;
  readonly endMs: number;
  readonly againstHistory: boolean;
  readonly maxExamples: number;
}

type Item = {
  readonly sessionId: string;
} /** `changes` is unset until the call is judged, and stays so if it is not counted. */ & (
  | { readonly kind: "call"; readonly found: Case; changes?: Change[] }
  | { readonly kind: "grant"; readonly found: Case; readonly approval: Approval }
  | { readonly kind: "revocation"; readonly toolName: string }
);

/** One run of some drafts over a tenant's history. */
export class RuleTest {
  readonly #reader: Reader;
  readonly #tools: PastTools;
  readonly #tally: Tally;
  readonly #baseline: Rulebook;
  readonly #past: Rulebook;
  readonly #draft: Rulebook;
  /** Whether a turn is a replay, by its id. */
  readonly #replays = new LRUCache<string, boolean>({ max: 1000 });
  #batch: Item[] = [];
  #batchCharacters = 0;
  /** How many items of the batch have been judged. */
  #judged = 0;
  #slowCalls = 0;
  #session = { id: "", before: new Grants(), after: new Grants() };

  constructor(
    sources: HistorySources,
    private readonly plan: RuleTestPlan,
  ) {
    const { tenant, signal, catalog, drafts } = plan;
    this.#reader = { queries: sources.queries, tenant, pace: pacerFor(signal) };
    this.#tools = new PastTools(sources, catalog, tenant, signal);
    this.#tally = new Tally(drafts, plan.maxExamples);
    const present: RuleSource = (agentId) => rulesInForce(catalog, agentId);
    const past: RuleSource = (agentId, pinned) => pinned ?? present(agentId);
    const baseline = plan.againstHistory ? past : present;
    this.#past = new Rulebook(past);
    this.#baseline = new Rulebook(baseline);
    this.#draft = new Rulebook((agentId, pinned) => drafts.get(agentId) ?? baseline(agentId, pinned));
  }

  async run(): Promise<RuleReport> {
    const { queries, tenant, pace } = this.#reader;
    const { startMs, endMs } = this.plan;
    for await (const page of sessionPages(queries, tenant)) {
      await pace();
      const sessions = page.filter((each) => each.update_time >= startMs && each.create_time < endMs);
      for await (const { sessionId, facts, isDamaged } of historyOf(this.#reader, sessions)) {
        if (isDamaged) this.#tally.addDamaged(sessionId);
        for (const fact of facts) await this.#collect(sessionId, fact);
      }
    }
    await this.#settleBatch();
    return withinLimit(() => this.#tally.report());
  }

  async #collect(sessionId: string, fact: PastFact): Promise<void> {
    if (fact.kind === "revocation") {
      this.#batch.push({ ...fact, sessionId });
    } else {
      // A grant from before the time range, or under another agent, still covers calls that are counted.
      const call = fact.kind === "grant" ? fact.call : fact;
      const found = (fact.kind === "grant" || this.#isCounted(call)) && (await this.#caseOf(call));
      if (!found || (fact.kind !== "grant" && !this.#isOfVersion(found))) return;
      this.#batch.push(
        fact.kind === "grant" ? { ...fact, sessionId, found } : { kind: "call", sessionId, found },
      );
      const { contextJson, stateJson } = call.circumstances;
      this.#batchCharacters += call.toolCall.argumentsJson.length + contextJson.length + stateJson.length;
    }
    if (this.#batch.length >= batchCalls || this.#batchCharacters >= batchCharacters)
      await this.#settleBatch();
  }

  async #caseOf(call: PastCall): Promise<Case | undefined> {
    if (await this.#isReplayed(call)) return undefined;
    await this.#reader.pace();
    const found = await caseOf(this.#tools, call);
    // The arguments of a tool that is denied outright were never checked, and bad ones would not have run.
    const isUnchecked = found?.tool.storedRule?.approval === "deny";
    return isUnchecked && "problem" in (await checkArguments(found.tool.facts, call.toolCall.argumentsJson))
      ? undefined
      : found;
  }

  #isCounted({ timeMs, circumstances, outcome }: PastCall): boolean {
    // A background call is counted in its child, which has its approvals and its outcome.
    if (outcome === ToolOutcome.PENDING) return false;
    const { startMs, endMs, drafts } = this.plan;
    return timeMs >= startMs && timeMs < endMs && agentIdsOf(circumstances).some((id) => drafts.has(id));
  }

  #isOfVersion({ definitions }: Case): boolean {
    const { callsVersionId } = this.plan;
    return !callsVersionId || definitions.some((definition) => definition?.versionId === callsVersionId);
  }

  /** True for a call of a replay, or of its children, which repeats one that is counted elsewhere. */
  async #isReplayed({ circumstances: { isReplay, rootTurnId } }: PastCall): Promise<boolean> {
    if (isReplay || !rootTurnId) return isReplay;
    if (!this.#replays.has(rootTurnId)) {
      const root = await unlessDeleted(getTurn(this.#reader.queries, this.plan.tenant, rootTurnId));
      this.#replays.set(rootTurnId, root?.settings?.replay !== undefined);
    }
    return this.#replays.get(rootTurnId) === true;
  }

  async #settleBatch(): Promise<void> {
    while (this.#judged < this.#batch.length) {
      await this.#reader.pace();
      withinLimit(() => this.#judgeSome());
      const { slowMs, slowCalls } = ruleTestLimits;
      if (this.#slowCalls > slowCalls)
        throw tooSlow(`more than ${slowMs} ms each to judge over ${slowCalls} calls`, slowCalls);
    }
    for (const item of this.#batch)
      if (item.kind === "call" && item.changes) this.#tally.add(item.found, item.changes);
    this.#batch = [];
    this.#batchCharacters = 0;
    this.#judged = 0;
  }

  /** Judges items for one slice of time. It may be stopped anywhere and called again: an item can be judged twice. */
  #judgeSome(): true {
    const untilMs = performance.now() + sliceMs;
    const before = process.cpuUsage();
    for (const item of this.#batch.slice(this.#judged)) {
      this.#judge(item);
      this.#judged++;
      if (performance.now() >= untilMs) break;
    }
    // A slow call ends its slice. It is counted here because `withinLimit` may run two slices, if one ends just too late.
    if (process.cpuUsage(before).user / 1000 > ruleTestLimits.slowMs) this.#slowCalls++;
    return true;
  }

  #judge(item: Item): void {
    if (item.sessionId !== this.#session.id)
      this.#session = { id: item.sessionId, before: new Grants(), after: new Grants() };
    const { before, after } = this.#session;
    if (item.kind === "revocation") {
      before.revoke(item.toolName);
      after.revoke(item.toolName);
      return;
    }
    const { found } = item;
    const ruleThen = () => found.tool.storedRule ?? this.#past.ruleFor(found);
    const rule = this.plan.againstHistory ? ruleThen() : this.#baseline.ruleFor(found);
    const draft = this.#draft.ruleFor(found);
    if (item.kind === "grant") {
      before.grant(found, rule, item.approval);
      after.grant(found, draft, item.approval);
      return;
    }
    // A limit on delegation, follow-ups or background calls denies a call whatever the rules say.
    const mayBeLimited =
      found.call.outcome === ToolOutcome.DENIED && (isLimited(found) || ruleThen().background);
    if (mayBeLimited && rulingOn(found, ruleThen()).approval !== "deny") return;
    item.changes = changesOf(found, before.fateOf(found, rule), after.fateOf(found, draft));
  }
}

function isLimited({ tool: { facts } }: Case): boolean {
  return facts.origin === "builtin" && ["delegate", "handoff", "follow_up"].includes(facts.name);
}

/** Returns a `pace` that also throws once the client has gone, or the test has run too long. */
function pacerFor(signal: AbortSignal): Reader["pace"] {
  const rest = pacer(sliceMs);
  const limit = ruleTestLimits.runMs;
  const deadlineMs = performance.now() + limit;
  return () => {
    signal.throwIfAborted();
    if (performance.now() < deadlineMs) return rest();
    const message = `The history could not be read in ${limit / 1000} seconds. Test a shorter time range.`;
    throw new Refusal(ErrorReason.LIMIT_EXCEEDED, message, { field: "start_time", limit: String(limit) });
  };
}
