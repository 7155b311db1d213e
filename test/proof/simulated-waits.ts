/** The simulation's part about time: what its model asks for, and what its callers do about that. */
import { timestampFromMs, timestampMs } from "@bufbuild/protobuf/wkt";
import { TurnCauseKind } from "../../src/base/contract.js";
import { textOf } from "../support/turns.js";
import { sleep } from "./simulated-node.js";

export const waitTools = ["sleep", "wait_for_signal", "follow_up"];
export const maxWakes = 4;
const signalNames = ["paid", "shipped"];
/** No run lasts this long, so a caller has to end such a wait or booking. */
const daySeconds = 86_400;
const isFarOff = (time) => !time || timestampMs(time) > Date.now() + 60_000;

/** Every kind of tool and of rule. A seed sends a quarter of them to the background. */
const detachable = [
  ["refund", "remote", "shop__book"],
  ["shop__refund", "delegate", "staff"],
  ["remote_refund", "crm__echo", "expiring", "denied"],
  ["gated", "free", "shop__report"],
];

/** Returns the rules with `background` added for the seed's tools. */
export function withBackground(rules, seed) {
  const ruleOf = (name) => rules[name] ?? rules[name.replace(/__.*/, "__*")];
  const names = detachable[seed % detachable.length];
  return {
    ...rules,
    ...Object.fromEntries(names.map((name) => [name, { ...ruleOf(name), background: true }])),
  };
}

const callOf = (name, args) => ({ name, argumentsJson: JSON.stringify(args) });

/** Returns a call that waits, or that books a follow-up. */
export function someWait(random) {
  const brief = (1 + random.below(1200)) / 1000;
  const name = random.pick([...waitTools, "wait_for_signal"]);
  const isLong = random.chance(0.35);
  if (name === "sleep") return callOf(name, { seconds: isLong ? daySeconds : brief });
  if (name === "wait_for_signal")
    return callOf(name, { name: random.pick(signalNames), timeout_seconds: isLong ? undefined : brief });
  const note = `${random.pick(["once", "again"])} ${random.below(1e9)}`;
  return callOf(name, { note, seconds: random.chance(0.2) ? daySeconds : brief });
}

/** Returns the call by which a follow-up books the next, if its note says so. Only Rota's limit ends such a chain. */
export function nextFollowUp(random, input) {
  if (!textOf(input).includes('Your note was: "again')) return undefined;
  return callOf("follow_up", { note: `again ${random.below(1e9)}`, seconds: 0.1 });
}

/** The callers that book turns, send signals, wake sleepers, and cancel what is booked or in the background. */
export class Timekeepers {
  #delegations = new Set();
  /** By call id, the open waits that a signal has been sent for. */
  #signalled = new Map();

  /** `callers` has `told`, and `call`, `submit`, `edit` and `cancel`, which retry on any node. */
  constructor(
    private readonly random,
    private readonly callers,
  ) {}

  async book(sessionId, input) {
    const startMs = Date.now() + this.random.pick([-1000, 50, 700, 2000, 4000, daySeconds * 1000]);
    const turnId = await this.callers.submit(sessionId, input, {
      startTime: timestampFromMs(startMs),
      ifBusy: 0,
    });
    this.callers.told.booked.push({ turnId, startMs });
  }

  async signal(sessionId, name = this.random.pick(signalNames)) {
    const requestId = `${this.random.below(1e9)}`;
    const request = { requestId, sessionId, name, payloadJson: requestId };
    const copies = this.random.pick([1, 2]);
    await Promise.all(Array.from({ length: copies }, () => this.callers.call("SendSignal", request)));
    this.callers.told.signalled.push({ ...request, copies });
  }

  /** Signals again for each wait whose signal was taken by an earlier call that waited for the same. True if any was. */
  async signalAgain() {
    const waits = [...this.#signalled.values()];
    for (const { sessionId, name } of waits) await this.signal(sessionId, name);
    return waits.length > 0;
  }

  /** Returns what the callers do on seeing an event, if anything. */
  answer({ sessionId, turnId, payload: { case: kind, value } }) {
    const { random, callers } = this;
    const after = (ms, act) => sleep(ms).then(act);
    if (kind === "toolStarted" && value.toolCall.name === "delegate")
      this.#delegations.add(value.toolCall.id);
    if (kind === "toolFinished") this.#signalled.delete(value.toolCallId);
    if (kind === "toolWaiting") {
      if (random.chance(0.15)) return callers.cancel(turnId);
      if (value.signal && random.chance(0.6)) {
        this.#signalled.set(value.toolCallId, { sessionId, name: value.signal });
        return after(random.below(250), () => this.signal(sessionId, value.signal));
      }
      if (isFarOff(value.wakeTime)) return after(random.below(1500), () => this.#rouse(sessionId, turnId));
    } else if (kind === "childStarted" && value.background) {
      if (random.chance(0.2)) return after(random.below(500), () => callers.cancel(value.turnId));
      // A delegate in the background may sleep for a day.
      if (this.#delegations.has(value.toolCallId)) return after(8000, () => callers.cancel(value.turnId));
    } else if (kind === "turnQueued" && value.dueTime) {
      if (isFarOff(value.dueTime)) return after(random.below(3000), () => callers.cancel(turnId));
      // This cancel races the timer.
      if (random.chance(0.15))
        return after(timestampMs(value.dueTime) - Date.now() - random.below(12), () =>
          callers.cancel(turnId),
        );
    } else if (
      kind === "turnQueued" &&
      value.cause?.kind === TurnCauseKind.BACKGROUND &&
      random.chance(0.2)
    ) {
      return random.chance(0.7)
        ? callers.cancel(turnId)
        : callers.edit(`guest edit of ${value.cause.id}`, turnId);
    }
    return undefined;
  }

  async #rouse(sessionId, turnId) {
    const { random, callers } = this;
    const { turn } = await callers.call("GetTurn", { turnId });
    if (!turn.wakeTime && turn.awaitedSignals.length === 0) return;
    await callers.submit(sessionId, `staff input for a sleeper ${random.below(1e9)}`);
  }
}
