import assert from "node:assert/strict";
import { counted, elapsedMs, figure, mean, median } from "./figures.js";
import { launch } from "./launch.js";
import { storedBytes } from "./store.js";
import { checkAnswer, runTurn, toolTurns } from "./turns.js";

/** One session at turn 1,000 against others at turn 10, turn about on the same warm server. */
export default async function longSession({ folder, scaled }) {
  const length = scaled(1000, 40);
  const contextTokens = scaled(8192, 1024);
  const rota = await launch(folder, toolTurns({ contextTokens }));
  let summaries = 0;
  const countSummary = ({ payload }) => {
    if (payload.case === "contextCompacted" && payload.value.summary) summaries++;
  };
  const newSession = async (turns, onEvent) => {
    const { session } = await rota.sessions.createSession();
    const next = () =>
      elapsedMs(async () => checkAnswer(await runTurn(rota, { sessionId: session.id }, onEvent)));
    for (let turn = 0; turn < turns; turn++) await next();
    return next;
  };

  // A tenth of the turns, around the last, so that they span the history's growth from one summary to the next.
  const youngSessions = Math.ceil(length / 100);
  const grown = length - youngSessions * 5;
  const emptyBytes = storedBytes(folder);
  const old = await newSession(grown, countSummary);
  const bytesPerTurn = (storedBytes(folder) - emptyBytes) / grown;
  assert(summaries > 0, "The session was never summarised");

  const [early, late] = [[], []];
  for (let session = 0; session < youngSessions; session++) {
    const young = await newSession(5);
    for (let turn = 0; turn < 10; turn++) {
      early.push(await young());
      late.push(await old());
    }
  }
  const last = `turn ${length.toLocaleString("en")}`;
  return [
    figure("p50 around turn 10", median(early), "ms"),
    figure(`p50 around ${last}`, median(late), "ms"),
    figure(`${last} against turn 10, p50`, median(late) / median(early), "times", { atMost: 2 }),
    figure(`${last} against turn 10, mean`, mean(late) / mean(early), "times", { atMost: 2 }),
    figure("stored a turn", bytesPerTurn / 1000, "kB", { atMost: 3 }),
    figure(`summaries, with a context of ${counted(contextTokens, "tokens")}`, summaries, ""),
  ];
}
