import { type ReactNode, useState } from "react";
import type { Agent, Limits } from "rota/client";
import { Link } from "wouter";
import { Button } from "../ui/button.js";
import { cost, dotted, lengthMs, period, plural } from "../ui/format.js";
import { escapeInvisible } from "../ui/json.js";
import { Notice } from "../ui/states.js";
import { ToolRules } from "./tool-rules.js";

/** Says why an agent cannot run, or what it runs without. */
export function Shortfalls({ agent }: { agent: Agent }) {
  const unreachable = agent.unreachableServers.map(
    (name) => `The MCP server "${name}" cannot be reached, so its tools are not listed.`,
  );
  const warnings = [...agent.warnings, ...unreachable];
  if (agent.inactiveReason)
    return <Notice tone={agent.versionId ? "bad" : "warn"}>It cannot run. {agent.inactiveReason}</Notice>;
  if (warnings.length === 0) return null;
  return (
    <Notice tone="warn">
      {[...new Set(warnings)].map((warning) => (
        <p key={warning}>{warning}</p>
      ))}
    </Notice>
  );
}

/** Shows an agent's model, instructions and tools, as new turns would get them. */
export function Profile({ agent }: { agent: Agent }) {
  if (agent.inactiveReason) return null;
  const [name, ...fallbacks] = agent.modelNames;
  const links = (ids: string[]) =>
    ids.length > 0 && (
      <span className="actions">
        {ids.map((id) => (
          <Link key={id} href={`/agents/${id}`} className="link">
            {id}
          </Link>
        ))}
      </span>
    );
  const facts: [string, ReactNode][] = [
    ["Purpose", agent.description],
    [
      "Model",
      name
        ? dotted(name, agent.provider, agent.model !== name && agent.model)
        : "None: another service runs it",
    ],
    ["Falls back to", fallbacks.join(", then ")],
    ["Each turn", limitsText(agent.limits)],
    ["Delegates to", links(agent.delegates)],
    ["Hands over to", links(agent.handoffs)],
    ["Skills", agent.skills.join(", ")],
    ["Callers may set", agent.allowedOverrides.join(", ")],
  ];
  return (
    <>
      <dl className="card facts agent-facts">
        {facts.map(
          ([term, value]) =>
            value && (
              <div key={term}>
                <dt>{term}</dt>
                <dd>{value}</dd>
              </div>
            ),
        )}
      </dl>
      <Instructions text={agent.instructions} />
      <ToolRules agent={agent} />
    </>
  );
}

/** Long instructions are folded, so that the rules below them stay within reach. */
function Instructions({ text }: { text: string }) {
  const [isOpen, setIsOpen] = useState(false);
  const isLong = text.length > 1200 || text.split("\n").length > 12;
  return (
    <section className="agent-section" aria-label="Instructions">
      <header>
        <h2 className="spacer">Instructions</h2>
        {isLong && <Button onClick={() => setIsOpen(!isOpen)}>{isOpen ? "Show less" : "Show all"}</Button>}
      </header>
      <p className={text ? "card instructions as-written" : "muted"} data-folded={isLong && !isOpen}>
        {escapeInvisible(text.replaceAll("\r\n", "\n")) || "It has none."}
      </p>
    </section>
  );
}

export function limitsText(limits: Limits | undefined): string {
  if (!limits) return "";
  const { maxSteps, maxTokens, maxCost, maxRunDuration } = limits;
  return `At most ${dotted(
    plural(maxSteps, "model call"),
    maxTokens > 0n && plural(maxTokens, "token"),
    maxCost > 0 && `a cost of ${cost(maxCost)}`,
    `${period(lengthMs(maxRunDuration))} of work`,
  )}`;
}
