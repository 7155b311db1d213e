import { describe, expect, onTestFinished, test } from "vitest";
import { startPostgres } from "../support/postgres.js";
import { scratchFolder } from "../support/storage.js";
import { Chaos, hasFailed, leaseMs } from "./chaos.js";
import { violations } from "./checkers.js";

const {
  ROTA_CHAOS_KILLS = "200",
  ROTA_CHAOS_TURNS = "4000",
  ROTA_SEED = `${Date.now() % 1e6}`,
} = process.env;

/** The checkers hold a whole history in memory, so a long run is made of rounds, each on a new store. */
const rounds = Math.ceil(Number(ROTA_CHAOS_KILLS) / 200);
const goal = { kills: Number(ROTA_CHAOS_KILLS) / rounds, turns: Number(ROTA_CHAOS_TURNS) / rounds };
const seeds = Array.from({ length: rounds }, (_, round) => Number(ROTA_SEED) + round);

async function check(chaos) {
  const history = await chaos.run(goal);
  console.log(JSON.stringify({ ...chaos.tally, payments: chaos.payments }));
  expect(violations(history)).toEqual([]);
  expect(await chaos.jobs.problemsIn(history)).toEqual([]);
  expect(history.turns.filter(hasFailed)).toEqual([]);
  expect(history.turns.length).toBeGreaterThanOrEqual(goal.turns);
  expect(chaos.tally.recoveries).toBeGreaterThan(0);
  expect(chaos.payments).toMatchObject({ reachedPerson: 0, repeated: 0, unpaid: 0 });
  expect(chaos.payments.foundByCheck).toBeGreaterThan(0);
  expect(chaos.payments.sentAgain).toBeGreaterThan(0);
}

describe.each(seeds)("real processes under load, with faults from seed %i", (seed) => {
  test("on SQLite", async () => {
    await check(await Chaos.start(seed, { dataDir: scratchFolder() }, 1));
  });

  test("on three PostgreSQL nodes", async () => {
    const postgres = await startPostgres({ fsync: true });
    onTestFinished(postgres.close);
    const chaos = await Chaos.start(seed, { databaseUrl: postgres.url }, 3, postgres);
    await check(chaos);
    const takeOverMs = [];
    for (const signal of ["SIGKILL", "SIGSTOP", "SIGKILL", "SIGSTOP"])
      takeOverMs.push(await chaos.timeTakeOver(signal));
    console.log(JSON.stringify({ leaseMs, takeOverMs, boundMs: leaseMs + 2000 }));
  });
});
