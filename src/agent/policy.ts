import picomatch from "picomatch";
import type { Tool } from "../tools/tool.js";
import type { ApprovalRule, Definition, ToolRule } from "./definition.js";

const defaultTimeoutMs = 5 * 60_000;

export interface EffectiveRule {
  readonly approval: ApprovalRule;
  readonly retrySafe: boolean;
  readonly timeoutMs: number;
}

/** An agent's rules for its tools. */
export class Policy {
  readonly #rules: { pattern: string; matches(name: string): boolean; rule: ToolRule }[];
  readonly #fallback: ApprovalRule | undefined;

  constructor({ rules, approval }: Definition) {
    this.#rules = rules.map(([pattern, rule]) => ({ pattern, matches: picomatch(pattern), rule }));
    this.#fallback = approval;
  }

  /**
   * Each setting comes from the rule that names the tool, else from the first glob that has it, else from
   * the agent, else from a trusted server's hints. A rule that denies wins wherever it stands.
   */
  ruleFor({ name, hints }: Pick<Tool, "name" | "hints">): EffectiveRule {
    const rules = this.#rules
      .filter(({ matches }) => matches(name))
      .sort((a, b) => Number(b.pattern === name) - Number(a.pattern === name))
      .map(({ rule }) => rule);
    const setting = <Key extends keyof ToolRule>(key: Key) => rules.find((rule) => rule[key])?.[key];
    const denied = rules.some((rule) => rule.approval === "deny");
    const retry = setting("retry");
    return {
      approval: denied
        ? "deny"
        : (setting("approval") ?? this.#fallback ?? (hints?.readOnly ? "never" : "required")),
      retrySafe: retry ? retry === "safe" : Boolean(hints?.readOnly || hints?.idempotent),
      timeoutMs: setting("timeout") ?? defaultTimeoutMs,
    };
  }
}
