import { join } from "node:path";
import type { Logger } from "pino";
import { Catalog } from "./agent/catalog.js";
import { Router } from "./agent/routing.js";
import { Runner } from "./agent/runner.js";
import { FolderBlobs } from "./artifacts/blobs.js";
import type { Config } from "./config/schema.js";
import { Feed } from "./events/feed.js";
import { Peers } from "./events/peers.js";
import { shuttingDown } from "./rpc/errors.js";
import { allRoutes } from "./rpc/routes.js";
import type { Lease } from "./scheduler/lease.js";
import { Scheduler } from "./scheduler/scheduler.js";
import { expireLeases } from "./store/claims.js";
import { Committer } from "./store/committer.js";
import type { Database } from "./store/database.js";

/** Registers how to stop the part that has just been started. Parts stop in the opposite order. */
export type OnClose = (stop: () => unknown) => void;

/** Wires a node's parts over an open database: all but its sockets, so that a simulation can run it too. */
export async function assembleNode(database: Database, config: Config, log: Logger, onClose: OnClose) {
  const { queries, broadcast } = database;
  const catalog = new Catalog(queries);
  onClose(() => catalog.close());
  await catalog.load(config, log);

  const blobs = new FolderBlobs(join(config.server.dataDir, "blobs"));
  const committer = new Committer(database, log);
  onClose(() => committer.close());
  const feed = new Feed(queries);
  committer.onCommit(({ changes }) => feed.publish(changes));

  /** Begins to run turns. What an earlier process of this name held, it takes back at once. */
  async function work(name: string): Promise<Scheduler> {
    await expireLeases(queries, broadcast ? name : undefined);
    onClose(() => feed.close(shuttingDown()));
    const run = (lease: Lease) => new Runner(lease, { catalog, queries, blobs, log }).run();
    const scheduler = new Scheduler(name, config.scheduler, committer, run, log);
    if (broadcast) {
      const peers = new Peers(queries, broadcast, [feed, scheduler], () => scheduler.search());
      committer.onCommit((commit) => peers.announce(commit));
      onClose(() => peers.close());
    }
    onClose(() => scheduler.drain());
    return scheduler;
  }

  const settings = { clustered: broadcast !== undefined, heartbeatMs: config.server.heartbeat };
  const routes = allRoutes(
    { queries, committer, feed, catalog, router: new Router(config), blobs, ...settings },
    log,
  );
  return { routes, committer, feed, work };
}
