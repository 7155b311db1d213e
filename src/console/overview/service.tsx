import { type Cluster, type HealthCheck, HealthStatus } from "rota/client";
import { tenantUrl } from "../api/tenant.js";
import { Badge, type Tone } from "../ui/badge.js";
import { count, duration, lengthMs, plural, shortId } from "../ui/format.js";
import { Notice } from "../ui/states.js";
import { Time } from "../ui/time.js";

const statuses: Record<HealthStatus, [Tone, string]> = {
  [HealthStatus.UNSPECIFIED]: ["plain", "Unknown"],
  [HealthStatus.OK]: ["good", "Healthy"],
  [HealthStatus.DEGRADED]: ["warn", "Degraded"],
  [HealthStatus.FAILING]: ["bad", "Failing"],
};

export function HealthBadge({ status }: { status: HealthStatus }) {
  const [tone, name] = statuses[status];
  return <Badge tone={tone}>{name}</Badge>;
}

function Meter({ used, of }: { used: number; of: number }) {
  return <progress className="meter" aria-label="Slots in use" value={used} max={of || 1} />;
}

export function Checks({ name, checks }: { name: string; checks: HealthCheck[] }) {
  if (checks.length === 0) return null;
  return (
    <>
      <h2 className="eyebrow">{name}</h2>
      <ul className="card rows checks" aria-label={name}>
        {checks.map((check) => (
          <Check key={check.name} check={check} />
        ))}
      </ul>
    </>
  );
}

function Check({ check: { name, status, message, latency, stuckTurns } }: { check: HealthCheck }) {
  return (
    <li>
      <strong className="clip">{name}</strong>
      <span className="muted">
        {message}
        {stuckTurns.map(({ tenant, sessionId, turnId }) => (
          <a key={turnId} className="link" href={tenantUrl(tenant, `/sessions/${sessionId}/turns/${turnId}`)}>
            {" "}
            Turn {shortId(turnId)} in {tenant}
          </a>
        ))}
      </span>
      <small className="desktop">{latency && duration(lengthMs(latency))}</small>
      <HealthBadge status={status} />
    </li>
  );
}

export function UnlikeNodes({ cluster: { nodes } }: { cluster: Cluster }) {
  if (new Set(nodes.map(({ configRevision }) => configRevision)).size <= 1) return null;
  return (
    <Notice tone="warn">
      The nodes are not configured alike. Unless a change is rolling out, give them one file.
    </Notice>
  );
}

export function Nodes({ cluster: { nodes, nodeCount, slots, slotsInUse } }: { cluster: Cluster }) {
  return (
    <>
      <h2 className="eyebrow">
        {plural(nodeCount, "node")}
        {nodeCount > nodes.length && `, the first ${nodes.length} shown`}
        {` · ${count(slotsInUse)} of ${plural(slots, "slot")} in use, by all tenants`}
      </h2>
      <ul className="card rows nodes" aria-label="Nodes">
        {nodes.map(({ name, version, configRevision, slots, slotsInUse, startTime }) => (
          <li key={name}>
            <strong className="clip">{name}</strong>
            <span className="muted">
              Version {version} · configuration {configRevision.slice(0, 8)} · started <Time at={startTime} />
            </span>
            <Meter used={slotsInUse} of={slots} />
            <small>
              {slotsInUse} of {slots}
            </small>
          </li>
        ))}
      </ul>
    </>
  );
}
