import { durationMs } from "@bufbuild/protobuf/wkt";
import type { Command } from "commander";
import { HealthSchema, HealthStatus } from "../client/index.js";
import type { Overrides } from "../config/load.js";
import { duration } from "./arguments.js";
import { exitCodes } from "./exit.js";
import { printChecks } from "./health-view.js";
import { printJson } from "./output.js";

/** After `addServe`, whose flags and variables it takes, so that it checks what the same line would serve. */
export function addDoctor(program: Command): void {
  const serve = program.commands.find((command) => command.name() === "serve");
  const doctor = program
    .command("doctor")
    .description("try a configuration against its real models, MCP servers and stores, and say what to fix");
  for (const option of serve?.options ?? []) doctor.addOption(option);
  doctor
    .option("--timeout <duration>", "how long each check may take (default: 30s)", (text) =>
      durationMs(duration(text)),
    )
    .option("--json", "print protobuf JSON, for scripts")
    .action(examine);
}

async function examine({ json, timeout, ...overrides }: Overrides & { json?: true; timeout?: number }) {
  // Loaded here so that client commands do not pay for the server.
  const { loadConfig } = await import("../config/load.js");
  const { config, source } = await loadConfig(overrides);
  const { diagnose } = await import("../doctor.js");
  const health = await diagnose(config, source, timeout ?? 30_000);

  const problems = health.checks.filter(({ status }) => status === HealthStatus.FAILING).length;
  if (json) printJson(HealthSchema, health);
  else {
    printChecks(health.checks);
    console.error(problems === 0 ? "Nothing to fix." : `${problems} to fix.`);
  }
  if (problems > 0) process.exitCode = exitCodes.failed;
}
