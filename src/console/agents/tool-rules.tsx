import { ChevronRight, Lock, Search } from "lucide-react";
import type { Agent, AgentTool } from "rota/client";
import { useSearchParams } from "wouter";
import { inWords } from "../common/conditions.js";
import { Badge } from "../ui/badge.js";
import { escapeInvisible } from "../ui/json.js";
import { Notice } from "../ui/states.js";
import { type Clause, clausesOf, conductOf, verdictOf } from "./wording.js";

/** With more tools than this, there is a filter. */
const fewTools = 8;

/** The tools that people must decide on come first, and those that always run come last. */
const rank = (tool: AgentTool) => ["warn", "bad", "good"].indexOf(verdictOf(tool).tone);

export function ToolRules({ agent: { tools, planMode } }: { agent: Agent }) {
  const [params, setParams] = useSearchParams();
  const filter = params.get("tool") ?? "";
  const wanted = filter.trim().toLowerCase();
  const shown = tools
    .filter((tool) => `${tool.name} ${verdictOf(tool).name}`.toLowerCase().includes(wanted))
    .sort((a, b) => rank(a) - rank(b));
  return (
    <section className="agent-section" aria-label="Tools and rules">
      <header>
        <h2 className="spacer">Tools and rules</h2>
        {(tools.length > fewTools || filter) && (
          <label className="search">
            <Search />
            <input
              aria-label="Filter tools"
              placeholder="A name, or “asks”"
              data-keys="/"
              value={filter}
              onChange={({ target }) =>
                setParams({ ...Object.fromEntries(params), tool: target.value }, { replace: true })
              }
            />
          </label>
        )}
      </header>
      {planMode && (
        <Notice>Until a person has approved its plan, it may use only the tools that only read.</Notice>
      )}
      {shown.length === 0 ? (
        <p className="muted">{tools.length > 0 ? "No tool matches." : "It has no tools."}</p>
      ) : (
        <>
          <ul className="card tool-rules">
            {shown.map((tool) => (
              <li key={tool.name} aria-label={tool.name}>
                <details>
                  <summary>
                    <ChevronRight className="twist" /> <strong className="mono">{tool.name}</strong>
                  </summary>
                  {tool.description && <p className="as-written">{tool.description}</p>}
                  <p>{conductOf(tool).join(" ")}</p>
                </details>
                <Rule tool={tool} />
              </li>
            ))}
          </ul>
          <small>
            <Lock /> marks what the operator has set, which no version can loosen. If a condition cannot be
            worked out for a call, a person is asked. When another agent delegates to this one, that agent's
            rules apply as well.
          </small>
        </>
      )}
    </section>
  );
}

/** Says what happens to one tool's calls. */
export function Rule({ tool }: { tool: AgentTool }) {
  const { name, tone } = verdictOf(tool);
  return (
    <div className="rule">
      <Badge tone={tone}>{name}</Badge>
      <div>
        {clausesOf(tool).map((clause) => (
          <p key={`${clause.text} ${clause.condition}`}>
            <ClauseText clause={clause} />
          </p>
        ))}
      </div>
    </div>
  );
}

export function ClauseText({ clause: { text, condition, isOperators } }: { clause: Clause }) {
  const words = condition && inWords(condition);
  return (
    <>
      {text}{" "}
      {words ? (
        <span title={condition}>{words}.</span>
      ) : (
        condition && <code>{escapeInvisible(condition)}</code>
      )}{" "}
      {isOperators && (
        <span className="operators">
          <Lock /> Operator
        </span>
      )}
    </>
  );
}
