import { CheckKind, ToolOutcome } from "../../../base/contract.js";
import { limits } from "../../../base/limits.js";
import { clip } from "../../../base/text.js";
import type { Effect, Gate, Verdict } from "../../../engine/session/commands/calls.js";
import type { ActiveTurn, Head, OpenCall } from "../../../engine/session/state/head.js";
import { steersLoop } from "../../catalog/builtins.js";
import { approverProblem } from "../../tools/approvers.js";
import { checkArguments } from "../../tools/arguments.js";
import { withExpiry } from "../../tools/own-loop.js";
import { assess, type CallFacts, type EffectiveRule } from "../../tools/policy.js";
import type { Tool } from "../../tools/tool.js";
import { type Entry, outageOf, type Tools } from "../../tools/toolbox.js";
import type { Assignment } from "../assignment/assignment.js";
import { callKey, unknownCalls } from "../assignment/replaced-effects.js";
import { planCheck } from "./checks.js";
import { detachmentOf, effectOf } from "./effect.js";

/** A verdict, and for a call that this node may run, what to run. */
export interface Judgement {
  readonly verdict: Verdict;
  readonly run?: {
    readonly tool: Tool;
    readonly rule: Entry["rule"];
    readonly args: Record<string, unknown>;
  };
}

type CallToJudge = Pick<
  OpenCall,
  "id" | "name" | "argumentsJson" | "approvedRevision" | "approver" | "check"
> & { attempts?: number };

export interface Situation {
  readonly assignment: Assignment;
  readonly tools: Tools;
  readonly turn: ActiveTurn;
  readonly grants: Head["grants"];
  /** How many calls of the step are open. */
  readonly openCalls: number;
}

/** Decides what happens to a call that has not been started, or may be started again. */
export async function judge(call: CallToJudge, situation: Situation): Promise<Judgement> {
  const { assignment, tools, turn } = situation;
  const found = tools.byName.get(call.name);
  const isOutsideLoop = call.check || (assignment.directCall && !assignment.isBackground);
  if (!found || (isOutsideLoop && steersLoop(found.tool))) {
    const outage = outageOf(tools, call.name);
    return outage
      ? refuse(call, ToolOutcome.FAILED, outage)
      : refuse(call, ToolOutcome.INVALID, `there is no tool ${JSON.stringify(call.name)}.`);
  }
  const entry = entryFor(call, found, assignment);
  const { tool, rule } = entry;
  const key = { arg: rule.idempotencyArg, callId: call.id };
  const checked =
    rule.approval === "deny" ? { args: {} } : await checkArguments(tool, call.argumentsJson, key);
  if ("problem" in checked) return refuse(call, ToolOutcome.INVALID, checked.problem);
  const args = ("run" in tool && tool.tidy?.(checked.args)) || checked.args;
  const { userId, context, state, definition } = assignment;
  const facts = { tool: tool.name, args, userId, context, state };
  const { approval, reason, grantable } = assess(rule, facts);
  if (approval === "deny" || (call.check && approval === "required"))
    return refuse(call, ToolOutcome.DENIED, reason);
  // A background call's parent has already been held to its plan, and no plan holds back an agent's own loop.
  const isExempt = rule.readOnly || assignment.isBackground || tool.origin === "loop";
  if (definition.planMode && !turn.planApproved && !isExempt) {
    return refuse(
      call,
      ToolOutcome.DENIED,
      `nothing may be changed until a plan is approved.${assignment.directCall ? "" : " Call propose_plan first."}`,
    );
  }
  const effect = effectOf(entry, args, assignment, situation.openCalls);
  if (effect.kind === "refused") return refuse(call, effect.outcome, effect.why);
  // The child that makes the call judges it again, and is the one to wait for any approval.
  const detachment =
    call.attempts || call.approvedRevision !== undefined ? undefined : detachmentOf(entry, assignment);
  if (detachment)
    return { verdict: { callId: call.id, action: "allow", effect: detachment, ...termsOf(entry) } };
  // A question or a plan goes to a person anyway.
  const isGated = approval === "required" && effect.kind !== "ask";
  const warning = repeatWarning(call, entry, effect, assignment);
  const asked = isGated ? { reason: clip(reason, limits.noteBytes), grantable } : undefined;
  const base = warning ? { reason: warning, grantable: false } : asked;
  const gate = base && withApprovers(base, call, entry, facts, situation);
  const preview =
    rule.preview && (gate || call.approvedRevision !== undefined)
      ? await planCheck(
          CheckKind.PREVIEW,
          { ...rule.preview, expression: rule.preview.compare },
          call,
          assignment,
        )
      : undefined;
  const terms = termsOf(tool.origin === "loop" ? withExpiry(entry, args) : entry);
  return {
    verdict: { callId: call.id, action: "allow", effect, gate, preview, ...terms },
    run: "run" in tool ? { tool, rule, args } : undefined,
  };
}

