import { setTimeout as sleep } from "node:timers/promises";
import { expect, test } from "vitest";
import { scratchFolder } from "../support/storage.js";
import { Chaos } from "./chaos.js";

const minutes = Number(process.env.ROTA_SOAK_MINUTES ?? 60);
const samplesPerQuarter = 90;
const gauges = ["process_resident_memory_bytes", "nodejs_heap_size_used_bytes", "process_open_fds"];

async function sample({ url }) {
  const metrics = await (await fetch(`${url}/metrics`)).text();
  return gauges.map((name) => Number(new RegExp(`^${name} (.+)`, "m").exec(metrics)[1]));
}

const median = (values) => values.toSorted((a, b) => a - b)[values.length >> 1];

test(`a server's memory and open files stay flat through ${minutes} minutes of the chaos run's load`, async () => {
  const chaos = await Chaos.start("soak", { dataDir: scratchFolder() }, 1, undefined, { pauseMs: 1000 });
  const quarters = [];
  await chaos.during(async () => {
    while (quarters.length < 4) {
      const samples = [];
      while (samples.length < samplesPerQuarter) {
        await sleep((minutes * 60_000) / 4 / samplesPerQuarter);
        samples.push(await sample(chaos.nodes[0]));
        chaos.forget();
      }
      quarters.push(gauges.map((_, index) => median(samples.map((each) => each[index]))));
      console.log(
        JSON.stringify({
          turns: chaos.tally.turns,
          ...Object.fromEntries(gauges.map((name, index) => [name, quarters.at(-1)[index]])),
        }),
      );
    }
  });
  // The caches fill during the first quarter.
  const [, second, , last] = quarters;
  for (const [index, name] of gauges.entries()) expect(last[index] / second[index], name).toBeLessThan(1.1);
});
