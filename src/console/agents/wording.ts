/** Puts a tool's rule into words, for somebody who does not know the configuration's keys. */
import { type AgentTool, ApprovalRule } from "rota/client";
import type { Tone } from "../ui/badge.js";
import { count, dotted, lengthMs, period, plural } from "../ui/format.js";

/** One thing that happens to a tool's calls. */
export interface Clause {
  text: string;
  /** The condition as it was written, which `text` leads up to. */
  condition?: string;
  /** True if the operator has set it, so that no version can loosen it. */
  isOperators?: boolean;
}

export function verdictOf({ approval, askWhen, denyWhen }: AgentTool): { name: string; tone: Tone } {
  if (approval === ApprovalRule.DENY) return { name: "Denied", tone: "bad" };
  if (approval === ApprovalRule.REQUIRED) return { name: "Asks first", tone: "warn" };
  if (askWhen.length > 0) return { name: "Sometimes asks", tone: "warn" };
  return denyWhen.length > 0
    ? { name: "Sometimes denied", tone: "warn" }
    : { name: "Runs unasked", tone: "good" };
}

const mayAsk = ({ approval, askWhen }: AgentTool) =>
  approval === ApprovalRule.REQUIRED || (approval === ApprovalRule.NEVER && askWhen.length > 0);

export function toolTally(tools: AgentTool[]): string {
  const asking = tools.filter(mayAsk).length;
  const denied = tools.filter(({ approval }) => approval === ApprovalRule.DENY).length;
  return dotted(
    tools.length > 0 ? plural(tools.length, "tool") : "None",
    asking > 0 && `${count(asking)} may ask`,
    denied > 0 && `${count(denied)} denied`,
  );
}

/** Returns what happens to a call, in the order in which the server decides it. */
export function clausesOf(tool: AgentTool): Clause[] {
  const { approval, operatorRule: bound } = tool;
  const isOperators = bound?.approval === approval;
  if (approval === ApprovalRule.DENY)
    return [{ text: "Never runs, and the model is not offered it.", isOperators }];
  const each = (key: "denyWhen" | "askWhen" | "approveWhen", text: string) =>
    tool[key].map((condition) => ({ text, condition, isOperators: bound?.[key].includes(condition) }));
  const isRequired = approval === ApprovalRule.REQUIRED;
  const denials = each("denyWhen", "Denied when");
  const asks = each("askWhen", isRequired ? "Asks, even if approved for the session, when" : "Asks when");
  const calls = denials.length + (isRequired ? 0 : asks.length) > 0 ? "Any other call" : "Every call";
  const clauses: (Clause | false | undefined)[] = isRequired
    ? [...denials, { text: `${calls} waits for approval.`, isOperators }, ...asks]
    : [...denials, ...asks, { text: `${calls} runs without asking.` }];
  if (mayAsk(tool))
    clauses.push(
      ...each("approveWhen", "Can be approved only when"),
      tool.approveWhen.length === 0 && { text: "Anyone who may approve calls can approve it." },
      isRequired && {
        text: `${tool.forbidsGrant ? "Cannot" : "Can"} be approved for the rest of a session.`,
        isOperators: bound?.forbidsGrant,
      },
      tool.previewTool !== "" && { text: `The approver is shown what ${tool.previewTool} returns.` },
      tool.expireAfter && {
        text: `A request for approval expires after ${period(lengthMs(tool.expireAfter))}.`,
      },
    );
  return clauses.filter((clause) => clause !== false && clause !== undefined);
}

/** Returns how a call is run once it may be. */
export function conductOf(tool: AgentTool): string[] {
  if (tool.approval === ApprovalRule.DENY || tool.steersLoop) return [];
  return [
    tool.readOnly && "It only reads.",
    tool.background && "It runs in the background.",
    `It may take ${period(lengthMs(tool.timeout))}.`,
    tool.retrySafe && "If its answer is lost, it is run again.",
    tool.verifyTool && `If its answer is lost, ${tool.verifyTool} is asked what happened.`,
    tool.idempotencyArg && `It is given the call's id as ${tool.idempotencyArg}.`,
  ].flatMap((sentence) => sentence || []);
}
