// Shows that every checker can fail: runs the simulation once for each mutant, until its checker objects.
import { spawnSync } from "node:child_process";
import { mutants } from "./mutant-plugin.js";

for (const [name, { without }] of Object.entries(mutants)) {
  const { status, stdout, stderr } = spawnSync(
    "npx",
    ["vitest", "run", "--project", "simulation", "simulation"],
    {
      env: { ...process.env, ROTA_MUTANT: name, ROTA_SEEDS: "100" },
      encoding: "utf8",
    },
  );
  const verdict = /Caught at seed.*/.exec(stdout)?.[0];
  if (status === 0 && verdict) {
    console.log(`${name} without ${without}: ${verdict}`);
  } else {
    console.error(`${name} without ${without} was NOT caught:\n${stdout}${stderr}`);
    process.exitCode = 1;
  }
}
