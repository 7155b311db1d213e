import { timestampFromMs } from "@bufbuild/protobuf/wkt";
import { useQuery } from "@tanstack/react-query";
import { type Agent, type RuleChange, RuleChangeKind, type RuleReport } from "rota/client";
import { Link, useSearchParams } from "wouter";
import { useConnection } from "../api/connection.js";
import { useApproval } from "../api/pending-approvals.js";
import { verdictOf } from "../approvals/wording.js";
import { Badge, type Tone } from "../ui/badge.js";
import { count, dotted, plural, shortId } from "../ui/format.js";
import { argumentsPreview, escapeInvisible } from "../ui/json.js";
import { Loaded, Notice } from "../ui/states.js";
import { Time } from "../ui/time.js";

const ranges = {
  "7": "The last 7 days",
  "30": "The last 30 days",
  "90": "The last 90 days",
  all: "All stored calls",
};

/** The most alarming come first. */
const kinds: [RuleChangeKind, string, Tone][] = [
  [RuleChangeKind.REJECTED_WOULD_RUN, "Somebody rejected it, and it would have run unasked", "bad"],
  [RuleChangeKind.EDITED_WOULD_RUN, "Somebody edited it, and it would have run without the edit", "bad"],
  [RuleChangeKind.NO_LONGER_DENIED, "Would no longer be denied", "warn"],
  [RuleChangeKind.FEWER_APPROVALS, "Would run without asking", "warn"],
  [RuleChangeKind.NEWLY_DENIED, "Would be denied", "plain"],
  [RuleChangeKind.MORE_APPROVALS, "Would need approval", "plain"],
  [RuleChangeKind.APPROVER_REFUSED, "Its approver would not be allowed to approve it", "plain"],
  [RuleChangeKind.GRANT_FORBIDDEN, "Could not be approved for the whole session", "plain"],
];

/** Runs a version's rules over the stored calls, and shows those that would have gone differently. */
export function RuleTest({ agent, versionId }: { agent: Agent; versionId: string }) {
  const { rota } = useConnection();
  const [params, setParams] = useSearchParams();
  const days = Object.keys(ranges).find((each) => each === params.get("days")) ?? "30";
  // Against the rules in force, the published version would always report nothing.
  const againstHistory = versionId === agent.versionId;
  // A long history takes a long time, which `useRead` would take for an outage.
  const test = useQuery({
    queryKey: ["rule test", versionId, agent.revision, days],
    queryFn: ({ signal }) => {
      const startTime = days === "all" ? undefined : timestampFromMs(Date.now() - Number(days) * 86_400_000);
      return rota.agents.testRules(
        { agentVersionId: versionId, startTime, againstHistory, maxExamples: 20 },
        { signal },
      );
    },
    gcTime: 0,
    staleTime: Infinity,
  });
  return (
    <section className="agent-section" aria-label="Past calls">
      <header>
        <h2 className="spacer">What its rules would have changed</h2>
        <select
          aria-label="Calls to test"
          value={days}
          onChange={({ target }) =>
            setParams({ ...Object.fromEntries(params), days: target.value }, { replace: true })
          }
        >
          {Object.entries(ranges).map(([value, name]) => (
            <option key={value} value={value}>
              {name}
            </option>
          ))}
        </select>
      </header>
      <p className="muted">
        Stored calls are judged by this version's rules, and by{" "}
        {againstHistory ? "those that they were made under" : "those in force now"}. No model or tool is
        called.
      </p>
      <Loaded query={test}>{({ report }) => report && <Findings report={report} />}</Loaded>
    </section>
  );
}

function Findings({ report }: { report: RuleReport }) {
  const { callCount, changes, untestedRules, damagedSessionIds } = report;
  if (callCount === 0 && damagedSessionIds.length === 0)
    return <Notice>It made no calls in this time, so there is nothing to test.</Notice>;
  return (
    <>
      <p role="status">
        <strong>{plural(callCount, "call")} tested.</strong>{" "}
        {changes.length === 0 && "None would have gone differently."}
      </p>
      {untestedRules.length > 0 && (
        <Notice tone="warn">
          No call matches the rules for {untestedRules.map(({ pattern }) => pattern).join(", ")}, so this says
          nothing about them.
        </Notice>
      )}
      {damagedSessionIds.length > 0 && (
        <Notice tone="bad">
          These sessions' logs are damaged, and were not tested to their end:
          <span className="actions">
            {damagedSessionIds.map((id) => (
              <Link key={id} href={`/sessions/${id}`} className="link">
                {shortId(id)}
              </Link>
            ))}
          </span>
        </Notice>
      )}
      {kinds.map(([kind, title, tone]) => {
        const countIn = (counts: RuleReport["changes"]) =>
          counts.find((each) => each.kind === kind)?.count ?? 0;
        const total = countIn(changes);
        if (total === 0) return null;
        const examples = report.examples.filter((each) => each.kind === kind);
        const tools = report.tools.filter((tool) => countIn(tool.changes) > 0);
        return (
          <section key={kind} className="card changed-calls" aria-label={title}>
            <header>
              <h3>
                <Badge tone={tone}>{plural(total, "call")}</Badge> {title}
              </h3>
              <small>
                {dotted(
                  ...tools.map(
                    (tool) => `${tool.toolName}: ${count(countIn(tool.changes))} of ${count(tool.callCount)}`,
                  ),
                )}
              </small>
            </header>
            {examples.map((change) => (
              <Example key={`${change.turnId} ${change.toolCall?.id}`} change={change} />
            ))}
            {examples.length < total && (
              <small>{count(examples.length)} are shown, from the newest sessions.</small>
            )}
          </section>
        );
      })}
    </>
  );
}

function Example({
  change: { sessionId, turnId, approvalId, toolCall, actor, reason, createTime },
}: {
  change: RuleChange;
}) {
  const approval = useApproval(approvalId, approvalId !== "").data;
  const decision = approval ? verdictOf(approval).text : actor && `Decided by ${actor}`;
  return (
    <Link href={approvalId ? `/approvals/${approvalId}` : `/sessions/${sessionId}?turn=${turnId}`} data-row>
      <span className="two-lines">
        <span className="mono clip">
          <strong>{toolCall?.name}</strong> {argumentsPreview(toolCall?.argumentsJson ?? "")}
        </span>
        <small>{escapeInvisible(dotted(reason, decision))}</small>
      </span>
      <small>
        <Time at={createTime} />
      </small>
    </Link>
  );
}
