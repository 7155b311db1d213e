import { setMaxListeners } from "node:events";
import { Code } from "@connectrpc/connect";
import { vi } from "vitest";
import { ApprovalKind, ApprovalState, BusyPolicy, TurnCauseKind } from "../../src/base/contract.js";
import { laterLimits } from "../../src/base/limits.js";
import { headToRow } from "../../src/engine/log/queries/heads.js";
import { emptyHead } from "../../src/engine/session/state/head.js";
import { replay } from "../../src/engine/session/state/replay.js";
import { blobKey } from "../../src/features/files/stores/keys.js";
import { all, payloads, say } from "../support/turns.js";
import { isTerminal, residueQuery, violations, waitingQuery } from "./checkers.js";
import { casesIn } from "./reached.js";
import { sleep } from "./simulated-node.js";
import { asker, clerk, people } from "./simulated-payments.js";
import { Timekeepers } from "./simulated-waits.js";
import { silence } from "./stage.js";
import { World } from "./world.js";

const troubleMs = 6000;
const patienceMs = 120_000;
const toolNames = ["remote", "remote_refund", "remote_look"];
const tools = toolNames.map((name) => ({ name, timeout: { seconds: 2n } }));
const asGuest = '{"guest":true}';
const policies = [0, 0, 0, BusyPolicy.STEER, BusyPolicy.STEER, BusyPolicy.INTERRUPT];

/** Moves the fake clock until `work` is done. */
export async function drive(work) {
  let done = false;
  const result = work.finally(() => {
    done = true;
  });
  result.catch(() => {});
  while (!done) await vi.advanceTimersByTimeAsync(100);
  return result;
}

/** Random commands and faults, then healing; gives every promise that was broken on the way. */
export async function simulate(seed) {
  const world = new World(seed, seed % 3 === 0);
  const jitter = vi.spyOn(Math, "random").mockImplementation(() => world.random.below(1000) / 1000);
  try {
    return await drive(new Callers(world).run());
  } finally {
    for (const node of world.nodes) node.crash();
    jitter.mockRestore();
    vi.clearAllTimers();
    await world.database.close();
  }
}

/** The stored trees must be what the logs say, and the sweeper must have left every byte of them. */
function* lostFiles({ connection, objects }, events) {
  const logged = new Map(
    payloads(events, "artifactWritten").map(({ artifact: { sessionId, path, sha256 } }) => [
      `${sessionId}/${path}`,
      sha256,
    ]),
  );
  const rows = connection.prepare("select * from files left join blobs using (tenant, sha256)").all();
  const current = rows.filter((row) => row.to_sequence === null);
  if (
    current.length !== logged.size ||
    current.some((row) => logged.get(`${row.session_id}/${row.path}`) !== row.sha256)
  )
    yield "files: the stored trees are not those of the logs";
  for (const row of rows) if (!objects.has(blobKey(row))) yield `files: the bytes of ${row.id} are gone`;
}

/** Returns a head's size less what has a limit of its own: kept signals, the latest follow-ups, and one grant a tool. */
function ownBytes(head) {
  const { signals, followUpTimes = [], grants, ...rest } = JSON.parse(head);
  const excess = [
    ...followUpTimes.slice(laterLimits.followUpsPerMinute),
    ...grants.filter(({ tool }, index) => grants.findIndex((each) => each.tool === tool) < index),
  ];
  return JSON.stringify([rest, ...excess]).length;
}

function unlessRefused(error) {
  if (error.code !== Code.FailedPrecondition) throw error;
}

/** The people and programs outside: they retry on any node, and remember what they were told. */
class Callers {
  told = {
    accepted: [],
    decided: [],
    cancelled: [],
    streams: [],
    endings: [],
    reloads: [],
    answers: [],
    booked: [],
    signalled: [],
  };
  #samples = [];
  #secrets = [];
  #tasks = new Set();
  #leave = new AbortController();
  #scheduledWhileWaiting = 0;
  #ambushesLeft = 3;

  #timekeepers;

