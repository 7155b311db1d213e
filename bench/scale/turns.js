import assert from "node:assert/strict";
import { once } from "node:events";
import { TurnState, textPart } from "rota/client";

const deltas = Array.from({ length: 20 }, (_, n) => `delta ${String(n).padStart(3, "0")} `);

export const answer = deltas.join("");
export const input = [textPart("Go")];

/** The tool turn: one call that does nothing, then 200 characters. Any other input is a request for a summary. */
export function toolTurns({ approval = "never", contextTokens } = {}) {
  const replies = [
    { when: { tool: "noop" }, text: deltas },
    { when: { input: "^Go$" }, toolCalls: [{ name: "noop" }] },
    { text: [answer.repeat(5)] },
  ];
  return {
    models: { instant: { provider: "scripted", replies, contextTokens } },
    agents: { bench: { model: "instant", approval } },
  };
}

/** Runs a turn until it ends or waits, and gives it. */
export async function runTurn(rota, request, onEvent = () => {}) {
  let turn;
  const stream = rota.turns.runTurn({ input, ...request }).on("data", (frame) => {
    turn = frame.turn ?? turn;
    for (const event of frame.events) onEvent(event);
  });
  await once(stream, "end");
  return turn;
}

export function checkAnswer(turn, expected = answer) {
  assert.equal(TurnState[turn.state], "COMPLETED", turn.failure?.message);
  assert.equal(turn.outputText, expected);
  return turn;
}
