import { CircleHelp, KeyRound, ListChecks, type LucideIcon, ShieldCheck, TriangleAlert } from "lucide-react";
import { type Approval, ApprovalKind, ApprovalState } from "rota/client";
import type { Tone } from "../ui/badge.js";
import { humanize, stripMarkdown } from "../ui/format.js";
import { argumentsPreview } from "../ui/json.js";

interface ApprovalSummary {
  icon: LucideIcon;
  tone: Tone;
  title: string;
  detail: string;
}

export function summaryOf({ kind, toolCall, prompt, server }: Approval): ApprovalSummary {
  const tool = toolCall?.name ?? "a tool";
  const detail = argumentsPreview(toolCall?.argumentsJson ?? "");
  switch (kind) {
    case ApprovalKind.QUESTION:
      return {
        icon: CircleHelp,
        tone: "busy",
        title: server ? `Answer ${server}` : "Answer a question",
        detail: prompt,
      };
    case ApprovalKind.SIGN_IN:
      return {
        icon: KeyRound,
        tone: "warn",
        title: `Sign in to ${server}`,
        detail: "The agent waits to use it.",
      };
    case ApprovalKind.PLAN:
      return { icon: ListChecks, tone: "busy", title: "Review a plan", detail: stripMarkdown(prompt) };
    case ApprovalKind.UNKNOWN_OUTCOME:
      return { icon: TriangleAlert, tone: "bad", title: `Did ${tool} happen?`, detail };
    default:
      return { icon: ShieldCheck, tone: "warn", title: `Run ${tool}`, detail };
  }
}

const formRemark = (json: string) => argumentsPreview(json) || undefined;

/** Returns the arguments that the approver put in place of the agent's, or "" if they did not. */
export const editOf = ({ decision }: Approval) =>
  decision.case === "approve" ? decision.value.argumentsJson : "";

/** Describes how an approval was closed, with the feedback or answer that was given. */
export function verdictOf({ kind, state, decision, actor, credentialId, server }: Approval): {
  tone: Tone;
  text: string;
  remark?: string;
} {
  const by = actor && ` by ${actor}`;
  const isRequest = kind === ApprovalKind.QUESTION || kind === ApprovalKind.SIGN_IN;
  const wasUnknown = kind === ApprovalKind.UNKNOWN_OUTCOME;
  switch (decision.case) {
    case "approve": {
      // This only has Rota look for a sign-in. Rota does so itself, under no name, when one is made.
      if (kind === ApprovalKind.SIGN_IN)
        return { tone: "plain", text: actor || credentialId ? `Checked again${by}` : "Checked" };
      const { argumentsJson, forSession } = decision.value;
      return {
        tone: "good",
        text: `Approved${argumentsJson && " with edits"}${forSession ? " for the session" : ""}${by}`,
      };
    }
    case "reject":
      return {
        tone: wasUnknown || isRequest ? "plain" : "bad",
        text: (wasUnknown ? "Marked as not done" : isRequest ? "Declined" : "Rejected") + by,
        remark: decision.value.feedback,
      };
    case "answer":
      return {
        tone: "good",
        text: (wasUnknown ? "Marked as done" : "Answered") + by,
        remark: server && !wasUnknown ? formRemark(decision.value.text) : decision.value.text,
      };
    case "retry":
      return { tone: "warn", text: `Run again${by}` };
    case undefined:
      return { tone: "plain", text: humanize(ApprovalState[state]) + by };
  }
}
