import assert from "node:assert/strict";
import { counted, elapsedMs, figure, median } from "./figures.js";
import { leave } from "./grpc.js";
import { launch } from "./launch.js";
import { repeatLog } from "./store.js";
import { checkAnswer, runTurn, toolTurns } from "./turns.js";

const realTurns = 10;

/** A session of 100,000 events, streamed from its start to a client that decodes and checks each. */
export default async function replay({ folder, scaled }) {
  const writer = await launch(folder, toolTurns());
  const { id: sessionId } = (await writer.sessions.createSession()).session;
  for (let turn = 0; turn < realTurns; turn++) checkAnswer(await runTurn(writer, { sessionId }));
  const { events: originals } = await writer.events.listEvents({ sessionId, pageSize: 1000 });
  await writer.stop();
  const copies = Math.ceil(scaled(100_000, 500) / originals.length);
  repeatLog(folder, sessionId, originals.length, copies - 1);
  const length = copies * originals.length;

  const rota = await launch(folder, toolTurns());
  async function readAll() {
    const stream = rota.events.streamEvents({ sessionId });
    let read = 0;
    for await (const { events } of stream) {
      for (const { sequence, turnId, payload } of events) {
        const original = originals[read++ % originals.length];
        assert(Number(sequence) === read && turnId === original.turnId, "An event is out of place");
        assert(payload.case === original.payload.case, "An event has changed");
        if (payload.case === "textDelta") assert.equal(payload.value.text, original.payload.value.text);
      }
      if (read === length) return leave(stream);
    }
    assert.fail(`The stream ended after ${read} events`);
  }
  const before = await rota.usage();
  const rates = [];
  for (let round = 0; round < 3; round++) rates.push(length / ((await elapsedMs(readAll)) / 1000));
  const after = await rota.usage();
  return [
    figure(`replay of ${counted(length, "events")}, median of three`, median(rates), "events/s", {
      atLeast: 50_000,
    }),
    figure("the first, on a server just started", rates[0], "events/s"),
    figure("server's CPU an event", ((after.cpuMs - before.cpuMs) * 1000) / (length * rates.length), "µs"),
  ];
}
