import assert from "node:assert/strict";
import { setTimeout as sleep } from "node:timers/promises";
import { textPart } from "rota/client";
import { counted, figure, percentile } from "./figures.js";
import { launch } from "./launch.js";
import { startPacedModel } from "./paced-model.js";
import { checkAnswer, runTurn } from "./turns.js";

const intervalMs = 200;
/** With all on one connection, the client's window of 64 KiB limits the deltas in flight, however fast the server. */
const turnsPerConnection = 100;

/**
 * 1,000 turns that stream at once. They start over ten seconds, and the deltas that count are those of the twenty
 * after the last has begun. The model shares the client's process, and so its clock.
 */
export default async function streaming({ folder, scaled }) {
  const turns = scaled(1000);
  const rampMs = scaled(10_000);
  const model = await startPacedModel(intervalMs);
  try {
    const rota = await launch(folder, {
      models: { paced: model.config },
      agents: { bench: { model: "paced" } },
      scheduler: { slots: turns },
    });
    const clients = Array.from({ length: Math.ceil(turns / turnsPerConnection) }, rota.newConnection);
    const before = await rota.usage();
    const replies = Promise.all(
      Array.from({ length: turns }, async (_, turn) => {
        await sleep((turn * rampMs) / turns);
        return stream(clients[turn % clients.length], model, `Turn ${turn}`);
      }),
    );
    await Promise.race([model.begun(turns), replies]);
    const fromMs = performance.now();
    await Promise.race([sleep(scaled(20_000, 3 * intervalMs)), replies]);
    const toMs = performance.now();
    model.finish();
    const all = (await replies).flat();
    const after = await rota.usage();

    const delays = all.flatMap(({ writtenMs, delayMs }) =>
      writtenMs >= fromMs && writtenMs <= toMs ? delayMs : [],
    );
    return [
      figure(
        `deltas written, with ${counted(turns, "turns")} streaming`,
        (delays.length * 1000) / (toMs - fromMs),
        "/s",
      ),
      figure("p50 from the model's write to the client's read", percentile(delays, 0.5), "ms"),
      figure("p99 from the model's write to the client's read", percentile(delays, 0.99), "ms", {
        atMost: 150,
      }),
      figure("peak memory", after.peakRss / 1e6, "MB", { atMost: 600 }),
      figure("server's CPU a delta", ((after.cpuMs - before.cpuMs) * 1000) / all.length, "µs"),
    ];
  } finally {
    model.close();
  }
}

/** When each of a reply's deltas was written, and how long it took to arrive. Rota may merge several in an event. */
async function stream(rota, model, text) {
  const deltas = [];
  let streamed = "";
  const turn = await runTurn(rota, { input: [textPart(text)] }, ({ payload }) => {
    if (payload.case !== "textDelta") return;
    const nowMs = performance.now();
    streamed += payload.value.text;
    for (const word of payload.value.text.trim().split(" "))
      deltas.push({ writtenMs: Number(word), delayMs: nowMs - Number(word) });
  });
  checkAnswer(turn, model.written.get(text));
  assert.equal(streamed, turn.outputText);
  return deltas;
}
