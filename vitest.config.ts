import { defineConfig } from "vitest/config";
import { mutantPlugin } from "./test/proof/mutant-plugin.js";

const project = (name, test) => ({ extends: true, test: { name, ...test } });

/** They need only Node, and would take `npm test` past three minutes. */
const slow = [
  "test/agent/loop/own-loop/{cut-off,interrupts}.test.ts",
  "test/agent/loop/{long-answers,long-sessions,model-failures,model-outages,previews,verify}.db.test.ts",
  "test/agent/models/endpoints/clouds.test.ts",
  "test/agent/models/formats/differential.test.ts",
  "test/agent/tools/mcp/{orphans,session-servers.db,size,tasks.db}.test.ts",
  "test/bridges/a2a/input.test.ts",
  "test/bridges/acp/{approvals,process,sessions}.test.ts",
  "test/bridges/chat/{access,conversation,protocols,requests,tabs}.test.ts",
  "test/bridges/{checks,later}.test.ts",
  "test/bridges/mcp/{forms,repeats,runtime,stdio}.test.ts",
  "test/bridges/openai/*.test.ts",
  "test/cli/{chat,checks,commands,decisions,evaluation,files,keys,later,runtime,server-requests,session-config,versions}.test.ts",
  "test/client/{checks,serve-tools}.test.ts",
  "test/engine/db/{query-plans,sqlite-file,storage}.db.test.ts",
  "test/engine/log/{deletion,faulty-sessions}.db.test.ts",
  "test/engine/scheduler/clocks.test.ts",
  "test/engine/scheduler/{drain,fairness,scheduling}.db.test.ts",
  "test/engine/session/{background,bookings,busy-sessions,caller-tools,children,people,sleeping}.db.test.ts",
  "test/engine/streams/{slow-reader,watch-events}.db.test.ts",
  "test/features/access/oidc/{verifying,callers.db}.test.ts",
  "test/features/agent-versions/versions.db.test.ts",
  "test/features/erasure/*.db.test.ts",
  "test/features/evidence/{evaluation,evidence,model-request}.db.test.ts",
  "test/features/files/{damaged-blobs,file-tools,large-results,signed-urls}.db.test.ts",
  "test/features/later.test.ts",
  "test/features/memory/cli.test.ts",
  "test/features/memory/{service,turns}.db.test.ts",
  "test/features/remote-agents/{remote-agents,remote-approvals}.db.test.ts",
  "test/features/retention/retention.db.test.ts",
  "test/features/rules/*.test.ts",
  "test/features/schedules/*.db.test.ts",
  "test/features/search/{search,upkeep}.db.test.ts",
  "test/features/sign-in/{code-surfaces,sign-in.db}.test.ts",
  "test/features/skills/library.db.test.ts",
  "test/features/telemetry/checks.test.ts",
  "test/features/usage/{caps.db,surfaces}.test.ts",
  "test/features/webhooks/changes.db.test.ts",
  "test/proof/fuzz/*.test.ts",
  "test/rpc/gate/{token-grants,token-payloads}.db.test.ts",
  "test/rpc/listeners/{body-budget,wide-requests}.test.ts",
  "test/server/admin/reseal.db.test.ts",
  "test/server/lost-keys.db.test.ts",
  "test/server/reload/{serve,mcp-servers.db,reload.db}.test.ts",
];

export default defineConfig({
  plugins: [mutantPlugin(process.env.ROTA_MUTANT)],
  test: {
    // These only end a test that hangs. On a busy machine some take half a minute.
    testTimeout: 120_000,
    hookTimeout: 120_000,
    expect: { poll: { timeout: 20_000 } },
    maxWorkers: 2,
    // A larger young generation, collected on one thread, takes a fifth off the workers' CPU.
    execArgv: ["--min-semi-space-size=32", "--max-semi-space-size=64", "--single-threaded-gc"],
    experimental: { fsModuleCache: true },
    reporters: ["default", "./test/support/no-skips.ts"],
    projects: [
      project("node", {
        include: ["test/**/*.test.ts"],
        exclude: ["test/{console,examples,proof}/**", "test/**/*.servers.test.ts", ...slow],
        isolate: false,
      }),
      project("simulation", { include: ["test/proof/*.test.ts"] }),
      project("slow", { include: slow, isolate: false }),
      project("console", {
        include: ["test/console/*.test.ts"],
        exclude: ["**/*.servers.test.ts"],
        isolate: false,
      }),
      project("postgres", {
        isolate: false,
        include: ["test/**/*.{db,servers}.test.ts", "test/released/data.test.ts"],
        globalSetup: ["test/support/postgres-setup.ts", "test/support/seaweed.ts"],
      }),
      project("examples", {
        include: ["test/examples/*.test.ts"],
        isolate: false,
        hookTimeout: 180_000,
      }),
      project("providers", { include: ["test/providers/*.long.ts"], testTimeout: 120_000 }),
      project("chaos", {
        include: ["test/proof/*.chaos.ts"],
        globalSetup: "test/support/seaweed.ts",
        testTimeout: 3_600_000,
        fileParallelism: false,
      }),
      project("soak", { include: ["test/proof/*.soak.ts"], testTimeout: 0 }),
    ],
  },
});
