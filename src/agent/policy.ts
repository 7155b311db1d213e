import { mayMatchServer, toolMatcher } from "../config/tool-pattern.js";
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
    this.#rules = rules.map(([pattern, rule]) => ({ pattern, matches: toolMatcher(pattern), rule }));
    this.#fallback = approval;
  }

  /**
   * Each setting comes from the rule that names the tool, else from the first glob that has it, else from
   * the agent, else from a trusted server's hints. A rule that denies wins wherever it stands.
   */
  ruleFor(tool: Tool): EffectiveRule {
    const { hints } = tool;
    const names = namesOf(tool);
    const rules = this.#rules
      .filter(({ matches }) => names.some(matches))
      .sort((a, b) => Number(names.includes(b.pattern)) - Number(names.includes(a.pattern)))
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

  /** The patterns that match none of `tools`, and are not waiting for a server that has yet to be listed. */
  unmatched(tools: readonly Tool[], unlistedServers: readonly string[]): string[] {
    const names = tools.flatMap(namesOf);
    return this.#rules
      .filter(({ matches }) => !names.some(matches))
      .map(({ pattern }) => pattern)
      .filter((pattern) => !unlistedServers.some((server) => mayMatchServer(pattern, server)));
  }
}

function namesOf({ name, originalName = name }: Tool): string[] {
  return [name, originalName];
}

const strictness: readonly ApprovalRule[] = ["never", "required", "deny"];

/** A pinned rule, less any permission that the present one has taken away. */
export function tightened(pinned: EffectiveRule, now: EffectiveRule): EffectiveRule {
  const stricter = strictness.indexOf(now.approval) > strictness.indexOf(pinned.approval) ? now : pinned;
  return { ...pinned, approval: stricter.approval, retrySafe: pinned.retrySafe && now.retrySafe };
}
