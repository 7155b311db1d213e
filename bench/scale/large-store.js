import assert from "node:assert/strict";
import { join } from "node:path";
import { timestampMs } from "@bufbuild/protobuf/wkt";
import { TurnState } from "rota/client";
import { counted, elapsedMs, figure, mean, median } from "./figures.js";
import { launch } from "./launch.js";
import { copySession, storedBytes } from "./store.js";
import { answer, checkAnswer, input, runTurn } from "./turns.js";

const pageSize = 50;

const withSlots = (slots, queuedAgent = {}) => ({
  models: { instant: { provider: "scripted", replies: [{ text: [answer] }] } },
  agents: {
    bench: { model: "instant" },
    rare: { model: "instant" },
    queued: { model: "instant", ...queuedAgent },
  },
  scheduler: { slots },
  limits: { queuedTurns: 1_000_000 },
});

/** The rare sessions are the oldest, so that a list which walks from the newest must pass all the others. */
const rare = { agentId: "rare", userId: "rare", labels: { kind: "rare" } };

const lists = {
  ListSessions: ({ sessions }) => sessions.listSessions({ pageSize }),
  "ListSessions of a user": ({ sessions }) => sessions.listSessions({ pageSize, userId: rare.userId }),
  "ListSessions of an agent": ({ sessions }) => sessions.listSessions({ pageSize, agentId: rare.agentId }),
  "ListSessions with a label": ({ sessions }) => sessions.listSessions({ pageSize, labels: rare.labels }),
  ListTurns: ({ turns }) => turns.listTurns({ pageSize }),
  "ListTurns that are queued": ({ turns }) => turns.listTurns({ pageSize, states: [TurnState.QUEUED] }),
  "ListTurns that completed": ({ turns }) => turns.listTurns({ pageSize, states: [TurnState.COMPLETED] }),
};

/**
 * A store of 1,000,000 sessions, 100,000 with a queued turn and the rest with a finished one, beside a store that has
 * only enough to fill the same pages. The two servers take turns.
 */
export default async function largeStore({ folder, scaled }) {
  const [sessions, queued] = [scaled(1_000_000, 1000), scaled(100_000, 100)];
  const dirs = [join(folder, "small"), join(folder, "large")];
  await Promise.all([prepare(dirs[0], 1, pageSize), prepare(dirs[1], sessions - queued - pageSize, queued)]);
  const rows = [
    figure(
      `${counted(sessions, "sessions")}, ${counted(queued, "queued")}: the store`,
      storedBytes(dirs[1]) / 1e6,
      "MB",
    ),
  ];
  const compare = (name, [small, large]) =>
    rows.push(
      figure(`${name}, ${large.toFixed(2)} ms against ${small.toFixed(2)}`, large / small, "times", {
        atMost: 2,
      }),
    );

  const held = await Promise.all(dirs.map((dir) => launch(dir, withSlots(0))));
  assert.equal((await held[1].operator.getOverview()).workload.queuedTurns, BigInt(queued));
  for (const [name, list] of Object.entries(lists)) {
    const times = await alternate(held, scaled(60, 3), async (rota) => {
      const page = await list(rota);
      assert.equal((page.sessions ?? page.turns).length, pageSize);
    });
    compare(name, times.map(median));
  }
  const urgent = new Map(held.map((rota) => [rota, []]));
  const submit = async (rota) =>
    urgent.get(rota).push((await rota.turns.submitTurn({ input, agentId: "queued", priority: 1 })).turn.id);
  // The mean, because the queue is counted only now and then.
  compare("SubmitTurn, mean", (await alternate(held, scaled(500, 10), submit)).map(mean));
  await Promise.all(held.map((rota) => rota.stop()));

  const claims = [];
  for (const [index, dir] of dirs.entries()) claims.push(await drain(dir, urgent.get(held[index])));
  compare("a claim and its turn", claims);
  return rows;
}

async function prepare(dataDir, finished, queued) {
  const writer = await launch(dataDir, withSlots(1, { runningTurns: 0 }));
  const rareOne = checkAnswer(await runTurn(writer, { newSession: rare }));
  const finishedOne = checkAnswer(await runTurn(writer));
  const queuedOne = (await writer.turns.submitTurn({ input, agentId: "queued" })).turn;
  await writer.stop();
  copySession(dataDir, rareOne.sessionId, pageSize, finished + queued);
  copySession(dataDir, finishedOne.sessionId, finished - 1, queued);
  copySession(dataDir, queuedOne.sessionId, queued - 1);
}

/** Each server's times for `call`. */
async function alternate(servers, rounds, call) {
  const times = servers.map(() => []);
  for (let round = 0; round < rounds; round++) {
    for (const [index, rota] of servers.entries()) times[index].push(await elapsedMs(() => call(rota)));
  }
  return times;
}

/** With one slot, each turn needs a search of the queue. Gives the time from one's start to the next's. */
async function drain(dataDir, turnIds) {
  const rota = await launch(dataDir, withSlots(1));
  const ended = async (turnId) =>
    checkAnswer((await rota.turns.waitTurn({ turnId, untilTerminal: true })).turn);
  const last = await ended(turnIds.at(-1));
  const skipped = Math.floor(turnIds.length / 5);
  const first = await ended(turnIds[skipped]);
  const { turns } = await rota.turns.listTurns({ states: [TurnState.COMPLETED], pageSize: 1000 });
  assert(
    turnIds.every((id) => turns.some((turn) => turn.id === id)),
    "A turn was passed over",
  );
  await rota.stop();
  return (timestampMs(last.startTime) - timestampMs(first.startTime)) / (turnIds.length - 1 - skipped);
}
