/**
 * Runs a fuzzer's cases. A case depends only on the seed, its target and its number, so it can be repeated alone.
 * `ROTA_FUZZ_SECONDS` gives each fuzzer that long in place of its fixed number of cases, `ROTA_SEED` chooses other
 * cases, and `ROTA_FUZZ_CASE` runs just one.
 */
import { expect, test } from "vitest";
import { seeded } from "../random.js";

const { ROTA_SEED = "1", ROTA_FUZZ_SECONDS, ROTA_FUZZ_CASE } = process.env;
const hangMs = 60_000;
const mostFailures = 12;
const fewestToJudge = 80;

/**
 * Declares a test for each target. A target is a function that does any set-up and returns `runCase(random, note)`,
 * which returns whether its input was accepted, and throws at a fault. `note` is given the input, for the report.
 */
export function fuzz(fuzzer, cases, targets) {
  const shareMs = (Number(ROTA_FUZZ_SECONDS ?? 0) * 1000) / Object.keys(targets).length;
  for (const [target, setUp] of Object.entries(targets)) {
    const name = `${fuzzer}: ${target}`;
    test(`${name}.`, { timeout: shareMs + 4 * hangMs }, async () => {
      const { accepted, refused, failures } = await runCases(name, await setUp(), cases, shareMs);
      const counts = `${accepted + refused} cases, ${accepted} accepted, ${refused} refused`;
      if (shareMs) process.stdout.write(`${name}, seed ${ROTA_SEED}: ${counts}\n`);
      if (failures.length > 0) expect.fail(failures.join("\n\n"));
      // Inputs that are nearly all refused, or all accepted, would leave most of a parser untried.
      if (accepted + refused >= fewestToJudge)
        expect(Math.min(accepted, refused), counts).toBeGreaterThan((accepted + refused) / 20);
    });
  }
}

async function runCases(name, runCase, cases, shareMs) {
  const counts = { accepted: 0, refused: 0 };
  /** The first case of each kind of failure. */
  const failures = new Map();
  const end = performance.now() + shareMs;
  const first = Number(ROTA_FUZZ_CASE ?? 0);
  const goesOn = (index) => (ROTA_FUZZ_CASE ? index === first : index < cases || performance.now() < end);
  for (let index = first; goesOn(index) && failures.size < mostFailures; index++) {
    let input = "";
    const note = (given) => {
      input = given;
    };
    try {
      const isAccepted = await unlessHung(runCase(seeded(`${ROTA_SEED}:${name}:${index}`), note));
      counts[isAccepted ? "accepted" : "refused"]++;
    } catch (error) {
      const kind = error.message.replace(/\d+/g, "").slice(0, 80);
      const report = [
        shortened(error.message),
        `Input: ${shortened(String(input))}`,
        `To run this again: ROTA_SEED=${ROTA_SEED} ROTA_FUZZ_CASE=${index} npm run fuzz -- -t '${name}\\.'`,
      ];
      if (!failures.has(kind)) failures.set(kind, report.join("\n"));
    }
  }
  return { ...counts, failures: [...failures.values()] };
}

async function unlessHung(work) {
  let timer: NodeJS.Timeout | undefined;
  const hung = new Promise((_, reject) => {
    timer = setTimeout(reject, hangMs, new Error("The case hung"));
  });
  return Promise.race([work, hung]).finally(() => clearTimeout(timer));
}

function shortened(text) {
  const short = text.slice(0, 1_000_000).replace(/(.{1,8}?)\1{20,}/gs, "$1$1$1…");
  return short.slice(0, ROTA_FUZZ_CASE ? 20_000 : 700).replaceAll("\n", "\\n");
}
