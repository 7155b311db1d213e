import { Command } from "commander";
import { version } from "../base/version.js";
import { addKeys } from "./admin/keys.js";
import { addRecords } from "./admin/records.js";
import { addSignIns } from "./admin/sign-ins.js";
import { addSweep } from "./admin/sweep.js";
import { addTenants } from "./admin/tenants.js";
import { addTokens } from "./admin/tokens.js";
import { addUsage } from "./admin/usage.js";
import { addUsers } from "./admin/users.js";
import { addWebhooks } from "./admin/webhooks.js";
import { addAgents } from "./agents/agents.js";
import { addMemories } from "./agents/memories.js";
import { addModels } from "./agents/models.js";
import { addRules } from "./agents/rules.js";
import { addSkills } from "./agents/skills.js";
import { addApprovals } from "./approvals/approvals.js";
import { addGrants } from "./approvals/grants.js";
import { addAcp } from "./bridges/acp.js";
import { addMcp } from "./bridges/mcp.js";
import { addEval } from "./evaluations/eval.js";
import { addExport } from "./evaluations/export.js";
import { addArtifacts } from "./files/artifacts.js";
import { addAssets } from "./files/assets.js";
import { addBlobs } from "./files/blobs.js";
import { helpOf } from "./help/help.js";
import { addChat } from "./run/chat.js";
import { addRun } from "./run/run.js";
import { addBackup } from "./server/backup.js";
import { addDoctor } from "./server/doctor.js";
import { addInit } from "./server/init.js";
import { addMigrate } from "./server/migrate.js";
import { addProto } from "./server/proto.js";
import { addRelease } from "./server/release.js";
import { addReload } from "./server/reload.js";
import { addSecrets } from "./server/secrets.js";
import { addServe } from "./server/serve.js";
import { addStatus } from "./server/status.js";
import { addCalls } from "./sessions/calls.js";
import { addEvents } from "./sessions/events.js";
import { addRatings } from "./sessions/ratings.js";
import { addSchedules } from "./sessions/schedules.js";
import { addSessions } from "./sessions/sessions.js";
import { addTurns } from "./sessions/turns.js";

const commands = [
  addServe,
  addInit,
  addRun,
  addChat,
  addSessions,
  addTurns,
  addRatings,
  addSchedules,
  addApprovals,
  addGrants,
  addCalls,
  addEvents,
  addAgents,
  addModels,
  addRules,
  addArtifacts,
  addAssets,
  addSkills,
  addMemories,
  addBlobs,
  addExport,
  addEval,
  addRecords,
  addSweep,
  addUsers,
  addKeys,
  addTokens,
  addSignIns,
  addStatus,
  addReload,
  addUsage,
  addTenants,
  addDoctor,
  addWebhooks,
  addBackup,
  addRelease,
  addMigrate,
  addSecrets,
  addProto,
  addAcp,
  addMcp,
];

/** Builds the `rota` command. Its help lists the subcommands in the order of `commands`. */
export function program(): Command {
  const rota = new Command("rota")
    .description("Runs AI agent conversations as durable work.")
    .version(version)
    .configureHelp({ showGlobalOptions: true, commandDescription: helpOf })
    .exitOverride();
  for (const add of commands) add(rota);
  return rota;
}
