import { type AgentTool, ApprovalRule } from "rota/client";
import { Badge } from "../ui/badge.js";
import { lengthMs, period } from "../ui/format.js";
import { ClauseText } from "./tool-rules.js";
import type { Clause } from "./wording.js";

/** Returns the clauses that hold a tool's calls back. Each is worded alike whatever the others are, so that two rules compare. */
function restrictionsOf(tool: AgentTool): Clause[] {
  if (tool.approval === ApprovalRule.DENY) return [{ text: "Never runs." }];
  const each = (conditions: string[], text: string) => conditions.map((condition) => ({ text, condition }));
  const sentences = [
    tool.approval === ApprovalRule.REQUIRED && "Every call waits for approval.",
    tool.forbidsGrant && "Cannot be approved for the rest of a session.",
    tool.previewTool && `The approver is shown what ${tool.previewTool} returns.`,
    tool.expireAfter && `A request for approval expires after ${period(lengthMs(tool.expireAfter))}.`,
  ];
  return [
    ...each(tool.denyWhen, "Denied when"),
    ...each(tool.askWhen, "Asks when"),
    ...each(tool.approveWhen, "Can be approved only when"),
    ...sentences.flatMap((text) => (text ? { text } : [])),
  ];
}

const keyOf = ({ text, condition }: Clause) => `${text} ${condition}`;

function onlyIn(tool: AgentTool, other: AgentTool): Clause[] {
  const shared = new Set(restrictionsOf(other).map(keyOf));
  return restrictionsOf(tool).filter((clause) => !shared.has(keyOf(clause)));
}

/** Returns the restrictions that a tool loses and gains. One that is gone, or never runs, has lost none. */
export function ruleChanges(before?: AgentTool, after?: AgentTool): { removed: Clause[]; added: Clause[] } {
  if (!before || !after) return { removed: [], added: [] };
  return {
    removed: after.approval === ApprovalRule.DENY ? [] : onlyIn(before, after),
    added: onlyIn(after, before),
  };
}

export function RuleChanges({ removed, added }: ReturnType<typeof ruleChanges>) {
  if (removed.length + added.length === 0) return null;
  return (
    <div className="rule-changes">
      <Removed clauses={removed} />
      {added.map((clause) => (
        <p key={keyOf(clause)} className="rule">
          <Badge tone="good">Added</Badge>{" "}
          <span>
            <ClauseText clause={clause} />
          </span>
        </p>
      ))}
      <small>Its whole rule will be:</small>
    </div>
  );
}

function Removed({ clauses }: { clauses: Clause[] }) {
  return clauses.map((clause) => (
    <p key={keyOf(clause)} className="rule">
      <Badge tone="bad">Removed</Badge>{" "}
      <strong>
        <ClauseText clause={clause} />
      </strong>
    </p>
  ));
}

/** Lists the restrictions that are the published version's and not the operator's, which go when it is withdrawn. */
export function TeamRestrictions({ tools }: { tools: AgentTool[] }) {
  const loosened = tools
    .map((tool) => ({
      name: tool.name,
      ...ruleChanges(tool, { ...tool, ...tool.operatorRule, $typeName: tool.$typeName }),
    }))
    .filter(({ removed }) => removed.length > 0);
  if (loosened.length === 0) return null;
  return (
    <ul className="card tool-rules" aria-label="Tools that change">
      {loosened.map(({ name, removed }) => (
        <li key={name}>
          <strong className="mono">{name}</strong>
          <div className="rule-changes">
            <Removed clauses={removed} />
          </div>
        </li>
      ))}
    </ul>
  );
}
