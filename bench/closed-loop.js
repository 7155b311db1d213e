import { answer } from "./workload.js";

const turnsPerSession = 5;

/**
 * Runs turns in closed loops, and checks each. `runTurn` is given the session that it returned last, or none for a
 * new one, and returns `{ session, text, toolCalls }`, and `streamed` if its subject `streams`.
 */
export async function closedLoops({ runTurn, streams }, { loops, seconds }) {
  const start = performance.now();
  const latencies = [];
  const loop = async () => {
    let session;
    for (let count = 1; performance.now() - start < seconds * 1000; count++) {
      const sent = performance.now();
      const turn = await runTurn(session);
      latencies.push(performance.now() - sent);
      if (turn.text !== answer || turn.toolCalls !== 1 || (streams && turn.streamed !== answer)) {
        throw new Error(`A turn gave a wrong answer: ${JSON.stringify(turn)}`);
      }
      session = count % turnsPerSession === 0 ? undefined : turn.session;
    }
  };
  await Promise.all(Array.from({ length: loops }, loop));
  return { latencies, seconds: (performance.now() - start) / 1000 };
}
