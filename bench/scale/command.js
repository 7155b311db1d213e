import { mkdtemp, rm } from "node:fs/promises";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { Argument, Command, InvalidArgumentError } from "commander";
import { stopAll } from "./launch.js";

/** Each is a file here, whose default export takes `{ folder, scaled }` and gives rows from figures.js. */
const scenarios = [
  "long-session",
  "streaming",
  "waiting",
  "large-store",
  "idle-streams",
  "replay",
  "start-up",
];

export const scaleCommand = new Command("scale")
  .description("long sessions, large stores and many streams, each beside its target")
  .addArgument(new Argument("[name...]", "the scenarios to run (default: all)").choices(scenarios))
  .option("--scale <fraction>", "of the full sizes and times; targets apply only at 1", fraction, 1)
  .option("--json", "end with the figures as one line of JSON")
  .action(async (names, { scale, json }) => {
    const results = {};
    for (const name of names.length > 0 ? names : scenarios) {
      const start = performance.now();
      results[name] = await run(name, scale);
      console.log(`${name} (${Math.round((performance.now() - start) / 1000)} s)`);
      for (const row of results[name]) console.log(lineOf(row, scale));
    }
    if (json) console.log(JSON.stringify(results));
  });

async function run(name, scale) {
  const { default: scenario } = await import(`./${name}.js`);
  const folder = await mkdtemp(join(tmpdir(), "rota-bench-"));
  try {
    return await scenario({ folder, scaled: (full, least = 1) => Math.max(least, Math.round(full * scale)) });
  } finally {
    await stopAll();
    await rm(folder, { recursive: true, force: true });
  }
}

function lineOf({ measure, value, unit, target, reached }, scale) {
  const shown = value.toLocaleString(
    "en",
    value < 100 ? { maximumSignificantDigits: 3 } : { maximumFractionDigits: 0 },
  );
  const verdict = scale === 1 ? (reached ? ": reached" : ": MISSED") : "";
  return `  ${measure.padEnd(62)}${shown.padStart(9)} ${unit.padEnd(9)}${target ? target + verdict : ""}`.trimEnd();
}

function fraction(text) {
  if (Number(text) > 0) return Number(text);
  throw new InvalidArgumentError("Expected a number above 0.");
}
