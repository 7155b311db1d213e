import { hostname } from "node:os";
import type { Logger } from "pino";
import { Catalog } from "./agent/catalog.js";
import { Runner } from "./agent/runner.js";
import { ConfigError } from "./config/config-error.js";
import { withDemo } from "./config/demo.js";
import { check } from "./config/read.js";
import { type Config, configSchema, type RotaConfig } from "./config/schema.js";
import { Feed } from "./events/feed.js";
import "./fast-utf8.js";
import { createLog } from "./log.js";
import { shuttingDown } from "./rpc/errors.js";
import { listenGrpc } from "./rpc/grpc.js";
import { listenHttp } from "./rpc/http.js";
import { isLoopback } from "./rpc/origin-guard.js";
import { allRoutes } from "./rpc/routes.js";
import type { Lease } from "./scheduler/lease.js";
import { Scheduler } from "./scheduler/scheduler.js";
import { expireLeases } from "./store/claims.js";
import { Committer } from "./store/committer.js";
import { migrate } from "./store/migrate.js";
import { openSqlite } from "./store/sqlite.js";

export interface RotaServer {
  /** The base URL for Connect and gRPC-Web. */
  readonly url: string;
  /** `host:port` for gRPC. */
  readonly grpcAddress: string;
  /** Lets steps in flight finish within the grace period, hands their turns back, and stops. */
  close(): Promise<void>;
}

export interface StartOptions {
  /** What to call the configuration in error messages, such as its file's path. */
  source?: string;
  /** In place of Rota's own, which writes to standard error. */
  log?: Logger;
}

/** Starts a server, and resolves when it takes calls. A mistake rejects with a `ConfigError`. */
export async function startServer(input: RotaConfig = {}, options: StartOptions = {}): Promise<RotaServer> {
  const config = withDemo(check(configSchema, input, options.source ?? "config"));
  const log = options.log ?? (await createLog(config.server.logLevel));
  const { host, allowUnauthenticated } = config.server;
  if (!isLoopback(host) && !allowUnauthenticated) {
    throw new ConfigError(
      `Anyone who can reach ${host} could run agents and approve their calls. Pass --allow-unauthenticated if that is meant.`,
    );
  }

  const stops: (() => unknown)[] = [];
  let closing: Promise<void> | undefined;
  const close = () => {
    closing ??= (async () => {
      for (const stop of stops.toReversed()) await stop();
    })();
    return closing;
  };
  try {
    return { ...(await start(config, log, (stop) => stops.push(stop))), close };
  } catch (error) {
    await close();
    throw error;
  }
}

/** The one place that wires the parts. They stop in the opposite order. */
async function start(config: Config, log: Logger, onClose: (stop: () => unknown) => void) {
  const database = openSqlite(config.server.dataDir);
  onClose(() => database.close());
  await migrate(database);
  const { queries } = database;

  const catalog = new Catalog(queries);
  onClose(() => catalog.close());
  await catalog.load(config, log);

  const committer = new Committer(database, log);
  onClose(() => committer.close());
  const feed = new Feed(queries);
  committer.onCommit(({ changes }) => feed.publish(changes));

  let ready = false;
  const routes = allRoutes({ queries, committer, feed, catalog, heartbeatMs: config.server.heartbeat }, log);
  const http = await listenHttp(config.server, routes, () => ready && committer.available);
  onClose(() => http.close());
  const grpc = await listenGrpc(config.server, routes);
  onClose(() => grpc.close());
  onClose(() => feed.close(shuttingDown()));

  await expireLeases(queries, {});
  const run = (lease: Lease) => new Runner(lease, catalog, queries, log).run();
  const scheduler = new Scheduler(`${hostname()}/${http.address}`, config.scheduler, committer, run, log);
  onClose(() => scheduler.drain());

  const setReady = (value: boolean) => {
    ready = value;
    grpc.setServing(value);
  };
  setReady(true);
  onClose(() => {
    log.info("Stopping");
    setReady(false);
  });
  const url = `http://${http.address}`;
  log.info({ url, grpcAddress: grpc.address, agents: [...catalog.current.keys()] }, "Rota is ready");
  return { url, grpcAddress: grpc.address };
}
