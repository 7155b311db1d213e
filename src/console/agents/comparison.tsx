import type { Agent, AgentTool } from "rota/client";
import { useSearchParams } from "wouter";
import { plural } from "../ui/format.js";
import { Loaded, Notice } from "../ui/states.js";
import { fullTime } from "../ui/time.js";
import { asYaml } from "./definition.js";
import { Diff } from "./diff.js";
import { limitsText } from "./profile.js";
import { useVersion, useVersions, versionName, versionsPerPage } from "./queries.js";
import { RuleChanges, ruleChanges } from "./rule-changes.js";
import { Rule } from "./tool-rules.js";
import { clausesOf, conductOf, verdictOf } from "./wording.js";

/** Compares a definition with the published version's, or with the one that the address names. */
export function Comparison({ agent, json }: { agent: Agent; json: string }) {
  const [params, setParams] = useSearchParams();
  const chosen = params.get("against") ?? "";
  const against = useVersion(agent.id, chosen || agent.versionId);
  const { versions = [], nextPageToken } = useVersions(agent.id).data ?? {};
  const linked = chosen && !versions.some(({ id }) => id === chosen) ? against.data?.version : undefined;
  const unpublished = agent.configured ? "the operator's agent alone" : "nothing, as none is published";
  return (
    <section className="agent-section" aria-label="Differences">
      <header>
        <h2 className="spacer">Differences</h2>
        <label className="check">
          Against
          <select
            value={chosen}
            onChange={({ target }) =>
              setParams({ ...Object.fromEntries(params), against: target.value }, { replace: true })
            }
          >
            <option value="">{agent.versionId ? "the published version" : unpublished}</option>
            {[...versions, ...(linked ? [linked] : [])].map((version) => (
              <option key={version.id} value={version.id}>
                {versionName(version).slice(0, 60)} · {fullTime(version.createTime)}
              </option>
            ))}
            {nextPageToken && (
              <option disabled>
                Only the newest {versionsPerPage} are listed; open an older one to compare from it
              </option>
            )}
          </select>
        </label>
      </header>
      <Loaded query={against}>
        {({ version }) => {
          const before = version?.definitionJson;
          return (
            <Diff before={asYaml(chosen ? before : withReplaced(agent, json, before))} after={asYaml(json)} />
          );
        }}
      </Loaded>
    </section>
  );
}

/** Adds the operator's instructions to the published definition if the next replaces them, so that they show as removed. */
function withReplaced({ instructions }: Agent, nextJson: string, publishedJson = "{}"): string {
  if (!instructions || !("instructions" in JSON.parse(nextJson))) return publishedJson;
  return JSON.stringify({ instructions, ...JSON.parse(publishedJson) });
}

const facets: Record<string, (agent: Agent) => unknown> = {
  instructions: (agent) => agent.instructions,
  models: (agent) => agent.modelNames,
  limits: (agent) => limitsText(agent.limits),
  skills: (agent) => agent.skills,
  "plan mode": (agent) => agent.planMode,
};

/**
 * Says how an agent would act differently. A definition's diff cannot show that, because a key that it leaves out falls
 * back to the operator's.
 */
export function Effects({ now, next }: { now: Agent; next: Agent }) {
  const differ = (a: unknown, b: unknown) => JSON.stringify(a) !== JSON.stringify(b);
  const toolOf = ({ tools }: Agent, name: string) => tools.find((tool) => tool.name === name);
  const wordsOf = (tool?: AgentTool) => tool && [clausesOf(tool), conductOf(tool)];
  const names = [...new Set([...next.tools, ...now.tools].map(({ name }) => name))];
  const tools = names
    .map((name) => ({ name, before: toolOf(now, name), after: toolOf(next, name) }))
    .filter(({ before, after }) => differ(wordsOf(before), wordsOf(after)))
    .map((tool) => ({ ...tool, ...ruleChanges(tool.before, tool.after) }))
    .sort((a, b) => b.removed.length - a.removed.length);
  const removedCount = tools.flatMap(({ removed }) => removed).length;
  const changed = Object.entries(facets).flatMap(([name, of]) => (differ(of(now), of(next)) ? name : []));
  const summary = now.inactiveReason
    ? ["The agent starts taking turns."]
    : [
        changed.length > 0 && `It changes the agent's ${new Intl.ListFormat("en").format(changed)}.`,
        tools.length === 0 && "The tools and their rules stay as they are.",
      ].filter(Boolean);
  return (
    <>
      {summary.length > 0 && <p>{summary.join(" ")}</p>}
      {removedCount > 0 && (
        <Notice tone="warn">
          It removes {plural(removedCount, "restriction")}, so calls that are held back now may go through.
        </Notice>
      )}
      {tools.length > 0 && (
        <ul className="card tool-rules" aria-label="Tools that change">
          {tools.map(({ name, before, after, ...changes }) => {
            const was = before && verdictOf(before).name;
            const keepsVerdict = after && verdictOf(after).name === was;
            return (
              <li key={name}>
                <div className="two-lines">
                  <strong className="mono">{name}</strong>
                  {!keepsVerdict && <small>{was ? `Until now: ${was.toLowerCase()}` : "A new tool"}</small>}
                  {before && after && differ(conductOf(before), conductOf(after)) && (
                    <small>From now on: {conductOf(after).join(" ")}</small>
                  )}
                </div>
                <div>
                  <RuleChanges {...changes} />
                  {after ? <Rule tool={after} /> : <p>The agent no longer has it.</p>}
                </div>
              </li>
            );
          })}
        </ul>
      )}
    </>
  );
}
