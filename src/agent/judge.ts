import { ToolOutcome } from "../contract.js";
import { limits } from "../limits.js";
import type { Verdict } from "../session/calls.js";
import type { OpenCall } from "../session/head.js";
import { clip } from "../text.js";
import { checkArguments } from "../tools/arguments.js";
import type { Definition } from "./definition.js";
import { type Entry, outageOf, type Tools } from "./toolbox.js";

/** A verdict, and for a call that may run, what to run. */
export interface Judgement {
  readonly verdict: Verdict;
  readonly run?: { readonly entry: Entry; readonly args: Record<string, unknown> };
}

export type CallToJudge = Pick<OpenCall, "id" | "name" | "argumentsJson">;

/** What should happen to a call that has not been started, or may be started again. */
export function judge(call: CallToJudge, tools: Tools): Judgement {
  const entry = tools.byName.get(call.name);
  if (!entry) {
    const outage = outageOf(tools, call.name);
    return outage
      ? refuse(call, ToolOutcome.FAILED, outage)
      : refuse(call, ToolOutcome.INVALID, `there is no tool ${JSON.stringify(call.name)}.`);
  }
  const { tool, rule, revision: toolRevision } = entry;
  if (rule.approval === "deny")
    return refuse(call, ToolOutcome.DENIED, `the operator does not allow ${tool.name}.`);
  const checked = checkArguments(tool, call.argumentsJson);
  if ("problem" in checked) return refuse(call, ToolOutcome.INVALID, checked.problem);
  return {
    verdict: { callId: call.id, action: "run", toolRevision, needsApproval: rule.approval === "required" },
    run: { entry, args: checked.args },
  };
}

/** What should happen to a call that was started and will get no answer. */
export function judgeUnanswered(
  call: OpenCall,
  tools: Tools,
  definition: Definition,
  why: string,
): Judgement {
  const entry = tools.byName.get(call.name);
  if (entry?.rule.retrySafe && call.attempts < limits.safeAttempts) return judge(call, tools);
  const action = definition.onUnknownOutcome === "ask" ? "askOutcome" : "tellOutcome";
  return {
    verdict: { callId: call.id, action, toolRevision: entry?.revision ?? call.approvedRevision ?? "", why },
  };
}

export function refuse(call: CallToJudge, outcome: ToolOutcome, why: string): Judgement {
  return { verdict: { callId: call.id, action: "refuse", outcome, why: clip(why, limits.noteBytes) } };
}
