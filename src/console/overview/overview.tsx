import "./overview.css";
import { useEffect, useState, useSyncExternalStore } from "react";
import { type GetOverviewResponse, type Health, HealthStatus, type Workload } from "rota/client";
import { useRead } from "../api/calls.js";
import { useConnection } from "../api/connection.js";
import { PageHeader } from "../common/page-header.js";
import { TenantButton } from "../common/tenants.js";
import { Badge } from "../ui/badge.js";
import { count, plural } from "../ui/format.js";
import { Stat } from "../ui/stat.js";
import { Loaded, Notice } from "../ui/states.js";
import { Attention } from "./attention.js";
import { Awaiting } from "./awaiting.js";
import { Checks, HealthBadge, Nodes, UnlikeNodes } from "./service.js";
import { Trends } from "./trends.js";

const pollMs = 3000;
/** How long a poll may go unanswered, and how long once the activity stream has broken too. */
const patienceMs = 7000;
const patienceWhileDownMs = 500;

const clock = new Intl.DateTimeFormat(undefined, { timeStyle: "medium" });

/** Polls the tenant's overview. A read is retried through an outage, so only its lateness shows a dead or frozen server. */
function useOverview() {
  const { caller, activity } = useConnection();
  const isDown = useSyncExternalStore(activity.subscribe, activity.isDown);
  // Poll, because health changes without any session changing. An earlier visit's health is not kept.
  const query = useRead(
    ["overview"],
    (rota, call) => rota.operator.getOverview({ tenant: caller.tenant }, call),
    {
      refetchInterval: pollMs,
      gcTime: 0,
    },
  );
  const { isFetching, dataUpdatedAt, refetch } = query;
  const [lateAfter, setLateAfter] = useState<number>();
  useEffect(() => {
    if (isDown) void refetch({ cancelRefetch: false });
  }, [isDown, refetch]);
  useEffect(() => {
    if (!isFetching) return;
    const timer = setTimeout(setLateAfter, isDown ? patienceWhileDownMs : patienceMs, dataUpdatedAt);
    return () => clearTimeout(timer);
  }, [isFetching, isDown, dataUpdatedAt]);
  return { query, isSilent: isFetching && lateAfter === dataUpdatedAt };
}

export function Overview() {
  const { caller } = useConnection();
  const { query, isSilent } = useOverview();
  const health = query.isSuccess ? query.data.health : undefined;
  return (
    <>
      <PageHeader title="Overview">
        {isSilent ? <Badge tone="bad">No answer</Badge> : health && <HealthBadge status={health.status} />}
        <span className="spacer" />
        {caller.canOperate && <TenantButton />}
      </PageHeader>
      <div className="page">
        {isSilent ? (
          <Silent last={query.data} atMs={query.dataUpdatedAt} />
        ) : (
          <Loaded query={query}>{(overview) => <Answered overview={overview} />}</Loaded>
        )}
      </div>
    </>
  );
}

/** Returns the checks that are not healthy, the worst first. */
const problemsOf = (health: Health | undefined) =>
  (health?.checks ?? [])
    .filter(({ status }) => status !== HealthStatus.OK)
    .sort((a, b) => b.status - a.status);

function Silent({ last, atMs }: { last?: GetOverviewResponse; atMs: number }) {
  return (
    <div className="column overview">
      <Notice tone="bad">
        The server does not answer, so its health is unknown.{" "}
        {last && `It last did at ${clock.format(atMs)}. `}
        This page keeps trying.
      </Notice>
      <Checks name="What was wrong then" checks={problemsOf(last?.health)} />
    </div>
  );
}

function Answered({ overview }: { overview: GetOverviewResponse }) {
  const { tenant, health, cluster, workload, awaitingTurns } = overview;
  return (
    <div className="column overview">
      <Checks name="Needs attention, in the whole service" checks={problemsOf(health)} />
      {cluster && <UnlikeNodes cluster={cluster} />}
      {workload ? (
        <>
          <Attention />
          <h2 className="eyebrow">Now, in {tenant}</h2>
          <Counters workload={workload} />
          <Awaiting turns={awaitingTurns} workload={workload} />
          <Trends />
        </>
      ) : (
        <Notice tone="bad">The database cannot be read, so nothing can be counted.</Notice>
      )}
      {cluster && <Nodes cluster={cluster} />}
      {health ? (
        <Checks
          name="Checks that pass"
          checks={health.checks.filter(({ status }) => status === HealthStatus.OK)}
        />
      ) : (
        <Notice>Slots, health and nodes are shown to an operator's key.</Notice>
      )}
    </div>
  );
}

function Counters({ workload }: { workload: Workload }) {
  const { outageTurns, concurrencyTurns } = workload;
  return (
    <dl className="card stats">
      <Stat name="Running" value={count(workload.runningTurns + workload.cancellingTurns)}>
        turns in a slot
      </Stat>
      <Stat name="Queued" value={count(workload.queuedTurns - outageTurns - concurrencyTurns)}>
        for a slot or their session
      </Stat>
      <Stat name="Waiting for a model" value={count(outageTurns + concurrencyTurns)}>
        {count(outageTurns)} in an outage
      </Stat>
      <Stat name="Waiting" value={count(workload.waitingTurns)}>
        {plural(workload.pendingApprovals, "approval")} pending
      </Stat>
    </dl>
  );
}
