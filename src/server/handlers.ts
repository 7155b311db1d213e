import type { Catalogs } from "../agent/catalog/catalogs.js";
import type { Forks } from "../agent/intake/forks.js";
import type { Guardrails } from "../agent/intake/guardrails.js";
import type { Router } from "../agent/intake/routing.js";
import type { SessionSetups } from "../agent/intake/session-setup.js";
import type { SessionIntake } from "../agent/intake/sessions.js";
import type { TurnIntake } from "../agent/intake/turns.js";
import type { Assigner } from "../agent/loop/assignment/assigner.js";
import type { Config } from "../config/schema.js";
import type { JobQueue } from "../engine/jobs/queue.js";
import type { Committer } from "../engine/log/committer.js";
import type { Feed } from "../engine/streams/feed.js";
import { accessHandlers } from "../features/access/handlers.js";
import { versionHandlers } from "../features/agent-versions/handlers.js";
import { erasureHandlers } from "../features/erasure/handlers.js";
import { modelRequestHandlers } from "../features/evidence/handlers/model-request.js";
import { Replays } from "../features/evidence/handlers/replay.js";
import { evidenceHandlers } from "../features/evidence/handlers/service.js";
import { ModelRequests } from "../features/evidence/model-request.js";
import { allFileTools } from "../features/files/agent-tools.js";
import { artifactHandlers, attachmentHandlers } from "../features/files/handlers/artifact-service.js";
import { assetHandlers } from "../features/files/handlers/assets.js";
import { SignedUrls } from "../features/files/handlers/signed-urls.js";
import { uploadHandlers } from "../features/files/handlers/uploads.js";
import { healthHandlers } from "../features/health/handlers.js";
import type { Monitor } from "../features/health/monitor.js";
import { offersOfResult } from "../features/memory/fields.js";
import { memoryHandlers } from "../features/memory/handlers.js";
import { describeMemories } from "../features/memory/recall.js";
import { modelKeyHandlers } from "../features/model-keys/handlers.js";
import { byRating, ratingHandlers } from "../features/ratings/handlers.js";
import { recordHandlers } from "../features/records/handlers.js";
import { sweepHandlers } from "../features/retention/handlers.js";
import type { Sweeper } from "../features/retention/sweeper.js";
import { ruleHandlers } from "../features/rules/handlers.js";
import { scheduleHandlers } from "../features/schedules/handlers.js";
import type { ScheduleRunner } from "../features/schedules/runner.js";
import { searchHandlers } from "../features/search/handlers.js";
import { signInHandlers } from "../features/sign-in/handlers.js";
import { skillHandlers } from "../features/skills/handlers.js";
import { usageHandlers } from "../features/usage/handlers.js";
import { tenantHandlers } from "../features/usage/tenant-handlers.js";
import { webhookHandlers } from "../features/webhooks/handlers.js";
import type { Handler } from "../rpc/handler.js";
import { agentHandlers } from "../rpc/services/agent-service.js";
import { approvalHandlers } from "../rpc/services/approval-service.js";
import { callerToolHandlers } from "../rpc/services/caller-tools.js";
import { eventHandlers } from "../rpc/services/event-service.js";
import { releaseHandlers } from "../rpc/services/release-handler.js";
import { sessionHandlers } from "../rpc/services/session-service.js";
import { turnHandlers } from "../rpc/services/turn-service.js";
import type { openFeatures } from "./features.js";
import { knownTenants } from "./known-tenants.js";
import { eraseOldJobs } from "./migrations/old-jobs.js";
import { type FileReloader, reloadHandlers } from "./reload/handlers.js";
import type { Resources } from "./resources.js";

interface Core {
  committer: Committer;
  feed: Feed;
  jobs: JobQueue;
  catalogs: Catalogs;
  assigner: Assigner;
  router: Router;
  guardrails: Guardrails;
  setups: SessionSetups;
  sessions: SessionIntake;
  turns: TurnIntake;
  forks: Forks;
  schedules: ScheduleRunner;
  sweeper: Sweeper;
  monitor: Monitor;
  reloader: FileReloader;
}

/** Lists the handlers of every RPC, and gives each group the parts that it names. */
export function allHandlers(
  config: Config,
  { database, sealer }: Resources,
  {
    signer,
    blobs,
    files,
    library,
    records,
    memories,
    webhooks,
    signIns,
    spending,
  }: Awaited<ReturnType<typeof openFeatures>>,
  core: Core,
): Handler[] {
  const {
    committer,
    feed,
    jobs,
    catalogs,
    assigner,
    router,
    guardrails,
    setups,
    sessions,
    turns,
    forks,
    schedules,
    sweeper,
    monitor,
  } = core;
  const { queries } = database;
  const { heartbeat: heartbeatMs, publicUrl } = config.server;
  const isClustered = database.broadcast !== undefined;
  const purge = (sessionId: string) => sweeper.purge(sessionId);
  const links = new SignedUrls(signer, publicUrl);
  const replays = new Replays(catalogs, queries, turns, files);
  const history = { queries, catalogs, fileTools: allFileTools(files) };
  const onDeleted = () => sweeper.makeRoom();
  const tenants = knownTenants(database, () => Object.keys(catalogs.house.config.tenants));
  const unpricedModels = async (tenant: string) => [
    ...[...(await catalogs.of(tenant)).models.values()].flatMap(({ name, prices }) => (prices ? [] : name)),
    ...(memories.vectors && memories.vectors.embedder.config.price === undefined ? ["memory.embedding"] : []),
  ];
  return [
    ...turnHandlers({ database, committer, feed, turns, heartbeatMs, readFilter: byRating }),
    ...ratingHandlers(database),
    ...modelRequestHandlers(queries, new ModelRequests(queries, files, describeMemories)),
    ...sessionHandlers({ database, committer, sessions, setups, forks, purge }),
    ...searchHandlers(database),
    ...callerToolHandlers({
      queries,
      committer,
      feed,
      assigner,
      files,
      isClustered,
      readExtras: offersOfResult,
    }),
    ...approvalHandlers({ queries, committer, guardrails, assigner }),
    ...eventHandlers({ queries, feed, heartbeatMs, isClustered }),
    ...agentHandlers({ queries, catalogs, router, guardrails }),
    ...versionHandlers(database, catalogs, (tenant, name) => library.find(tenant, name)),
    ...modelKeyHandlers(database, catalogs, sealer),
    ...ruleHandlers(history),
    ...attachmentHandlers(queries, blobs),
    ...artifactHandlers({ queries, committer, files, links }),
    ...uploadHandlers({ database, committer, files, links }),
    ...assetHandlers({ database, blobs, onDeleted }),
    ...skillHandlers({ database, blobs, library, onDeleted }),
    ...memoryHandlers(database, memories, jobs, eraseOldJobs),
    ...evidenceHandlers({ queries, feed, files, replays, history, readHealth: () => monitor.check() }),
    ...scheduleHandlers({ database, jobs, catalogs, runner: schedules }),
    ...releaseHandlers(queries, committer),
    ...accessHandlers(database, catalogs),
    ...signInHandlers(database, jobs, committer, signIns),
    ...healthHandlers({ database, feed, monitor, heartbeatMs }),
    ...usageHandlers(queries),
    ...tenantHandlers(queries, spending, unpricedModels, tenants),
    ...webhookHandlers({ database, committer, sealer, webhooks }),
    ...recordHandlers(queries, files, records),
    ...erasureHandlers(database, jobs, feed),
    ...sweepHandlers(sweeper),
    ...reloadHandlers(database, core.reloader),
  ];
}