/** Returns a tool with its rule as that applies to one call. */
function entryFor({ check }: Pick<OpenCall, "check">, entry: Entry, { isBackground }: Assignment): Entry {
  if (check) return { ...entry, rule: asCheck(entry.rule) };
  // A grant would be for the child's session, which makes no other call.
  return isBackground ? { ...entry, rule: { ...entry.rule, forSession: false } } : entry;
}

/** Returns the terms of any approval about a call to the tool. */
export function termsOf({ rule, revision }: Entry) {
  const { expireAfterMs, approveWhen, forSession } = rule;
  return { toolRevision: revision, expireAfterMs, approveWhen, forbidsGrant: !forSession };
}

/**
 * Returns the rule for a check. Naming a tool in `preview` or `verify` says that it is read-only and needs no approval,
 * which overrides a default or a glob, and nothing that is said of that tool itself or of the call's arguments.
 */
function asCheck({ approval, isGatedByName, askWhen, denyWhen, timeoutMs }: EffectiveRule): EffectiveRule {
  return {
    approval: approval === "deny" ? "deny" : isGatedByName ? "required" : "never",
    askWhen,
    denyWhen,
    timeoutMs,
    readOnly: true,
    retrySafe: true,
    approveWhen: [],
    forSession: false,
  };
}

/**
 * Holds the call's approval, and any grant, to the rule's `approveWhen` as it is now and with the arguments that would
 * run. ResolveApproval has checked it too, but only here does every route pass.
 */
function withApprovers(
  gate: { reason: string; grantable: boolean },
  { approvedRevision, approver }: CallToJudge,
  { rule: { approveWhen, forSession }, revision }: Entry,
  facts: CallFacts,
  { grants }: Situation,
): Gate {
  const grantable = gate.grantable && forSession;
  if (approveWhen.length === 0) return { ...gate, grantable };
  const grant = grantable ? grants.find((each) => each.revision === revision) : undefined;
  const problem = approvedRevision === undefined ? undefined : approverProblem(approveWhen, approver, facts);
  return {
    reason: gate.reason,
    grantable: grant && !approverProblem(approveWhen, grant.approver, facts) ? grant.approvalId : false,
    wrongApprover: problem && clip(`The call must be approved again. ${problem}`, limits.noteBytes),
  };
}

/** Warns of a call that a replaced turn made, unless it is retry-safe. A delegation is checked in its child. */
function repeatWarning(
  call: CallToJudge,
  { rule }: Entry,
  { kind }: Effect,
  { replacedEffects }: Assignment,
): string | undefined {
  if (replacedEffects.size === 0 || rule.readOnly || rule.retrySafe) return undefined;
  if (kind !== "run" && kind !== "offer") return undefined;
  if (replacedEffects.has(callKey(call, rule.idempotencyArg)))
    return `The turn that this one replaces has already made this call to ${call.name}, and that is not undone.`;
  return replacedEffects.has(unknownCalls)
    ? `A turn that this one replaces, or a child of it, has been deleted, and may have made this call to ${call.name}.`
    : undefined;
}

export function refuse(call: CallToJudge, outcome: ToolOutcome, why: string): Judgement {
  return { verdict: { callId: call.id, action: "refuse", outcome, why: clip(why, limits.noteBytes) } };
}
