import { isJsonObject } from "../../base/objects.js";
import type { ApprovalRule, ToolRule } from "../../config/sections/agents.js";
import { evaluate } from "../../config/values/cel.js";
import type { Variables } from "../../config/values/condition.js";
import { mayMatchServer, toolMatcher } from "../../config/values/tool-pattern.js";
import type { ToolFacts } from "./tool.js";

const defaultTimeoutMs = 5 * 60_000;

export interface EffectiveRule {
  /** What a call needs when no condition holds. */
  readonly approval: ApprovalRule;
  readonly retrySafe: boolean;
  readonly readOnly: boolean;
  readonly timeoutMs: number;
  readonly expireAfterMs?: number;
  readonly askWhen: string[];
  readonly denyWhen: string[];
  readonly approveWhen: string[];
  /** False if no grant may stand in for an approval. */
  readonly forSession: boolean;
  readonly idempotencyArg?: string;
  /** True if that argument is known to reach the tool, and the rule does not forbid sending a call again. */
  readonly resendsWithKey?: boolean;
  /** The rule's `idempotencyArg`, if the tool's schema does not list it. */
  readonly unlistedArg?: string;
  readonly background?: boolean;
  readonly verify?: ToolRule["verify"];
  readonly preview?: ToolRule["preview"];
  /** True if a rule for this very tool wants approval, or it or its server says that it has effects, so that it cannot be a check. */
  readonly isGatedByName?: boolean;
}

type Stated = Partial<EffectiveRule> &
  Pick<EffectiveRule, "askWhen" | "denyWhen" | "approveWhen" | "forSession">;

/** Patterns and their rules, in the order of the configuration, and what a tool needs that none of them settles. */
export interface Rules {
  readonly rules: readonly (readonly [string, ToolRule])[];
  readonly approval?: ApprovalRule;
}

/** An agent's rules for its tools. */
export class Policy {
  readonly #rules: { pattern: string; matches(name: string): boolean; rule: ToolRule }[];
  readonly #fallback: ApprovalRule | undefined;

  constructor({ rules, approval }: Rules) {
    this.#rules = rules.map(([pattern, rule]) => ({ pattern, matches: toolMatcher(pattern), rule }));
    this.#fallback = approval;
  }

  /** Returns a tool's rule: the agent's settings, else a trusted server's or client's hints, else safe defaults. */
  ruleFor(tool: ToolFacts): EffectiveRule {
    const { hints, origin } = tool;
    const said = this.stated(tool);
    return {
      ...said,
      ...keyOf(tool, said),
      isGatedByName: said.isGatedByName || (tool.hasEffects && !said.readOnly) || undefined,
      approval:
        said.approval ?? ((origin && !hints?.needsApproval) || hints?.readOnly ? "never" : "required"),
      retrySafe: said.retrySafe ?? Boolean(hints?.readOnly || hints?.idempotent),
      readOnly: said.readOnly ?? hints?.readOnly ?? false,
      timeoutMs: said.timeoutMs ?? hints?.timeoutMs ?? tool.timeoutMs ?? defaultTimeoutMs,
    };
  }

  /** Tightens a descendant's rule by this agent's explicit settings. Its defaults are not inherited. */
  inherit(rule: EffectiveRule, tool: ToolFacts): EffectiveRule {
    const said = this.stated(tool);
    const expiries = [rule.expireAfterMs, said.expireAfterMs].filter((ms) => ms !== undefined);
    const key = rule.idempotencyArg ? rule : keyOf(tool, said);
    return {
      ...tightened(rule, {
        ...rule,
        idempotencyArg: key.idempotencyArg,
        resendsWithKey: key.resendsWithKey && said.retrySafe !== false,
        verify: rule.verify ?? said.verify,
        preview: said.preview,
        approveWhen: said.approveWhen,
        forSession: said.forSession,
        isGatedByName: said.isGatedByName,
        approval: said.approval ?? "never",
        retrySafe: said.retrySafe ?? true,
        readOnly: said.readOnly ?? true,
        askWhen: said.askWhen,
        denyWhen: said.denyWhen,
      }),
      expireAfterMs: expiries.length > 0 ? Math.min(...expiries) : undefined,
    };
  }

