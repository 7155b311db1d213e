import { constants, setPriority } from "node:os";
import { setTimeout as sleep } from "node:timers/promises";
import { timestampFromMs } from "@bufbuild/protobuf/wkt";
import { createConnectTransport } from "@connectrpc/connect-node";
import { ApprovalKind, CheckOutcome, ToolOutcome, TurnState } from "../../src/base/contract.js";
import { attach, createRota, followEvents, persist, run } from "../../src/client/index.js";
import { useSecretKeys } from "../support/own-server.js";
import { spawnRota } from "../support/process.js";
import { inStore } from "../support/storage.js";
import { all, payloads, submit, until } from "../support/turns.js";
import { startJobs } from "./chaos-jobs.js";
import { checkedRules, everyKind, openChaosShop } from "./chaos-shop.js";
import { residueQuery } from "./checkers.js";
import { seeded } from "./random.js";

export const leaseMs = 2000;
/**
 * How long a turn may take before it counts as stuck. A busy node accepts connections slowly, so on a shared core a
 * lone one can be killed many times over before it hears a caller, and minutes can pass.
 */
const patienceMs = 600_000;
const usualLoad = { callers: 32, turnsPerSession: 10, kinds: everyKind, pauseMs: 0 };

/** The child of a background call fails if a person rejects that call, which is no fault. */
export const hasFailed = ({ failure }) =>
  failure !== undefined && !failure.message.endsWith("a person rejected it.");

/** A node that is starting gets the CPU before the busy ones. Otherwise a small machine would deal few kills an hour. */
async function restart(node) {
  await node.start();
  setPriority(node.pid, constants.priority.PRIORITY_BELOW_NORMAL);
}

/** Server processes, callers that use the shipped client against any of them, and a source of faults. */
export class Chaos {
  tally = { turns: 0, kills: 0, freezes: 0, drains: 0, databaseCrashes: 0 };
  told = { accepted: [], decided: [], cancelled: [], streams: [], endings: [], booked: [], signalled: [] };
  #serial = 0;

  /** `script` is the `rota` command that the nodes start with. */
  static async start(seed, storage, nodeCount, postgres?, { script = undefined, ...load } = {}) {
    useSecretKeys("a");
    const chaos = Object.assign(new Chaos(), {
      storage,
      postgres,
      load: { ...usualLoad, ...load },
      random: seeded(seed),
      faults: seeded(`${seed} faults`),
    });
    const { config: shopConfig, ...doubles } = await openChaosShop(seed, script !== undefined);
    Object.assign(chaos, doubles);
    // On a lone node every kill costs each running turn an attempt.
    const scheduler = { slots: Math.ceil(24 / nodeCount), lease: `${leaseMs}ms`, maxAttempts: 100 };
    const config = { ...shopConfig, scheduler };
    chaos.nodes = await Promise.all(
      Array.from({ length: nodeCount }, () => spawnRota(config, storage, [], script)),
    );
    const transports = chaos.nodes.map(({ url }) =>
      createConnectTransport({ baseUrl: url, httpVersion: "1.1" }),
    );
    const balanced =
      (kind) =>
      (...call) =>
        chaos.random.pick(transports)[kind](...call);
    chaos.client = createRota({ transport: { unary: balanced("unary"), stream: balanced("stream") } });
    if (!script) chaos.jobs = await startJobs(chaos.client);
    return chaos;
  }

  /** Keeps up the load and the faults until both have reached the goal, and gives the history. */
  async run(goal) {
    const more = () => this.tally.turns < goal.turns || this.tally.kills < goal.kills;
    const faults = async () => {
      while (more()) await this.#injectFault(goal);
    };
    await this.#underLoad(more, faults);
    return this.history();
  }

