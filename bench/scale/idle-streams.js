import assert from "node:assert/strict";
import { once } from "node:events";
import { setTimeout as sleep } from "node:timers/promises";
import { counted, figure } from "./figures.js";
import { leave } from "./grpc.js";
import { launch } from "./launch.js";
import { copySession } from "./store.js";
import { checkAnswer, runTurn, toolTurns } from "./turns.js";

const streamsPerConnection = 100;

/** 5,000 streams, each at the end of a session of its own, through two rounds of heartbeats. */
export default async function idleStreams({ folder, scaled }) {
  const count = scaled(5000);
  const writer = await launch(folder, toolTurns());
  const { session } = await writer.sessions.createSession();
  await writer.stop();
  copySession(folder, session.id, count);

  const rota = await launch(folder, toolTurns());
  const sessions = [];
  for (let pageToken = ""; sessions.length < count; ) {
    const page = await rota.sessions.listSessions({ pageSize: Math.min(count, 100), pageToken });
    sessions.push(...page.sessions);
    pageToken = page.nextPageToken;
  }
  const before = await rota.usage({ collect: true });
  const streams = [];
  for (let first = 0; first < count; first += streamsPerConnection) {
    const { events } = rota.newConnection();
    const opened = sessions
      .slice(first, Math.min(count, first + streamsPerConnection))
      .map(({ id, lastSequence }) => events.streamEvents({ sessionId: id, afterSequence: lastSequence }));
    streams.push(...opened);
    await Promise.all(opened.map((stream) => once(stream, "data")));
  }
  const idleMs = scaled(10_000);
  const open = await rota.usage();
  await sleep(idleMs);
  const idle = await rota.usage();
  const after = await rota.usage({ collect: true });

  const heard = new Promise((resolve) =>
    streams[0].on("data", ({ events }) => events.length > 0 && resolve(events[0])),
  );
  const turn = checkAnswer(await runTurn(rota, { sessionId: sessions[0].id }));
  assert.equal((await heard).turnId, turn.id);
  assert(
    streams.every((stream) => stream.readable),
    "A stream has ended",
  );
  streams.forEach(leave);

  const each = (bytes) => bytes / count / 1000;
  return [
    figure(`memory for each of ${counted(count, "idle streams")}`, each(idle.rss - before.rss), "kB", {
      atMost: 40,
    }),
    figure("of which live objects", each(after.heapUsed - before.heapUsed), "kB"),
    figure("CPU for their heartbeats", ((idle.cpuMs - open.cpuMs) / idleMs) * 100, "%"),
  ];
}