  /** Adds this agent's denials for the tool to the rule of an agent that it has handed over to. */
  handOver(rule: EffectiveRule, tool: ToolFacts): EffectiveRule {
    const names = namesOf(tool);
    const rules = this.#rules.filter(({ matches }) => names.some(matches)).map((each) => each.rule);
    return {
      ...rule,
      approval: rules.some(({ approval }) => approval === "deny") ? "deny" : rule.approval,
      denyWhen: distinct([...rule.denyWhen, ...rules.flatMap(({ denyWhen }) => denyWhen ?? [])]),
    };
  }

  /** Returns the patterns that match none of `tools`, except those that may match a server not yet listed. */
  unmatched(tools: readonly ToolFacts[], unlistedServers: readonly string[]): string[] {
    const names = tools.flatMap(namesOf);
    return this.#rules
      .filter(({ matches }) => !names.some(matches))
      .map(({ pattern }) => pattern)
      .filter((pattern) => !unlistedServers.some((server) => mayMatchServer(pattern, server)));
  }

  /**
   * Returns the agent's explicit settings for a tool. Each comes from the rule that names the tool, else the first
   * glob that sets it, else the agent. Denials and conditions apply from every matching rule.
   */
  stated(tool: ToolFacts): Stated {
    const names = namesOf(tool);
    const rules = this.#rules
      .filter(({ matches }) => names.some(matches))
      .sort((a, b) => Number(names.includes(b.pattern)) - Number(names.includes(a.pattern)))
      .map(({ rule }): ToolRule => (rule.askWhen ? { ...rule, approval: rule.approval ?? "never" } : rule));
    const setting = <Key extends keyof ToolRule>(key: Key) =>
      rules.find((rule) => rule[key] !== undefined)?.[key];
    const denied = rules.some((rule) => rule.approval === "deny");
    const own = this.#rules.find(({ pattern }) => names.includes(pattern))?.rule;
    // A rule that says how this very tool is approved means that it is.
    const implied = own?.preview || own?.approveWhen ? "required" : undefined;
    const fallback = implied ?? (tool.origin === "builtin" ? undefined : this.#fallback);
    const retry = setting("retry");
    return {
      approval: denied ? "deny" : (setting("approval") ?? fallback),
      retrySafe: retry && retry === "safe",
      readOnly: setting("readOnly"),
      timeoutMs: setting("timeout"),
      expireAfterMs: setting("expireAfter"),
      askWhen: distinct(rules.flatMap((rule) => rule.askWhen ?? [])),
      denyWhen: distinct(rules.flatMap((rule) => rule.denyWhen ?? [])),
      approveWhen: distinct(rules.flatMap((rule) => rule.approveWhen ?? [])),
      forSession: rules.every((rule) => rule.forSession !== false),
      idempotencyArg: setting("idempotencyArg"),
      background: setting("background"),
      verify: setting("verify"),
      preview: setting("preview"),
      isGatedByName: (own?.approval ?? implied) === "required" || own?.readOnly === false || undefined,
    };
  }
}

/**
 * Returns how a rule's idempotency argument applies to a tool. One that the tool's schema does not list may be ignored
 * by its server, so it is sent if the schema lets it through, and is not relied on.
 */
function keyOf(
  tool: ToolFacts,
  { idempotencyArg, retrySafe }: Stated,
): Pick<EffectiveRule, "idempotencyArg" | "resendsWithKey" | "unlistedArg"> {
  if (!idempotencyArg) return {};
  const isListed = takesArgument(tool, idempotencyArg);
  return {
    idempotencyArg: isListed || tool.inputSchema.additionalProperties !== false ? idempotencyArg : undefined,
    resendsWithKey: isListed && retrySafe !== false,
    unlistedArg: isListed ? undefined : idempotencyArg,
  };
}

/** True if the tool's schema lists the argument, or says nothing at all about its arguments. */
function takesArgument({ inputSchema }: ToolFacts, name: string): boolean {
  const { properties } = inputSchema;
  if (isJsonObject(properties)) return Object.hasOwn(properties, name);
  return Object.keys(inputSchema).every((keyword) => keyword === "type");
}

function namesOf({ name, originalName = name }: ToolFacts): string[] {
  return [name, originalName];
}

function distinct(conditions: string[]): string[] {
  return [...new Set(conditions)];
}

const strictness: readonly ApprovalRule[] = ["never", "required", "deny"];

/**
 * Returns the pinned rule, minus any permission that the current rule has taken away. What settles an unknown outcome
 * is always the current rule's, because it says how the tool behaves today.
 */
export function tightened(pinned: EffectiveRule, now: EffectiveRule): EffectiveRule {
  const stricter = strictness.indexOf(now.approval) > strictness.indexOf(pinned.approval) ? now : pinned;
  return {
    ...pinned,
    approval: stricter.approval,
    retrySafe: pinned.retrySafe && now.retrySafe,
    readOnly: pinned.readOnly && now.readOnly,
    askWhen: distinct([...pinned.askWhen, ...now.askWhen]),
    denyWhen: distinct([...pinned.denyWhen, ...now.denyWhen]),
    approveWhen: distinct([...pinned.approveWhen, ...now.approveWhen]),
    forSession: pinned.forSession && now.forSession,
    idempotencyArg: now.idempotencyArg,
    resendsWithKey: now.resendsWithKey,
    verify: now.verify,
    preview: now.preview ?? pinned.preview,
    isGatedByName: pinned.isGatedByName || now.isGatedByName,
  };
}

/** What a rule's conditions can see of a call. */
export interface CallFacts {
  readonly tool: string;
  readonly args: Record<string, unknown>;
  readonly userId: string;
  readonly context?: Record<string, unknown>;
  readonly state?: Record<string, unknown>;
}

export function variablesFor({ tool, args, userId, context = {}, state = {} }: CallFacts): Variables<"tool"> {
  return { tool, args, userId, context, state };
}

interface Assessment {
  readonly approval: ApprovalRule;
  /** A sentence for the approver, or for the model if the call is denied. */
  readonly reason: string;
  /** True if a grant for the session may replace the approval. */
  readonly grantable: boolean;
}

/** Evaluates a rule and its conditions for one call. */
export function assess(rule: EffectiveRule, facts: CallFacts): Assessment {
  const { tool } = facts;
  const deny = (reason: string): Assessment => ({ approval: "deny", reason, grantable: false });
  if (rule.approval === "deny") return deny(`The agent's rules do not allow ${tool}.`);

  const variables = variablesFor(facts);
  const find = (source: string) => ({ source, ...evaluate(source, variables) });
  const denials = rule.denyWhen.map(find);
  const denial = denials.find(({ holds }) => holds);
  if (denial) return deny(`The agent's rules do not allow ${tool} when ${denial.source}.`);
  // Otherwise a model could turn a denial into a question by padding its arguments.
  const slow = denials.find(({ isTooSlow }) => isTooSlow);
  if (slow) return deny(`The arguments are too large to be checked against ${slow.source}. Send less.`);

  const asks = rule.askWhen.map(find);
  const broken = [...denials, ...asks].find(({ error }) => error !== undefined);
  if (broken) {
    const reason = `The condition ${broken.source} on ${tool} could not be evaluated: ${broken.error}.`;
    return { approval: "required", reason, grantable: false };
  }
  const ask = asks.find(({ holds }) => holds);
  if (!ask && rule.approval === "never") {
    return { approval: "never", reason: `The agent's rules let ${tool} run unasked.`, grantable: true };
  }
  const reason = `The agent's rules require approval for ${tool}${ask ? ` when ${ask.source}` : ""}.`;
  return { approval: "required", reason, grantable: !ask };
}
