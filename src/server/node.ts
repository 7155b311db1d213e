import { Catalogs } from "../agent/catalog/catalogs.js";
import { Connections } from "../agent/catalog/connections.js";
import { watchRules } from "../agent/catalog/load.js";
import { Forks } from "../agent/intake/forks.js";
import { Guardrails } from "../agent/intake/guardrails.js";
import { Router } from "../agent/intake/routing.js";
import { SessionCopier } from "../agent/intake/session-copy.js";
import { SessionSetups } from "../agent/intake/session-setup.js";
import { SessionIntake } from "../agent/intake/sessions.js";
import { TurnQueue } from "../agent/intake/turn-queue.js";
import { TurnIntake } from "../agent/intake/turns.js";
import { Assigner } from "../agent/loop/assignment/assigner.js";
import { turnRunner } from "../agent/loop/run-turn.js";
import { ModelGates } from "../agent/loop/steps/model-gates.js";
import { Probes } from "../agent/probes.js";
import { SessionServers } from "../agent/tools/mcp/session-servers.js";
import { AddressGuard } from "../base/net/address-guard.js";
import { version } from "../base/version.js";
import type { Config } from "../config/schema.js";
import { JobQueue } from "../engine/jobs/queue.js";
import { Committer } from "../engine/log/committer.js";
import { holdIfRestored } from "../engine/log/restores.js";
import { capsOf, holdsOf } from "../engine/scheduler/caps.js";
import { expireLeases } from "../engine/scheduler/claims.js";
import { Scheduler } from "../engine/scheduler/scheduler.js";
import { Slots } from "../engine/scheduler/slots.js";
import { Feed } from "../engine/streams/feed.js";
import { NodeHints } from "../engine/streams/node-hints.js";
import { Credentials } from "../features/access/credentials.js";
import { issuerHealth } from "../features/access/oidc/checks.js";
import { Jwts } from "../features/access/oidc/jwts.js";
import { findVersion, publishedVersions, versionedAgentIds } from "../features/agent-versions/queries.js";
import { erasureJobKind } from "../features/erasure/job.js";
import { blobStoreHealth, damagedBlobsCheck } from "../features/files/blobs/blob-check.js";
import { transfers } from "../features/files/handlers/transfers.js";
import { Checker } from "../features/health/checker.js";
import { Monitor } from "../features/health/monitor.js";
import { Presence } from "../features/health/presence.js";
import { serverHealth } from "../features/health/service-checks.js";
import { memoryHealth } from "../features/memory/checks.js";
import { MemoryWorker } from "../features/memory/worker.js";
import { keyedModels } from "../features/model-keys/keyed-models.js";
import { sweeperCheck } from "../features/retention/health.js";
import { Sweeper } from "../features/retention/sweeper.js";
import { reconcileSchedules } from "../features/schedules/configured.js";
import { ScheduleRunner } from "../features/schedules/runner.js";
import { Indexer } from "../features/search/indexer.js";
import { Telemetry } from "../features/telemetry/telemetry.js";
import { shuttingDown } from "../rpc/errors.js";
import { Gate } from "../rpc/gate/gate.js";
import { routesOf } from "../rpc/gate/route.js";
import { Throttle } from "../rpc/gate/throttle.js";
import { allErasers } from "./erasers.js";
import { openFeatures } from "./features.js";
import { allHandlers } from "./handlers.js";
import { adoptOldJobs, adoptOldJobsLater } from "./migrations/old-jobs.js";
import { adoptOldToolsets } from "./migrations/old-toolsets.js";
import { migrations } from "./migrations/schema.js";
import { openConfig } from "./open-config.js";
import { reloadForOther } from "./reload/handlers.js";
import { answerReloads } from "./reload/other-nodes.js";
import { type Origin, Reloader } from "./reload/reloader.js";
import type { OnClose, Resources } from "./resources.js";
import { sealingKeyOf } from "./sealed-columns.js";
import { secretsCheck } from "./unreadable-secrets.js";
/**
 * Wires a node: all but its sockets and its disk, so that a simulation can run it too. This is the only place that
 * knows every part, so it is long, and it has no logic of its own.
 */
