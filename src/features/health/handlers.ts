import { type Health, HealthStatus, OperatorService } from "../../base/contract.js";
import { limits } from "../../base/limits.js";
import { invalid } from "../../base/validate.js";
import type { Database } from "../../engine/db/database.js";
import { readCluster } from "../../engine/scheduler/nodes.js";
import { readAwaitingTurns, readWorkload } from "../../engine/scheduler/workload.js";
import type { Feed } from "../../engine/streams/feed.js";
import { type Call, statsTenant } from "../../rpc/call.js";
import { CommitWaiter } from "../../rpc/commit-waiter.js";
import { type Handler, serve } from "../../rpc/handler.js";
import type { Monitor } from "./monitor.js";

const access = {
  getHealth: { needs: "operate", rateLimitExempt: "operate" },
  watchHealth: { needs: "operate", rateLimitExempt: "operate" },
  getOverview: { needs: "read", rateLimitExempt: "operate" },
} as const;

interface Dependencies {
  readonly database: Database;
  readonly feed: Feed;
  readonly monitor: Monitor;
  readonly heartbeatMs: number;
}

export function healthHandlers({ database, feed, monitor, heartbeatMs }: Dependencies): Handler[] {
  const { queries } = database;
  const readWork = async (tenant: string) => {
    const workload = await readWorkload(queries, tenant);
    const isAnyAwaiting = workload.outageTurns + workload.concurrencyTurns > 0;
    return { workload, awaitingTurns: isAnyAwaiting ? await readAwaitingTurns(queries, tenant) : [] };
  };
  return serve(OperatorService, access, {
    getHealth: async () => ({ health: await monitor.check() }),

    watchHealth: (_, call) => healthFrames(monitor, feed, heartbeatMs, call),

    async getOverview(request, call) {
      const tenant = statsTenant(request.tenant, call);
      if (request.maxNodes < 0) throw invalid("max_nodes", "must not be negative");
      if (!call.caller.permissions.has("operate")) return { tenant, ...(await readWork(tenant)) };

      const health = await monitor.check();
      if (health.checks.some(({ name, status }) => name === "database" && status === HealthStatus.FAILING))
        return { tenant, health };
      const limit = Math.min(request.maxNodes || limits.defaultPageSize, limits.pageSize);
      const cluster = await database.transaction((transaction) => readCluster(transaction, limit));
      return { tenant, health, cluster, ...(await readWork(tenant)) };
    },
  });
}

/** Yields the health now and at each change, with heartbeats between, until the client leaves or the node stops. */
async function* healthFrames(monitor: Monitor, feed: Feed, heartbeatMs: number, call: Call) {
  const waiter = new CommitWaiter(feed, call);
  let unsent: Health | undefined;
  const onChanged = (health: Health) => {
    unsent = health;
    waiter.wake();
  };
  const close = () => {
    waiter.close();
    monitor.off("changed", onChanged);
  };
  monitor.on("changed", onChanged);
  // A generator that is suspended at a yield may never be resumed, and so never reach its `finally`.
  call.transport.signal.addEventListener("abort", close);
  try {
    unsent = await monitor.check();
    for (;;) {
      await waiter.wait(unsent ? 0 : heartbeatMs);
      const health = unsent;
      unsent = undefined;
      yield { health };
    }
  } finally {
    close();
  }
}
