/** The work that a chaos run's nodes do in the background: a webhook, a schedule, and the search index. */
import { setTimeout as sleep } from "node:timers/promises";
import { timestampMs } from "@bufbuild/protobuf/wkt";
import { Webhook } from "standardwebhooks";
import { TurnState } from "../../src/base/contract.js";
import { add, change, every, problemsWith, runsOf } from "../features/schedules/support.js";
import { deliveriesOf, openWebhook } from "../support/receiver.js";
import { all, ended, textOf } from "../support/turns.js";

const intervalMs = 3000;
/** A job whose node was killed falls due again only after its hold. */
const patienceMs = 180_000;

/** Sets the work going. Call `stop` once the faults are over, and then `problemsIn` with the run's history. */
export async function startJobs(rota) {
  const told = new Set();
  // A signature is good for only five minutes, so each is verified as it arrives.
  const webhook = await openWebhook(rota, { eventTypes: ["turn.completed"] }, (index) => {
    const { body, headers } = webhook.requests[index];
    told.add(new Webhook(webhook.secret).verify(body, headers).data.event.turnId);
    return 204;
  });
  const schedule = await add(rota, { timing: every(intervalMs) });
  return {
    webhook,
    async stop(retrying) {
      await retrying(() => change(rota, schedule, { paused: true }));
      for (const { turnId } of await retrying(() => runsOf(rota, schedule)))
        if (turnId) await retrying(() => ended(rota, { id: turnId }));
    },
    async problemsIn({ turns }) {
      return [
        ...(await undelivered(rota, told, turns)),
        ...(await unfound(rota, turns)),
        ...misscheduled(
          await runsOf(rota, schedule),
          turns.filter(({ cause }) => cause?.id === schedule.id),
        ),
      ];
    },
  };
}

async function waitUntil(isDone) {
  for (const end = Date.now() + patienceMs; !(await isDone()) && Date.now() < end; ) await sleep(250);
}

async function undelivered(rota, told, turns) {
  await waitUntil(async () => (await deliveriesOf(rota)).length === 0);
  const missed = turns.filter(({ id, state }) => state === TurnState.COMPLETED && !told.has(id));
  return missed.map(({ id }) => `the webhook was not told of turn ${id}`);
}

/** Searches for the input of the newest turn, and of one in fifty before it. */
async function unfound(rota, turns) {
  const said = turns.filter(
    ({ state, cause, ancestors }) => state === TurnState.COMPLETED && !cause && !ancestors.length,
  );
  const problems = [];
  for (const { id, input, sessionId } of said.filter((_, index) => index % 50 === 0)) {
    const isFound = async () =>
      (await all(rota.sessions.listSessions, "sessions", { query: textOf(input) })).some(
        (each) => each.id === sessionId,
      );
    if (problems.length === 0) await waitUntil(isFound);
    if (!(await isFound())) problems.push(`a search does not find turn ${id}`);
  }
  return problems;
}

/** Only a schedule's latest runs are kept, so the turns before those are left out. */
function misscheduled(runs, turns) {
  const firstId = runs.find(({ turnId }) => turnId).turnId;
  const since = turns.filter(({ id }) => id >= firstId);
  return problemsWith(runs, since, timestampMs(runs[0].dueTime), intervalMs).map(
    (problem) => `G24: ${problem}`,
  );
}
