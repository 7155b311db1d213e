import { Command } from "commander";
import { overload } from "./overload.js";
import { recall } from "./recall.js";
import { scaleCommand } from "./scale/command.js";
import { toolTurn } from "./tool-turn.js";

const program = new Command("npm run bench --").description(
  "Measures the service, with an instant model and tool.",
);

program
  .command("tool-turn", { isDefault: true })
  .description("one tool call and a streamed answer, over gRPC")
  .option("--seconds <n>", "how long each measurement lasts", Number, 5)
  .option("--rounds <n>", "how many fresh servers to take the median of", Number, 3)
  .option("--json", "end with the figures as one line of JSON")
  .action(async (options) => {
    const rounds = [];
    for (let round = 1; round <= options.rounds; round++) {
      rounds.push(await toolTurn(options));
      console.error(`round ${round}: ${JSON.stringify(rounds.at(-1))}`);
    }
    const figures = Object.fromEntries(Object.keys(rounds[0]).map((key) => [key, median(rounds, key)]));
    if (options.json) console.log(JSON.stringify(figures));
    else console.table(figures);
  });

program
  .command("overload")
  .description("far more turns than the slots can serve, whatever the answers")
  .option("--seconds <n>", "how long it lasts", Number, 90)
  .option("--times <n>", "the load, as a multiple of what can be served", Number, 10)
  .action(async (options) => console.table(await overload(options)));

program
  .command("recall")
  .description("full-text recall among many memories, over gRPC")
  .option("--memories <n>", "how many are stored", Number, 100_000)
  .option("--users <n>", "how many scopes they are shared between", Number, 1)
  .option("--database-url <url>", "an empty PostgreSQL database, in place of SQLite")
  .action(async (options) => console.table(await recall(options)));

program.addCommand(scaleCommand);

function median(rounds, key) {
  return rounds.map((round) => round[key]).sort((a, b) => a - b)[Math.floor(rounds.length / 2)];
}

await program.parseAsync();
