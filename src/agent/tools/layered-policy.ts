/**
 * The rules of an agent that a tenant has had a hand in. The operator's rules always apply: a version that is laid over a
 * configured agent can only tighten that agent's, and a server that any version takes up brings the rules that the
 * configured agents have for it.
 */

import { wireName } from "../models/wire-name.js";
import { type EffectiveRule, Policy, type Rules } from "./policy.js";
import type { ToolFacts } from "./tool.js";

export interface LayeredRules extends Rules {
  /** Set if a tenant's version defines the agent. */
  readonly versionId?: string;
  /** That version's rules, if it is laid over a configured agent. `rules` and `approval` are then that agent's. */
  readonly overlay?: Rules;
  /** Other configured agents' rules, each for the tools whose names have one of its prefixes. */
  readonly borrowed?: readonly (Rules & { readonly prefixes: readonly string[] })[];
}

export type ToolPolicy = Pick<Policy, "ruleFor" | "inherit" | "handOver">;

const unrestricted: EffectiveRule = {
  approval: "never",
  retrySafe: true,
  readOnly: true,
  timeoutMs: 0,
  askWhen: [],
  denyWhen: [],
  approveWhen: [],
  forSession: true,
};

export function policyOf(rules: LayeredRules): ToolPolicy {
  return rules.versionId ? new LayeredPolicy(rules) : new Policy(rules);
}

/** Returns a function that gives the part of a tool's rule that is the operator's, which no version can loosen. */
export function operatorRulesOf(rules: LayeredRules): (tool: ToolFacts) => EffectiveRule {
  const policy = rules.versionId ? new LayeredPolicy(rules) : new Policy(rules);
  return (tool) => (policy instanceof LayeredPolicy ? policy.boundFor(tool) : policy.ruleFor(tool));
}

class LayeredPolicy implements ToolPolicy {
  readonly #own: Policy;
  readonly #overlay: Policy | undefined;
  readonly #borrowed: { prefixes: readonly string[]; policy: Policy }[];
  /** The tools that the operator's rules name in a check, which says that they are read-only. */
  readonly #checkTools: ReadonlySet<string>;

  constructor(layers: LayeredRules) {
    const { overlay, borrowed = [] } = layers;
    this.#own = new Policy(layers);
    this.#overlay = overlay && new Policy(overlay);
    this.#borrowed = borrowed.map((each) => ({ prefixes: each.prefixes, policy: new Policy(each) }));
    const operators = [...(overlay ? [layers] : []), ...borrowed].flatMap(({ rules }) => rules);
    const checks = operators.flatMap(([, { verify, preview }]) => [verify, preview]);
    this.#checkTools = new Set(checks.flatMap((check) => (check ? wireName(check.tool) : [])));
  }

  /** Returns what the operator's rules alone make of a tool. */
  boundFor(tool: ToolFacts): EffectiveRule {
    return this.#withBorrowed(this.#overlay ? this.#own.ruleFor(tool) : unrestricted, tool);
  }

  ruleFor(tool: ToolFacts): EffectiveRule {
    const bound = this.boundFor(tool);
    const rule = this.#overlay
      ? layOver(bound, this.#overlay, tool)
      : this.#withBorrowed(this.#own.ruleFor(tool), tool);
    // Otherwise a version could run a gated tool unasked, by naming it in a check.
    const isGated = bound.approval === "required" && !this.#checkTools.has(tool.name);
    return isGated ? { ...rule, isGatedByName: true } : rule;
  }

  /** A descendant may be the operator's agent, so the tenant's rules only tighten it, as they would a base. */
  inherit(rule: EffectiveRule, tool: ToolFacts): EffectiveRule {
    const bound = this.#withBorrowed(this.#overlay ? this.#own.inherit(rule, tool) : rule, tool);
    const tightened = layOver(bound, this.#overlay ?? this.#own, tool);
    // A preview of the tenant's could name any gated tool of the descendant's, so only the operator's is made.
    return { ...tightened, preview: bound.preview };
  }

  handOver(rule: EffectiveRule, tool: ToolFacts): EffectiveRule {
    const policies = [this.#own, this.#overlay ?? [], this.#borrowedFor(tool)].flat();
    return policies.reduce((each, policy) => policy.handOver(each, tool), rule);
  }

  #withBorrowed(rule: EffectiveRule, tool: ToolFacts): EffectiveRule {
    return this.#borrowedFor(tool).reduce((each, policy) => policy.inherit(each, tool), rule);
  }

  #borrowedFor({ name, originalName = name }: ToolFacts): Policy[] {
    return this.#borrowed.flatMap(({ prefixes, policy }) =>
      prefixes.some((prefix) => originalName.startsWith(prefix)) ? policy : [],
    );
  }
}

/** Tightens the operator's rule by a tenant's. Only the operator can say that a lost call may settle itself. */
function layOver(bound: EffectiveRule, overlay: Policy, tool: ToolFacts): EffectiveRule {
  const { retrySafe, timeoutMs = Infinity, preview, background } = overlay.stated(tool);
  return {
    ...overlay.inherit(bound, tool),
    idempotencyArg: bound.idempotencyArg,
    resendsWithKey: bound.resendsWithKey && retrySafe !== false,
    verify: bound.verify,
    background: background ?? bound.background,
    preview: bound.preview ?? preview,
    timeoutMs: Math.min(bound.timeoutMs, timeoutMs),
  };
}