export async function assembleNode(
  resources: Resources,
  config: Config,
  onClose: OnClose,
  listenerUrl = () => "",
  origin: Origin = {},
) {
  const { database, store, storeMarker, sealer, log } = resources;
  const { queries, broadcast } = database;

  const isClustered = broadcast !== undefined;
  const guard = new AddressGuard(config.network);
  const probes = new Probes();
  const jobs = new JobQueue(database, log);
  const features = await openFeatures(config, resources, jobs, guard, probes, listenerUrl, onClose);
  const { files, memories, remoteAgents, webhooks, signIns, turnHooks, logHooks } = features;

  // The engine.
  const gates = new ModelGates();
  // A turn goes on without a server that is no longer configured.
  const isUp = (server: string) => catalogs.house.servers.get(server)?.isUp() ?? true;
  // `config` is what the node started with, so a part reads through this whatever a reload can change.
  const inForce = (): Config => catalogs.house.config;
  const slots = new Slots(config.scheduler, holdsOf(inForce, gates, isUp));
  slots.limit(capsOf(config));
  const committer = new Committer(database, logHooks, slots, log);
  const feed = new Feed(queries);
  committer.onCommit(({ changes }) => feed.publish(changes));
  committer.onCommit(() => jobs.committed());

  // Agents, and the intake of their work.
  const connections = new Connections(log, signIns.credentials);
  committer.onCommit(({ changes }) => connections.forgetFinished(changes));
  onClose(() => connections.close());
  onClose(() => committer.close());
  const open = (next: Config) => openConfig(next, features, connections, queries, log);
  const first = await open(config);
  first.use();
  const catalogs = new Catalogs(first.house, {
    publishedVersions: (tenant) => publishedVersions(queries, tenant),
    versionedAgentIds: (tenant) => versionedAgentIds(queries, tenant),
    findVersion: (tenant, versionId) => findVersion(queries, tenant, versionId),
    keyedModels: (tenant, shared) => keyedModels(queries, sealer, tenant, shared),
  });
  await watchRules(catalogs, log);
  const assigner = new Assigner(
    catalogs,
    queries,
    files,
    turnHooks,
    (sessionId, servers) => new SessionServers(sessionId, servers, queries, guard, sealer, log),
    (callId) => connections.retiredTool(callId),
  );
  const router = new Router(catalogs);
  const guardrails = new Guardrails(router, queries, files, probes, log);
  const setups = new SessionSetups(catalogs, queries, sealer, files, features.initialFiles);
  const queue = new TurnQueue(inForce, committer, queries, files, features.spending.admit);
  const turns = new TurnIntake(catalogs, queries, router, guardrails, setups, queue);
  const sessions = new SessionIntake(catalogs, queries, router, setups, turns, queue, files);
  const purge = (sessionId: string) => sweeper.purge(sessionId);
  const forks = new Forks(queries, setups, new SessionCopier(database, committer, logHooks, files, purge));

  // The features that use the engine.
  const upgrade = async (signal: AbortSignal) => {
    await adoptOldJobs(database);
    await adoptOldToolsets(database, signal);
  };
  const sweeper = new Sweeper(config.retention, {
    database,
    committer,
    hooks: logHooks,
    store,
    records: features.records,
    tally: features.spending.tally,
    expiries: features.expiries,
    upgrade,
    log,
  });
  const jwts = new Jwts(config.auth.oidc);
  const serverProbes = serverHealth(config.health);
  const otherProbes = [...issuerHealth(config.health, jwts), ...memoryHealth(config.health, memories)];
  const checker = new Checker(config, queries, committer, slots, {
    blobs: blobStoreHealth(config, store, storeMarker),
    stored: [damagedBlobsCheck, () => secretsCheck(queries, sealer)],
    others: () => [
      () => sweeperCheck(sweeper.state, Date.now()),
      ...serverProbes(catalogs.house.servers),
      ...remoteAgents.health(),
      ...otherProbes,
    ],
  });
  const houseGates = () => [...catalogs.house.models.values()].map((model) => gates.of(model));
  gates.configure(catalogs.house.models);
  const monitor = new Monitor(config.health, checker, houseGates, probes, log);
  const telemetry = new Telemetry(config, queries, committer, slots, probes, log);
  const memoryWorker = new MemoryWorker(database, catalogs, memories, log);
  const indexer = new Indexer(database, log);
  committer.onCommit(({ changes }) => changes.length > 0 && indexer.wake());
  for (const part of [sweeper, monitor, telemetry, jobs, memoryWorker, indexer]) onClose(() => part.close());

  const credentials = new Credentials(queries, jwts);
  const { scheduleLog } = features;
  const schedules = new ScheduleRunner({
    database,
    jobs,
    turns,
    scheduleLog,
    credentials,
    notifier: webhooks,
    log,
  });

  // Reloading. Nothing is awaited until every part has the new configuration.
  const configuredJobKinds = () => [...remoteAgents.jobKinds(), ...signIns.jobKinds(committer)];
  async function use(next: typeof first): Promise<void> {
    const { models } = next.house;
    for (const [name, { client }] of catalogs.house.models)
      if (models.get(name)?.client !== client) gates.forgetFailures(name);
    next.use();
    catalogs.replace(next.house);
    slots.limit(capsOf(next.config));
    telemetry.configure(next.config);
    jobs.alsoRun(configuredJobKinds());
    // This also has the scheduler look again at every turn that waits.
    gates.configure(models);
    await Promise.all([
      watchRules(catalogs, log),
      monitor.revise(next.revision),
      reconcileSchedules(database, jobs, next.config),
    ]);
  }
  const reloader = new Reloader(first, { open, use, isClosed: () => credentials.isClosed() }, origin, log);

  // The API.
  const throttle = new Throttle(inForce);
  const intake = { router, guardrails, setups, sessions, turns, forks };
  const handlers = allHandlers(config, resources, features, {
    committer,
    feed,
    jobs,
    catalogs,
    assigner,
    sweeper,
    monitor,
    schedules,
    reloader,
    ...intake,
  });

  await holdIfRestored(database, committer, config.server.restored, log);
  await reconcileSchedules(database, jobs, config);
  if (!(await adoptOldJobs(database))) {
    const stop = new AbortController();
    const adopting = adoptOldJobsLater(database, stop.signal);
    onClose(() => {
      stop.abort();
      return adopting;
    });
  }

  /** Begins to run turns and jobs. It takes back at once what an earlier process of this name held. */
  async function work(name: string): Promise<Scheduler> {
    await expireLeases(queries, isClustered ? name : undefined);
    onClose(() => feed.close(shuttingDown()));
    const run = turnRunner({
      queries,
      assigner,
      gates,
      files,
      hooks: turnHooks,
      probes,
      traceparentOf: (turn, callId) => telemetry.traceparentOf(turn, callId),
      agentGraceMs: isClustered ? config.scheduler.agentGrace : 0,
      log,
    });
    const scheduler = new Scheduler(name, config.scheduler, slots, database, committer, run, log);
    gates.on("room", () => scheduler.search());
    if (broadcast) {
      const hints = new NodeHints(queries, broadcast, [feed, scheduler], () => scheduler.search());
      committer.onCommit((commit) => hints.announce(commit));
      onClose(() => hints.close());
    }
    onClose(() => scheduler.drain());

    monitor.start(
      new Presence(database, config.health, {
        id: name,
        version,
        schema_version: migrations.length,
        sealing_key: sealingKeyOf(sealer),
        config_revision: first.revision,
        slots: config.scheduler.slots,
        start_time: Date.now(),
      }),
    );
    for (const part of [sweeper, webhooks, memoryWorker, features.spending.tally, indexer]) part.start();
    await Promise.all([
      telemetry.ready(),
      jobs.start([
        ...webhooks.jobKinds,
        ...memoryWorker.jobKinds,
        ...configuredJobKinds(),
        features.spending.jobKind,
        ...schedules.jobKinds,
        erasureJobKind(database, allErasers(resources, features, jobs, committer, purge)),
      ]),
    ]);
    reloader.start(name);
    const answering =
      isClustered && answerReloads(queries, name, () => reloadForOther(reloader), reloader.signal, log);
    onClose(() => Promise.all([reloader.close(), answering]));
    return scheduler;
  }

  return {
    handlers,
    routes: routesOf(handlers, { gate: new Gate(credentials, throttle), queries, router, probes, log }),
    transfers: transfers({ ...features, database, authenticator: credentials, throttle, log }),
    signInPages: () => signIns.parts?.pages,
    inForce,
    reloader,
    credentials,
    monitor,
    telemetry,
    feed,
    work,
  };
}
