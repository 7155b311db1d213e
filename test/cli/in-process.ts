import { stripVTControlCharacters } from "node:util";
import { Command } from "commander";
import { vi } from "vitest";
import { addArtifacts } from "../../src/cli/artifacts.js";
import { addAssets } from "../../src/cli/assets.js";
import { addRecords } from "../../src/cli/records.js";
import { addSessions } from "../../src/cli/sessions.js";
import { addSkills } from "../../src/cli/skills.js";
import { addSweep } from "../../src/cli/sweep.js";

/** What a command prints. It saves a launch where pipes, signals and exit codes do not matter; run one at a time. */
export async function printed({ url }: { url: string }, ...args: string[]): Promise<string> {
  const program = new Command().exitOverride();
  for (const add of [addArtifacts, addAssets, addRecords, addSessions, addSkills, addSweep]) add(program);
  let text = "";
  const spies = (["log", "error"] as const).map((method) =>
    vi.spyOn(console, method).mockImplementation((line) => {
      text += `${line}\n`;
    }),
  );
  try {
    await program.parseAsync([...args, "--url", url], { from: "user" });
  } finally {
    for (const spy of spies) spy.mockRestore();
  }
  return stripVTControlCharacters(text);
}
