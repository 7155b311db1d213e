/** The console's timeline, drawn from the logs of simulated histories and checked against the logs themselves. */
import { durationMs, timestampMs } from "@bufbuild/protobuf/wkt";
import { ToolOutcome } from "../../src/base/contract.js";
import { breakdownOf } from "../../src/console/timeline/breakdown.js";
import { traceOf } from "../../src/console/timeline/spans.js";
import { isTerminal } from "./checkers.js";

const msOf = ({ createTime }) => timestampMs(createTime);
const sum = (values) => values.reduce((total, value) => total + value, 0);
const overlap = (a, b) => Math.max(0, Math.min(a.endMs, b.endMs) - Math.max(a.startMs, b.startMs));
const is =
  (...types) =>
  ({ payload }) =>
    types.includes(payload.case);
const changesState = (event) =>
  isTerminal(event) || is("turnStarted", "turnResumed", "turnRequeued", "turnWaiting")(event);

/** The stretches in which the turn had a slot. */
function slotsOf(events) {
  const changes = events.filter(changesState);
  return changes.flatMap((event, index) =>
    is("turnStarted", "turnResumed")(event) ? { startMs: msOf(event), endMs: msOf(changes[index + 1]) } : [],
  );
}

/** What must hold at any moment, whether or not the turn has ended. */
function* wrongSums(events, nowMs) {
  const { bars, parts, wholeMs } = breakdownOf(traceOf(events), nowMs);
  const endMs = isTerminal(events.at(-1)) ? msOf(events.at(-1)) : nowMs;
  const due = events.find(is("turnDue"));
  const startMs = due
    ? Math.max(msOf(events[0]), Math.min(msOf(due), timestampMs(events[0].payload.value.dueTime)))
    : msOf(events[0]);
  if (wholeMs !== endMs - startMs) yield `the whole is ${wholeMs} ms, and the turn took ${endMs - startMs}`;
  if (sum(Object.values(parts)) !== wholeMs) yield `${JSON.stringify(parts)} is not ${wholeMs}`;
  if (Object.values(parts).some((ms) => ms < 0)) yield "a part is negative";
  for (const bar of bars)
    if (bar.startMs < startMs || bar.endMs > endMs || bar.endMs < bar.startMs)
      yield `${bar.name} is outside the turn`;
  const calls = bars.filter(({ kind }) => kind === "model");
  if (sum(calls.map((bar) => bar.endMs - bar.startMs)) !== parts.model) yield "two model calls overlap";
}

/** A sum is easily made right by a part for all the rest, so this checks that time is in the right parts. */
function* wrongParts(events) {
  const { bars, parts } = breakdownOf(traceOf(events), 0);
  const slots = slotsOf(events);
  const inSlotMs = (bar) => sum(slots.map((slot) => overlap(bar, slot)));
  for (const bar of bars) {
    const needsSlot = bar.kind === "model" || bar.kind === "other";
    if (needsSlot && inSlotMs(bar) < bar.endMs - bar.startMs) yield `${bar.name} is outside a slot`;
    if (bar.kind === "queue" && inSlotMs(bar) > 0) yield `${bar.name} is in a slot`;
  }
  if (parts.other > sum(slots.map(inSlotMs))) yield "time outside a slot has no name";

  for (const [index, event] of events.entries()) {
    const { case: type, value } = event.payload;
    const atMs = msOf(event);
    const call = bars.find(({ requestSequence }) => requestSequence === event.sequence);
    const isRepeat =
      type === "turnFailed" &&
      events.slice(0, index).some((each) => is("modelCallAbandoned")(each) && msOf(each) === atMs);
    if ((value.message ?? value).request && !call && !isRepeat) yield `the call that ${type} ends has no bar`;
    if (call && type !== "messageCompleted" && !call.mark) yield `the call that ${type} ends is not marked`;
    if (type === "modelRetrying") {
      const next = events.slice(index + 1).find((each) => changesState(each) && !is("turnRequeued")(each));
      const delay = { startMs: atMs, endMs: Math.min(atMs + durationMs(value.delay), msOf(next)) };
      const named = bars.filter(({ kind }) => kind === "retry" || kind === "outage");
      if (!named.some((bar) => overlap(bar, delay) === delay.endMs - delay.startMs) && delay.endMs > atMs)
        yield "a retry's delay is not named";
    }
    if (type === "toolFinished" && ![ToolOutcome.SUCCEEDED, ToolOutcome.PENDING].includes(value.outcome)) {
      const text = events[index + 1].payload.value.message.parts[0].kind.value.content.at(-1).kind.value;
      if (!bars.some((bar) => bar.mark && bar.reason === text)) yield `${value.name} failed with no reason`;
    }
  }
}

function casesIn(events) {
  const { bars } = breakdownOf(traceOf(events), 0);
  const tools = bars.filter(({ kind }) => kind === "tool");
  const isParallel = tools.some((a) => tools.some((b) => a !== b && overlap(a, b) > 0));
  return [
    ...bars.flatMap(({ name, kind, mark }) => [name, `${mark} ${kind}`]),
    isParallel && "parallel calls",
  ];
}

/** What the simulated histories must show between them, or the checks above would prove little. */
export const timelineCases = [
  /^Retry delay/,
  /^Waiting out an outage/,
  /^Sleeping/,
  /^Paused/,
  /^Waiting for a server to take over/,
  /^Summary/,
  /^Waiting for a person/,
  /^parallel calls/,
  /^cut model/,
  /^cut tool/,
  /^failed model/,
  /^failed tool/,
];

/** Checks every turn of a history, as it ended and as it stood at each change of its state. */
export function checkTimelines(log) {
  const turns = new Map();
  for (const event of log.filter(({ turnId }) => turnId)) {
    if (!turns.has(event.turnId)) turns.set(event.turnId, []);
    turns.get(event.turnId).push(event);
  }
  const problems = [...turns].flatMap(([turnId, events]) => {
    const soFar = events.flatMap((event, index) =>
      changesState(event) || is("modelRetrying")(event)
        ? [...wrongSums(events.slice(0, index + 1), msOf(events[index + 1] ?? event))]
        : [],
    );
    return [...soFar, ...wrongParts(events)].map((problem) => `timeline of ${turnId}: ${problem}`);
  });
  return { problems, cases: [...turns.values()].flatMap(casesIn) };
}
