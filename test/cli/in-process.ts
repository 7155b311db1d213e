import { stripVTControlCharacters } from "node:util";
import { vi } from "vitest";
import { program } from "../../src/cli/program.js";

/** What a command prints. It saves a launch where pipes, signals and exit codes do not matter; run one at a time. */
export async function printed({ url }: { url: string }, ...args: string[]): Promise<string> {
  let text = "";
  const spies = (["log", "error"] as const).map((method) =>
    vi.spyOn(console, method).mockImplementation((line) => {
      text += `${line}\n`;
    }),
  );
  try {
    await program().parseAsync([...args, "--url", url], { from: "user" });
  } finally {
    for (const spy of spies) spy.mockRestore();
  }
  return stripVTControlCharacters(text);
}