  /** Keeps up the load until `change` has ended. */
  during(change) {
    let isOver = false;
    const end = () => {
      isOver = true;
    };
    return this.#underLoad(
      () => !isOver,
      () => change().finally(end),
    );
  }

  /** Drops what the callers were told, for a run that is too long to be checked. */
  forget() {
    for (const list of [...Object.values(this.told), this.jobs.webhook.requests]) list.length = 0;
  }

  async #underLoad(more, act) {
    await this.client.agents.listAgents({});
    const load = Array.from({ length: this.load.callers }, () => this.#converse(more));
    await Promise.all([...load, act()]);
    await this.jobs?.stop((send) => this.#call(send));
  }

  /** From a fault on a node that runs a turn, to another node's event that resumes it. */
  async timeTakeOver(signal) {
    const [victim, witness] = this.nodes;
    const requestId = `slow ${++this.#serial}`;
    // The node may not yet have found the database again after its last crash.
    const turn = await this.#call(() => submit(victim, requestId, { requestId }));
    await until(witness, turn, "textDelta");
    const faultMs = Date.now();
    victim.signal(signal);
    await until(witness, turn, "turnResumed");
    const elapsedMs = Date.now() - faultMs;
    await victim.crash();
    return elapsedMs;
  }

  async #injectFault(goal) {
    const { faults, tally } = this;
    // Kills are spread over the turns, and each node gets a moment to work before the next.
    await sleep(200 + faults.below(600));
    while (tally.turns < goal.turns && tally.turns / goal.turns < tally.kills / goal.kills) await sleep(50);
    const node = faults.pick(this.nodes);
    const dice = faults.below(100);
    if (dice < 8) {
      tally.freezes++;
      node.signal("SIGSTOP");
      await sleep(faults.below(2 * leaseMs));
      node.signal("SIGCONT");
    } else if (dice < 12) {
      tally.drains++;
      await node.kill("SIGTERM");
      await restart(node);
    } else if (dice < 18 && this.postgres) {
      tally.databaseCrashes++;
      await this.postgres.crash();
      await sleep(faults.below(2 * leaseMs));
      await this.postgres.start();
    } else {
      tally.kills++;
      await node.kill("SIGKILL");
      // Sometimes it stays away for long enough that the others must take over.
      if (this.postgres && faults.chance(0.2)) await sleep(leaseMs);
      await restart(node);
    }
  }

  async #converse(more) {
    while (more()) {
      const requestId = `session ${++this.#serial}`;
      const { session } = await this.#call((options) =>
        this.client.sessions.createSession({ requestId }, options),
      );
      const stream = { sessionId: session.id, after: 0, events: [] };
      const leave = new AbortController();
      const reading = this.#read(stream, leave.signal);
      for (let count = 0; count < this.load.turnsPerSession && more(); count++) {
        await this.#turn(session.id).catch((error) => this.#explain(stream, error));
        await sleep(this.random.below(2 * this.load.pauseMs));
      }
      const lastSequence = await this.#settle(session.id).catch((error) => this.#explain(stream, error));
      for (const end = Date.now() + patienceMs; stream.events.length < lastSequence; await sleep(20))
        if (Date.now() > end) throw new Error(`The stream of ${session.id} is stuck`);
      leave.abort();
      await reading;
      this.told.streams.push(stream);
    }
  }

  /** The store goes with the test, so a session that is stuck is described while it can still be read. */
  async #explain({ sessionId, events }, cause) {
    const stored = await inStore(this.storage, `select head from sessions where id = '${sessionId}'`);
    const latest = events.slice(-15).map(({ sequence, payload }) => `${sequence} ${payload.case}`);
    throw new Error(`${sessionId} did not go on: ${JSON.stringify({ tally: this.tally, latest, stored })}`, {
      cause,
    });
  }

  async #read({ sessionId, events }, signal) {
    try {
      for await (const event of followEvents(this.client, { sessionId }, { signal })) events.push(event);
    } catch (error) {
      if (!signal.aborted) throw error;
    }
  }

  /** Attends to what the agent has begun by itself, and returns the session's last sequence once nothing is left. */
  async #settle(sessionId) {
    const { sessions, turns } = this.client;
    const key = { case: "sessionId", value: sessionId };
    for (;;) {
      const { session } = await this.#call((options) => sessions.getSession({ key }, options));
      const listed = await this.#call((options) => turns.listTurns({ sessionId }, options));
      const turnId =
        session.backgroundCalls[0]?.turnId ?? listed.turns.findLast(({ endTime }) => !endTime)?.id;
      if (!turnId) return Number(session.lastSequence);
      await attach(this.client, turnId, this.#attending());
    }
  }

  #attending() {
    const onApproval = (approval) => this.#decide(approval);
    return { onApproval, actor: "clerk", untilTerminal: true, signal: AbortSignal.timeout(patienceMs) };
  }

  async #turn(sessionId) {
    const kind = this.random.pick(this.load.kinds);
    const input = `${kind} ${++this.#serial}`;
    const startMs = kind === "booked" ? Date.now() + 500 : 0;
    const cancelAfter = this.random.chance(0.03) ? 1 + this.random.below(8) : 0;
    const signalling = kind === "signal" && this.#signal(sessionId, input);
    let cancel: Promise<unknown>;
    let count = 0;
    const turn = await run(
      this.client,
      { requestId: input, sessionId, input, startTime: startMs ? timestampFromMs(startMs) : undefined },
      {
        ...this.#attending(),
        onTurn: ({ id: turnId }) => {
          this.told.accepted.push({ requestId: input, turnId });
          if (startMs) this.told.booked.push({ turnId, startMs });
        },
        onEvent: ({ turnId }) => {
          if (++count !== cancelAfter) return;
          cancel = this.#call((options) => this.client.turns.cancelTurn({ turnId }, options));
        },
      },
    );
    await signalling;
    if (cancel) this.told.cancelled.push((await cancel).turn);
    this.told.endings.push(turn);
    this.tally.turns++;
  }

  /** The signal comes sometimes before the turn waits for it, and sometimes after. */
  async #signal(sessionId, input) {
    await sleep(this.random.below(600));
    const name = input.replace(" ", "-");
    const signal = { sessionId, name, payloadJson: JSON.stringify(input) };
    await this.#call((options) => this.client.turns.sendSignal({ requestId: name, ...signal }, options));
    this.told.signalled.push(signal);
  }

  /** Settles an unknown outcome as a person would, by looking whether the effect happened. */
  #decide({ kind, toolCall }) {
    if (kind === ApprovalKind.TOOL_CALL)
      return { case: this.random.chance(0.9) ? "approve" : "reject", value: {} };
    const happened = this.shop.calls.some(({ callId }) => callId === toolCall.id);
    return happened ? { case: "answer", value: { text: "it happened" } } : { case: "retry", value: {} };
  }

  #call(send) {
    return persist(this.client, send, {});
  }

  async history() {
    const list = (method, field, filter?) =>
      all((request) => this.#call((options) => method(request, options)), field, filter);
    const logs = new Map();
    for (const { id: sessionId } of await list(this.client.sessions.listSessions, "sessions")) {
      logs.set(sessionId, await list(this.client.events.listEvents, "events", { sessionId }));
    }
    const turns = await list(this.client.turns.listTurns, "turns");
    const events = [...logs.values()].flat();
    const effects = [...this.shop.calls, ...this.bank.calls.filter(({ name }) => name === "pay")];
    Object.assign(this.tally, {
      events: events.length,
      effects: effects.length,
      recoveries: payloads(events, "turnResumed").filter(({ recovered }) => recovered).length,
      unknownOutcomes: payloads(events, "approvalRequested").filter(
        ({ approval }) => approval.kind === ApprovalKind.UNKNOWN_OUTCOME,
      ).length,
      cancelled: turns.filter(({ state }) => state === TurnState.CANCELLED).length,
      failed: turns.filter(hasFailed).length,
    });
    const [residue] = await inStore(this.storage, residueQuery);
    const { paid } = this.ledger;
    this.payments = this.#countPayments(events, turns);
    return {
      ...this.told,
      logs,
      turns,
      effects,
      paid,
      answered: this.answered,
      residue,
      rules: checkedRules,
    };
  }

  /** Counts what became of the payments' attempts that got no answer, from the log and from the ledger. */
  #countPayments(events, turns) {
    const isPayment = ({ name }) => name === "bank__pay";
    const cancelled = new Set(turns.filter(({ state }) => state === TurnState.CANCELLED).map(({ id }) => id));
    const results = payloads(
      events.filter(({ turnId }) => !cancelled.has(turnId)),
      "toolFinished",
    ).filter(isPayment);
    const { paid, tally } = this.ledger;
    return {
      calls: results.length,
      // Only the first check of an attempt is made at once.
      unknownOutcomes: payloads(events, "checkRequested").filter(({ startTime }) => !startTime).length,
      foundByCheck: payloads(events, "checkFinished").filter(
        ({ outcome }) => outcome === CheckOutcome.HAPPENED,
      ).length,
      sentAgain: payloads(events, "toolStarted").filter(
        ({ toolCall, attempt }) => isPayment(toolCall) && attempt > 1,
      ).length,
      reachedPerson: payloads(events, "approvalRequested").filter(({ approval }) =>
        isPayment(approval.toolCall),
      ).length,
      unpaid: results.filter(
        ({ toolCallId, outcome }) => outcome !== ToolOutcome.SUCCEEDED || !paid.has(toolCallId),
      ).length,
      ...tally,
    };
  }
}