  constructor(private readonly world) {
    this.#timekeepers = new Timekeepers(world.random, {
      told: this.told,
      call: this.#call.bind(this),
      submit: this.#submit.bind(this),
      edit: this.#edit.bind(this),
      cancel: this.#cancel.bind(this),
    });
  }

  async run() {
    const { world } = this;
    const { random } = world;
    // Streams on nodes that have died are never resumed, and so keep their listeners.
    setMaxListeners(0, this.#leave.signal);
    await world.start(world.isLone ? 1 : 1 + random.below(3));
    const sessionIds = [];
    world.healed = true;
    for (const requestId of ["a", "b", "c"]) {
      const config = { mcpServers: { crm: { url: "https://crm.example/mcp", headers: this.#newHeaders() } } };
      sessionIds.push(
        (await this.#call("CreateSession", { requestId, tools, config, userId: asker })).session.id,
      );
    }
    world.healed = false;
    const readers = [...sessionIds.map((sessionId) => this.#read(sessionId)), this.#attend()];

    for (const end = Date.now() + troubleMs; Date.now() < end; await sleep(random.below(300))) {
      const at = `at ${Date.now()}/${random.below(1e9)}`;
      const input = `${random.pick(["guest", "guest", "staff"])} input ${at}`;
      if (random.chance(0.24)) this.#start(this.#submit(random.pick(sessionIds), input));
      else if (random.chance(0.07)) this.#start(this.#timekeepers.book(random.pick(sessionIds), input));
      if (random.chance(0.06)) this.#start(this.#timekeepers.signal(random.pick(sessionIds)));
      if (random.chance(0.05)) this.#start(this.#replaceSecret(random.pick(sessionIds)));
      if (random.chance(0.08)) this.#start(this.#cancel());
      if (random.chance(0.04)) this.#start(this.#pause());
      if (random.chance(0.12)) this.#start(this.#edit(`guest edit ${at}`));
      if (random.chance(0.3)) this.#start(this.#reload(random.pick(sessionIds)));
      if (random.chance(0.15)) this.#start(world.injectFault());
    }

    world.healed = true;
    const busy = world.connection.prepare(
      "select 1 from sessions where active_turn_id <> '' union all select 1 from runnable",
    );
    const lastSequence = world.connection.prepare("select last_sequence from sessions where id = ?").pluck();
    const isBehind = ({ sessionId, events }) => (events.at(-1)?.sequence ?? 0) < lastSequence.get(sessionId);
    const unsettled = () => this.#tasks.size > 0 || busy.get() || this.told.streams.some(isBehind);
    const settle = async () => {
      for (const end = Date.now() + patienceMs; unsettled() && Date.now() < end; ) await sleep(200);
    };
    await settle();
    if (unsettled() && (await this.#timekeepers.signalAgain())) await settle();
    if (unsettled()) world.errors.push("stuck: the world did not settle");
    await sleep(Math.max(0, ...world.living.map((node) => node.pausedUntilMs - Date.now())) + 1000);
    this.#leave.abort();
    await Promise.all(readers);
    return this.#judge();
  }

  async #judge() {
    const { world } = this;
    const list = (name, field, filter) => all((request) => this.#call(name, request), field, filter);
    const logs = new Map();
    for (const { id: sessionId, tools } of await list("ListSessions", "sessions")) {
      logs.set(sessionId, await list("ListEvents", "events", { sessionId }));
      const { head } = world.connection.prepare("select head from sessions where id = ?").get(sessionId);
      const replayed = headToRow(
        await replay(
          {
            ...emptyHead({ tenant: "", sessionId, agentId: "", userId: "", isChild: false }),
            hasSetup: tools.length > 0,
          },
          logs.get(sessionId),
        ),
      ).head;
      if (head !== replayed) world.errors.push(`replay: ${head} is stored, and the log gives ${replayed}`);
    }
    world.errors.push(...lostFiles(world, [...logs.values()].flat()));
    const held = world.living.map(
      ({ parts, scheduler }) => parts.feed.size + [...scheduler.sessionIds].length,
    );
    const residue = {
      ...world.connection.prepare(residueQuery).get(),
      largestHeadBytes: Math.max(
        ...world.connection.prepare("select head from sessions").pluck().all().map(ownBytes),
      ),
      mostHeadBytes: 300,
      sessionsInMemory: held.reduce((sum, count) => sum + count, 0),
      scheduledWhileWaiting: this.#scheduledWhileWaiting,
    };
    const { effects, answered, rules, requests } = world;
    const { paid } = world.payments;
    const turns = await list("ListTurns", "turns");
    const secrecy = {
      secrets: this.#secrets,
      places: {
        "the database": world.connection.serialize(),
        "the blob store": [...world.objects.values()],
        "a node's log": world.logLines,
        "a model's request": requests,
        "an answer to a caller": this.told.answers,
      },
    };
    const history = { ...this.told, logs, turns, effects, paid, answered, rules, requests, residue, secrecy };
    history.samples = this.#samples;
    return {
      problems: [...violations(history), ...world.errors],
      events: [...logs.values()].flat(),
      cases: casesIn(history, world),
    };
  }

  /** Notes what the store holds for open turns, which is gone by the end. */
  #sample() {
    const { connection } = this.world;
    this.#scheduledWhileWaiting += connection.prepare(waitingQuery).get().count;
    const active = connection.prepare(
      "select id, last_sequence, head from sessions where active_turn_id <> ''",
    );
    for (const { id: sessionId, last_sequence: sequence, head } of active.all())
      this.#samples.push({ sessionId, sequence, ms: Date.now(), turn: JSON.parse(head).turn });
  }

  #start(task) {
    const tracked = task
      .catch((error) => this.world.errors.push(`fault: a caller got ${error}`))
      .finally(() => this.#tasks.delete(tracked));
    this.#tasks.add(tracked);
  }

  async #call(name, request) {
    for (; ; await sleep(50)) {
      try {
        const node = this.world.random.pick(this.world.living);
        if (!node) continue;
        const answer = await node.call(name, request);
        this.told.answers.push(answer);
        return answer;
      } catch (error) {
        this.told.answers.push(error.message);
        if (error.code !== Code.Unavailable) throw error;
      }
    }
  }

  async #submit(sessionId, input, settings = {}) {
    const { random } = this.world;
    const request = {
      requestId: input,
      sessionId,
      input: say(input),
      contextJson: input.startsWith("guest") ? asGuest : "",
      priority: random.below(2),
      ifBusy: random.pick(policies),
      ...settings,
    };
    const send = async () => {
      const { turn } = await this.#call("SubmitTurn", request);
      this.told.accepted.push({ requestId: input, turnId: turn.id });
      return turn.id;
    };
    return (await Promise.all(random.chance(0.3) ? [send(), send()] : [send()]))[0];
  }

  async #edit(input, replaceTurnId = this.told.accepted.at(-1)?.turnId) {
    if (!replaceTurnId) return;
    await this.#call("SubmitTurn", {
      requestId: input,
      input: say(input),
      contextJson: asGuest,
      replaceTurnId,
    }).then(({ turn }) => this.told.accepted.push({ requestId: input, turnId: turn.id }), unlessRefused);
  }

  #newHeaders() {
    this.#secrets.push(`secret-${this.world.random.below(1e9)}-of-a-session`);
    return { "X-Token": this.#secrets.at(-1) };
  }

  async #replaceSecret(sessionId) {
    await this.#call("SetMcpHeaders", { sessionId, server: "crm", headers: this.#newHeaders() });
  }

  async #reload(sessionId) {
    const { messages, resumeSequence } = await this.#call("ListMessages", { sessionId, pageSize: 1000 });
    this.told.reloads.push({ sessionId, messages, resumeSequence });
  }

  async #cancel(turnId = this.world.random.pick(this.told.accepted.slice(-4))?.turnId) {
    if (!turnId) return;
    try {
      this.told.cancelled.push((await this.#call("CancelTurn", { turnId })).turn);
    } catch (error) {
      // Only the report of a background call may refuse to be cancelled.
      const { cause } = (await this.#call("GetTurn", { turnId })).turn;
      if (error.code !== Code.FailedPrecondition || cause?.kind !== TurnCauseKind.BACKGROUND) throw error;
    }
  }

  async #pause() {
    const { turnId } = this.world.random.pick(this.told.accepted) ?? {};
    if (!turnId) return;
    await this.#call("PauseTurn", { turnId }).catch(unlessRefused);
    await sleep(this.world.random.below(1500));
    await this.#call("ResumeTurn", { turnId });
  }

  /** Works through the inbox, children's approvals included, and serves the callers' tool. */
  async #attend() {
    const seen = new Set();
    for (; !this.#leave.signal.aborted; await sleep(250)) {
      this.#sample();
      const { approvals } = await this.#call("ListApprovals", { states: [ApprovalState.PENDING] });
      for (const approval of approvals.filter(({ id }) => !seen.has(id))) {
        seen.add(approval.id);
        for (const desk of ["one", "another"]) this.#start(this.#decide(approval, desk));
      }
      const claim = { toolNames, lease: { seconds: 1n }, timeout: {} };
      for (const call of (await this.#call("ClaimToolCalls", claim)).calls) this.#start(this.#serve(call));
    }
  }

  async #serve({ turnId, toolCall: { id, name, argumentsJson } }) {
    const answer = await this.world.runTool(name, JSON.parse(argumentsJson), id).catch((error) => error);
    if (answer === silence) return;
    const result = { turnId, toolCallId: id, content: say(`${answer}`), isError: answer instanceof Error };
    await this.#call("SubmitToolResult", result).catch(unlessRefused);
  }

  /** Has one person after another try any decision, until the approval is closed. */
  async #decide({ id, kind, approveWhen, forbidsGrant }, desk) {
    const { random } = this.world;
    await sleep(random.below(500));
    const choices =
      kind === ApprovalKind.TOOL_CALL
        ? [
            ["approve", {}],
            ["approve", { argumentsJson: '{"amount":-1}' }],
            ["approve", { argumentsJson: '{"amount":60}' }],
            ["approve", { forSession: true }],
            ["approve", { forSession: true }],
            ["reject", {}],
          ]
        : [
            ["retry", {}],
            ["answer", { text: "it happened" }],
            ["reject", {}],
          ].slice(kind === ApprovalKind.QUESTION ? 1 : 0);
    for (let count = 0; !this.#leave.signal.aborted; count++) {
      // A clerk is mostly the first to try a grant, which then must not cover a refund that only a manager may approve.
      const isClerksFirst = count < 2 && approveWhen.length > 0 && !forbidsGrant;
      const person = isClerksFirst ? clerk : random.pick(people);
      const wantsGrant = kind === ApprovalKind.TOOL_CALL && person.actor === "clerk" && random.chance(0.6);
      const [choice, value] = wantsGrant ? ["approve", { forSession: true }] : random.pick(choices);
      const request = {
        requestId: `${id} ${desk} ${count}`,
        approvalId: id,
        decision: { case: choice, value },
      };
      try {
        const { approval } = await this.#call("ResolveApproval", { ...request, ...person });
        this.told.decided.push(approval);
        return;
      } catch (error) {
        if (error.code === Code.PermissionDenied) continue;
        unlessRefused(error);
        // An edit or a grant can be refused while the approval is still open.
        if (!value.argumentsJson && !value.forSession) return;
      }
    }
  }

  async #read(sessionId) {
    const stream = { sessionId, after: 0, events: [] };
    this.told.streams.push(stream);
    for (const { signal } = this.#leave; !signal.aborted; await sleep(50)) {
      const request = { sessionId, afterSequence: stream.events.at(-1)?.sequence ?? 0n };
      try {
        const frames =
          this.world.random.pick(this.world.living)?.stream("StreamEvents", request, signal) ?? [];
        for await (const { events = [] } of frames) for (const event of events) this.#see(stream, event);
      } catch (error) {
        if (error.code !== Code.Unavailable && !signal.aborted)
          this.world.errors.push(`fault: a reader got ${error}`);
      }
    }
  }

  /** Strikes in the middle of a check, where a fault at a random time would seldom fall. */
  async #ambush({ sessionId, turnId }) {
    this.#ambushesLeft--;
    const blow = this.world.random.pick(["crash", "crash", "shop down", "shop down", "cancel", "submit"]);
    if (blow === "cancel") await this.#cancel(turnId);
    else if (blow === "submit") await this.#submit(sessionId, `staff input in check ${this.#ambushesLeft}`);
    else await this.world.injectFault(blow);
  }

  #see(stream, event) {
    stream.events.push(event);
    const answer = this.#timekeepers.answer(event);
    if (answer) this.#start(answer);
    if (event.payload.case.startsWith("check") && this.#ambushesLeft > 0 && this.world.random.chance(0.1))
      this.#start(this.#ambush(event));
    if (isTerminal(event)) {
      this.#start(
        this.#call("GetTurn", { turnId: event.turnId }).then(({ turn }) => this.told.endings.push(turn)),
      );
    }
  }
}
