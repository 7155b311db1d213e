import { once } from "node:events";
import { readFileSync, writeFileSync } from "node:fs";
import { fileURLToPath } from "node:url";
import { Option } from "commander";
import { withScope } from "../scope.js";
import { chartOf } from "./chart.js";
import { reportOf } from "./report.js";
import { findRestateNode, isolated, missingFor } from "./requirements.js";
import { subjects } from "./subjects.js";

export function addPeers(program) {
  const names = [...new Set(subjects.map(({ group }) => group)), ...subjects.map(({ id }) => id)];
  program
    .command("peers")
    .description("the tool turn on Rota, Restate, DBOS and LangGraph.js in turn; see bench/peers/README.md")
    .option("--seconds <n>", "how long each measurement lasts", Number, 10)
    .option("--rounds <n>", "how many fresh starts of each subject to take the median of", Number, 3)
    .addOption(new Option("--only <names...>", "these groups or subjects alone").choices(names))
    .option("--fsync-ms <n>", "how long an fsync takes on the slow disk", Number, 4)
    .option("--dbos-connections <n>", "the size of DBOS's pool", Number, 32)
    .option("--restate-node <path>", "Node 22 or later, for Restate's SDK")
    .option("--out <file>", "write the figures, with every round's, as JSON")
    .option("--svg <file>", "draw the chart")
    .action(async ({ only = names, out, svg, ...options }) => {
      const chosen = subjects.filter(({ id, group }) => only.includes(id) || only.includes(group));
      const restateNode = findRestateNode(options.restateNode);
      const missing = missingFor(chosen, restateNode);
      if (missing.length > 0) program.error(`The comparison needs:\n- ${missing.join("\n- ")}`);
      const results = await compare({ ...options, restateNode, ids: chosen.map(({ id }) => id) });
      if (!results) program.error("The comparison did not finish.");
      console.log(reportOf(results));
      if (out) writeFileSync(out, `${JSON.stringify(results, null, 2)}\n`);
      if (svg) writeFileSync(svg, chartOf(results));
    });

  program
    .command("chart <json> <svg>")
    .description("draw the chart from the file that `peers --out` wrote")
    .action((json, svg) => writeFileSync(svg, chartOf(JSON.parse(readFileSync(json, "utf8")))));
}

/** Restate's server looks for a new release as it starts, and has no switch for that. So nothing has a way out. */
function compare(options) {
  return withScope(async (scope) => {
    const script = fileURLToPath(new URL("compare.js", import.meta.url));
    const [command, ...args] = [...isolated, process.execPath, script, JSON.stringify(options)];
    const stdio = ["ignore", "inherit", "inherit", "ipc"];
    const child = scope.spawn(command, args, { stdio, killSignal: "SIGTERM" });
    const [results] = await Promise.race([once(child, "message"), once(child, "exit").then(() => [])]);
    return results;
  });
}
