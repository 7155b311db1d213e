import type { ToolSource } from "../agent/catalog/agent.js";
import type { InitialFiles } from "../agent/intake/session-setup.js";
import type { TurnHook } from "../agent/loop/assignment/turn-hooks.js";
import type { Probes } from "../agent/probes.js";
import type { AddressGuard } from "../base/net/address-guard.js";
import { withEmbeddingPrice } from "../config/model-facts.js";
import type { Config } from "../config/schema.js";
import type { Expiry } from "../engine/db/expiry.js";
import type { JobQueue } from "../engine/jobs/queue.js";
import { jobsHook } from "../engine/jobs/queue.js";
import type { LogHook } from "../engine/log/hooks.js";
import { expireRequests } from "../engine/log/idempotency.js";
import { expiredTokens } from "../features/access/queries.js";
import { erasureHook } from "../features/erasure/core-erasers.js";
import { erasureExpiry } from "../features/erasure/queries.js";
import { fileTools } from "../features/files/agent-tools.js";
import { Blobs } from "../features/files/blobs/blobs.js";
import { fileExpiries } from "../features/files/expiry.js";
import { configuredFiles } from "../features/files/initial-files.js";
import { Files } from "../features/files/tree/files.js";
import { filesHook } from "../features/files/tree/log-hook.js";
import { Signer, signingKey } from "../features/files/tree/signer.js";
import { memoryLogHook } from "../features/memory/erasure.js";
import { memoryExpiries } from "../features/memory/maintenance.js";
import { Memories } from "../features/memory/memories.js";
import { memoryTurnHook } from "../features/memory/recall.js";
import { memoryToolSource } from "../features/memory/tools.js";
import { ratingsHook } from "../features/ratings/queries.js";
import { recordExpiries, recordsHook } from "../features/records/queries.js";
import { Records } from "../features/records/records.js";
import { remoteAgentsOf } from "../features/remote-agents/remote-agents.js";
import { shellTools } from "../features/sandbox/shell.js";
import { ScheduleLog } from "../features/schedules/log-hook.js";
import { searchHook } from "../features/search/store.js";
import { openSignIns } from "../features/sign-in/sign-ins.js";
import { Library } from "../features/skills/library.js";
import { skillExpiry } from "../features/skills/queries.js";
import { configuredSkills, skillsHook } from "../features/skills/session-skills.js";
import { SpendingCaps } from "../features/usage/spending.js";
import { spendingExpiries } from "../features/usage/totals.js";
import { userDaysExpiry } from "../features/usage/users.js";
import { Webhooks } from "../features/webhooks/webhooks.js";
import { oldJobsHook } from "./migrations/old-jobs.js";
import type { OnClose, Resources } from "./resources.js";

/** Makes the features, and lists what they offer the core. Order matters wherever a comment says so. */
export async function openFeatures(
  config: Config,
  { database, store, sealer, log }: Resources,
  jobs: JobQueue,
  guard: AddressGuard,
  probes: Probes,
  listenerUrl: () => string,
  onClose: OnClose,
) {
  const { queries } = database;
  const { lifetimes } = config.retention;
  const signer = new Signer(await signingKey(queries));
  const blobs = new Blobs(database, store, lifetimes, log);
  const files = new Files(queries, blobs, signer);
  const library = new Library(queries, files);
  const records = new Records(database, store, log);
  probes.on("diagnostic", (diagnostic) => records.diagnose(diagnostic));
  onClose(() => records.close());
  const remoteAgents = remoteAgentsOf(config.health, queries, files, jobs, log);
  const webhooks = new Webhooks(config, database, jobs, sealer, guard, probes, log);
  onClose(() => webhooks.close());
  const spending = await SpendingCaps.open(database, jobs, webhooks, log);
  onClose(() => spending.tally.close());
  const memories = await Memories.open(withEmbeddingPrice(config), database, spending, log);
  const signIns = openSignIns(config.server, { database, jobs, sealer, guard, listenerUrl, log });
  const scheduleLog = new ScheduleLog(jobs);
  const fileTooling = fileTools(files);
  const shellTooling = shellTools(files, probes);

  /** A model is shown tools in this order, so changing it spoils every prompt cache. */
  const toolSources: ToolSource[] = [
    memoryToolSource(memories),
    fileTooling.source,
    shellTooling.source,
    remoteAgents.tools,
  ];
  /** The first that has a next step takes it. */
  const turnHooks: TurnHook[] = [
    fileTooling.hook,
    shellTooling.hook,
    skillsHook(queries, blobs, library, log),
    remoteAgents.turnHook,
    memoryTurnHook(memories),
    spending.turnHook,
  ];
  /** A deletion purges in this order, so what calls could still find by its own id comes first. */
  const logHooks: LogHook[] = [
    jobsHook,
    oldJobsHook,
    scheduleLog,
    ratingsHook,
    webhooks.logHook,
    memoryLogHook(jobs, memories),
    remoteAgents.logHook,
    ...signIns.logHooks,
    spending.logHook,
    filesHook,
    recordsHook,
    erasureHook,
    searchHook(database),
  ];
  const initialFiles: InitialFiles[] = [configuredSkills(library), configuredFiles(queries, files)];
  const expiries: Expiry[] = [
    ...fileExpiries(lifetimes),
    skillExpiry(lifetimes.asset),
    ...memoryExpiries(config.memory),
    expiredTokens,
    { lifetimeMs: lifetimes.requestId, remove: expireRequests },
    erasureExpiry(lifetimes.requestId),
    ...recordExpiries(lifetimes),
    ...spendingExpiries,
    userDaysExpiry(lifetimes.usage),
  ];
  return {
    signer,
    blobs,
    files,
    library,
    shell: shellTooling,
    records,
    memories,
    remoteAgents,
    webhooks,
    signIns,
    spending,
    scheduleLog,
    toolSources,
    turnHooks,
    logHooks,
    initialFiles,
    expiries,
  };
}
