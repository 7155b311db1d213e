import { ChevronRight, ThumbsDown, ThumbsUp } from "lucide-react";
import type { Agent, AgentVersion } from "rota/client";
import { Link } from "wouter";
import { Badge } from "../ui/badge.js";
import { count, plural } from "../ui/format.js";
import { Time } from "../ui/time.js";
import { useRatingTotals } from "./queries.js";

export const agentsCrumb = (
  <Link href="/agents" className="crumb desktop">
    Agents <ChevronRight />
  </Link>
);

export function AgentBadge({ agent }: { agent: Agent }) {
  if (agent.inactiveReason)
    return agent.versionId ? <Badge tone="bad">Cannot run</Badge> : <Badge>Not published</Badge>;
  const isImpaired = agent.warnings.length + agent.unreachableServers.length > 0;
  return isImpaired ? <Badge tone="warn">Needs attention</Badge> : <Badge tone="good">Ready</Badge>;
}

export function VersionBadge({ version, publishedId }: { version: AgentVersion; publishedId: string }) {
  if (version.id === publishedId) return <Badge tone="good">Published</Badge>;
  return version.publishTime ? <Badge>Was published</Badge> : <Badge tone="warn">Draft</Badge>;
}

export function Saved({ version }: { version: AgentVersion }) {
  return (
    <>
      Saved <Time at={version.createTime} />
      {version.author && ` by ${version.author}`}
    </>
  );
}

/** Shows the totals of a version's ratings. An empty id stands for the agent as the operator has it. */
export function Ratings({ agentId, versionId }: { agentId: string; versionId: string }) {
  const { data, isError } = useRatingTotals(agentId);
  const total = data?.totals.find(({ agentVersionId }) => agentVersionId === versionId);
  if (!total)
    return <span className="muted">{data ? "No ratings" : isError && "Ratings could not be read"}</span>;
  return (
    <span className="rating-total">
      <span>
        <ThumbsUp role="img" aria-label="Positive" /> {count(total.positiveCount)}
      </span>
      <span>
        <ThumbsDown role="img" aria-label="Negative" /> {count(total.negativeCount)}
      </span>
      <span className="muted">
        mean {Number(total.meanScore.toFixed(2))} of {plural(total.count, "rating")}
      </span>
    </span>
  );
}
