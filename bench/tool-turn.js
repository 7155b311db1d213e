import { measure, medians } from "./measure.js";
import { startPostgres } from "./postgres.js";
import { startRota } from "./rota.js";
import { withScope } from "./scope.js";
import { slowDisk } from "./slow-disk.js";

/** Rota alone: the medians of several rounds, each on a fresh server. */
export function toolTurn({ rounds, fsyncMs, postgres: onPostgres, ...settings }) {
  return withScope(async (scope) => {
    const disk = fsyncMs ? slowDisk(scope, fsyncMs) : undefined;
    const postgres = onPostgres ? await startPostgres(scope, disk) : undefined;
    const results = [];
    for (let round = 1; round <= rounds; round++) {
      results.push(await measure(startRota, { ...settings, disk, postgres }));
      console.error(`round ${round}: ${JSON.stringify(results.at(-1))}`);
    }
    return medians(results);
  });
}
