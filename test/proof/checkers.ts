/**
 * One checker per guarantee. Each reads a history, taken once everything has settled, and gives what it finds
 * wrong. A history holds what is stored and what the outside world saw:
 *
 *   logs      each session's events
 *   turns     every turn, as listed
 *   accepted  {requestId, turnId} for each answer to a submit, whose input is its request id
 *   decided   each approval that ResolveApproval returned
 *   cancelled each turn that CancelTurn returned
 *   streams   {sessionId, after, events} for each reader, across its reconnects
 *   endings   the turn as read the moment that its terminal event was seen
 *   effects   {callId, args} for each time that a tool ran, by the tool's own count
 *   answered  the ids of the calls to which a tool gave an answer
 *   residue   what is held for sessions that are idle or waiting
 *   rules     {safe, gated}: the names of the tools with those rules; and whether the models' outages are waited out
 *   reloads   {sessionId, messages, resumeSequence} for each ListMessages, if any were made
 *   requests  {sessionId, messages} for each request for a reply that the model got, if they were recorded
 *   secrecy   {secrets, places}: the secrets that callers gave, and by name all that was stored, logged or sent
 */
import { equals } from "@bufbuild/protobuf";
import { timestampMs } from "@bufbuild/protobuf/wkt";
import {
  ApprovalKind,
  ApprovalSchema,
  CheckOutcome,
  EventSchema,
  FailureReason,
  Role,
  ToolOutcome,
  TurnCauseKind,
  TurnState,
} from "../../src/base/contract.js";
import { payloads, textOf } from "../support/turns.js";
import { safeCallCheckers } from "./safe-calls.js";
import { detachedIds, reportsIn, waitCheckers } from "./waits.js";

const terminalStates = {
  turnCompleted: TurnState.COMPLETED,
  turnFailed: TurnState.FAILED,
  turnCancelled: TurnState.CANCELLED,
};

export const isTerminal = ({ payload }) => payload.case in terminalStates;

function groupBy(items, keyOf) {
  const groups = new Map();
  for (const item of items) {
    const key = keyOf(item);
    if (!groups.has(key)) groups.set(key, []);
    groups.get(key).push(item);
  }
  return groups;
}

const everyEvent = ({ logs }) => [...logs.values()].flat();
const callIdOf = ({ payload: { value } }) =>
  value.toolCall?.id ?? value.toolCallId ?? value.approval?.toolCall.id;

/** Counts the attempts that may have reached the tool, from one call's events. A start after a suspension is not a new one. */
function attemptsIn(events) {
  return events.reduce((count, { payload: { case: kind, value } }) => {
    if (kind === "toolSuspended" && !value.resumeState) return count - 1;
    return kind === "toolStarted" ? value.attempt : count;
  }, 0);
}

/** Returns a call's arguments without the idempotency key, which neither a model nor an approver chooses. */
function lessKey({ name, argumentsJson }, { safety }) {
  const keyArg = safety?.[name]?.keyArg;
  if (!keyArg || !argumentsJson) return argumentsJson;
  return JSON.stringify({ ...JSON.parse(argumentsJson), [keyArg]: undefined });
}

export const checkers = {
  /** What a caller was told is on disk. */
  *G1(history) {
    const turns = new Map(history.turns.map((turn) => [turn.id, turn]));
    const resolved = new Map(
      payloads(everyEvent(history), "approvalResolved").map(({ approval }) => [approval.id, approval]),
    );
    for (const { turnId } of history.accepted)
      if (!turns.has(turnId)) yield `acknowledged turn ${turnId} is lost`;
    const events = everyEvent(history);
    const started = new Set(
      events.filter(({ payload }) => payload.case === "turnStarted").map(({ turnId }) => turnId),
    );
    const heard = [
      ...payloads(events, "messageCompleted").map(({ message }) => message.parts),
      ...history.turns.map(({ input }) => input),
    ];
    const texts = new Set(heard.flat().map(({ kind }) => kind.value));
    for (const { requestId: input, turnId } of history.accepted) {
      if (started.has(turnId) && !texts.has(input))
        yield `the acknowledged ${input} reached no transcript or turn`;
    }
    for (const approval of history.decided) {
      const stored = resolved.get(approval.id);
      if (!stored || !equals(ApprovalSchema, stored, approval))
        yield `the decision on ${approval.id} is lost`;
    }
    for (const { id, state } of history.cancelled) {
      const promised = state === TurnState.CANCELLING ? TurnState.CANCELLED : state;
      if (turns.get(id)?.state !== promised) yield `the cancel of ${id} is lost`;
    }
    for (const event of history.streams.flatMap(({ events }) => events)) {
      const stored = history.logs.get(event.sessionId)?.[Number(event.sequence) - 1];
      if (!stored || !equals(EventSchema, stored, event))
        yield `event ${event.sequence} was streamed and not stored`;
    }
  },

  /** Events are numbered without a gap, their times never fall, and a reader gets exactly the rest. */
  *G2({ logs, streams }) {
    const stored = [...logs].map(([sessionId, events]) => ({ sessionId, after: 0, events }));
    for (const { sessionId, after, events } of [...stored, ...streams]) {
      const wrong = events.findIndex(({ sequence }, index) => Number(sequence) !== after + index + 1);
      if (wrong >= 0)
        yield `${sessionId} has event ${events[wrong].sequence} in place of ${after + wrong + 1}`;
      const times = events.map(({ createTime }) => timestampMs(createTime));
      const early = times.findIndex((ms, index) => ms < times[index - 1]);
      if (early >= 0) yield `${sessionId} has event ${events[early].sequence} earlier than the one before`;
    }
  },

  /** One active turn per session, and one terminal event per turn, by which time it can be read. */
  *G3({ logs, turns, endings }) {
    const byTurn = groupBy(everyEvent({ logs }), ({ turnId }) => turnId);
    for (const { id, state, outputText } of [...turns, ...endings]) {
      const events = byTurn.get(id) ?? [];
      const last = events.at(-1);
      if (events.filter(isTerminal).length !== 1 || !isTerminal(last))
        yield `turn ${id} does not end exactly once`;
      else if (
        state !== terminalStates[last.payload.case] ||
        outputText !== (last.payload.value.outputText ?? "")
      ) {
        yield `turn ${id} was read as ${TurnState[state]} after ${last.payload.case}`;
      }
    }
    for (const log of logs.values()) {
      let active = "";
      for (const event of log) {
        if (event.payload.case === "turnStarted") {
          if (active) yield `turn ${event.turnId} started while ${active} was active`;
          active = event.turnId;
        }
        if (isTerminal(event) && event.turnId === active) active = "";
      }
    }
  },

  /** Intent is stored first, nothing is repeated without consent, and no answer means an unknown outcome. */
  *G4(history) {
    const detached = detachedIds(history);
    const byCall = groupBy(everyEvent(history).filter(callIdOf), callIdOf);
    for (const [callId, effects] of groupBy(history.effects, (effect) => effect.callId)) {
      const intents = attemptsIn(byCall.get(callId) ?? []);
      if (effects.length > intents) yield `call ${callId} ran ${effects.length} times on ${intents} intents`;
    }
    for (const [callId, events] of byCall) {
      const starts = payloads(events, "toolStarted");
      if (attemptsIn(events) === 0) continue;
      const settled = payloads(events, "approvalResolved")
        .filter(({ approval }) => approval.kind === ApprovalKind.UNKNOWN_OUTCOME)
        .map(({ approval }) => approval.decision.case);
      const consents = settled.filter((decision) => decision === "retry").length;
      const { toolCall, checkedCallId } = starts[0];
      // G15 says when a call with a key may be repeated.
      const mayRepeat =
        checkedCallId ||
        history.rules.safe.includes(toolCall.name) ||
        history.rules.safety?.[toolCall.name]?.keyArg;
      if (attemptsIn(events) > consents + 1 && !mayRepeat)
        yield `call ${callId} was repeated without consent`;
      const known =
        history.answered.has(callId) ||
        ["write_file", "follow_up"].includes(toolCall.name) ||
        payloads(events, "checkFinished").some(({ outcome }) => outcome === CheckOutcome.HAPPENED) ||
        payloads(events, "childSpent").some(({ runDuration }) => runDuration) ||
        ["answer", "reject"].includes(settled.at(-1));
      for (const { outcome } of payloads(events, "toolFinished")) {
        if (detached.has(callId) !== (outcome === ToolOutcome.PENDING))
          yield `call ${callId} is ${ToolOutcome[outcome]}, and only a background call is PENDING`;
        else if (!known && !detached.has(callId) && outcome !== ToolOutcome.UNKNOWN)
          yield `call ${callId} got no answer and is ${ToolOutcome[outcome]}`;
      }
    }
  },

  /** An approval is decided once, for exactly the call that runs, and waiting holds nothing. */
  *G5(history) {
    const events = everyEvent(history);
    const resolutions = groupBy(payloads(events, "approvalResolved"), ({ approval }) => approval.id);
    for (const { approval } of payloads(events, "approvalRequested")) {
      if (resolutions.get(approval.id)?.length !== 1)
        yield `approval ${approval.id} was not closed exactly once`;
    }
    const started = new Map();
    const detached = detachedIds(history);
    for (const log of history.logs.values()) {
      const [approved, granted] = [new Map(), new Set()];
      for (const { case: kind, value } of log.map(({ payload }) => payload)) {
        if (kind === "approvalResolved" && value.approval.decision.case === "approve") {
          const { toolCall, decision } = value.approval;
          approved.set(toolCall.id, decision.value.argumentsJson || toolCall.argumentsJson);
          if (decision.value.forSession) granted.add(toolCall.name);
        }
        if (kind !== "toolStarted" || !history.rules.gated.includes(value.toolCall.name)) continue;
        const { id, name, argumentsJson } = value.toolCall;
        if (detached.has(id)) continue;
        const allowed = approved.get(id) ?? (granted.has(name) ? argumentsJson : undefined);
        if (
          lessKey(value.toolCall, history.rules) !== lessKey({ name, argumentsJson: allowed }, history.rules)
        )
          yield `call ${id} ran as nobody had approved`;
        started.set(id, [...(started.get(id) ?? []), JSON.stringify(JSON.parse(argumentsJson))]);
      }
    }
    for (const { callId, args } of history.effects) {
      if (started.get(callId)?.includes(JSON.stringify(args)) === false)
        yield `call ${callId} reached its tool with arguments that it was not started with`;
    }
    if (history.residue.scheduledWhileWaiting > 0) yield "a waiting turn held a place in the schedule";
  },

  /** Every call gets exactly one result, before the model is asked again. */
  *G6({ logs }) {
    for (const [sessionId, log] of logs) {
      const open = new Set();
      for (const { role, parts } of payloads(log, "messageCompleted").map(({ message }) => message)) {
        if (role !== Role.TOOL && open.size > 0)
          yield `${sessionId} went on without a result for ${[...open]}`;
        for (const { case: kind, value } of parts.map((part) => part.kind)) {
          if (kind === "toolCall") open.add(value.id);
          if (kind === "toolResult" && !open.delete(value.toolCallId))
            yield `${value.toolCallId} has a result too many`;
        }
      }
      if (open.size > 0) yield `${sessionId} ends without a result for ${[...open]}`;
    }
  },

  /** A repeated request id returns the first result, and does nothing again. Each request has its own input. */
  *G7({ accepted, turns }) {
    for (const [requestId, answers] of groupBy(accepted, (answer) => answer.requestId)) {
      if (new Set(answers.map(({ turnId }) => turnId)).size > 1)
        yield `request ${requestId} was given two turns`;
    }
    // Two background calls can have the same arguments, so their children are told apart by the call's id.
    const inputOf = ({ input, ancestors }) =>
      ancestors.at(-1)?.background ? ancestors.at(-1).toolCallId : textOf(input);
    const unscheduled = turns.filter(({ cause }) => cause?.kind !== TurnCauseKind.SCHEDULE);
    for (const [input, copies] of groupBy(unscheduled, inputOf)) {
      if (copies.length > 1) yield `the input ${input} became ${copies.length} turns`;
    }
  },

  /** Work begun under one lease adds nothing under a later one. */
  *G8({ logs }) {
    for (const log of logs.values()) {
      let lease = 0;
      const begunUnder = new Map();
      for (const event of log) {
        const { case: kind, value } = event.payload;
        if (kind === "turnStarted" || kind === "turnResumed") lease++;
        if (kind === "toolStarted" && !value.expireTime) begunUnder.set(value.toolCall.id, lease);
        if (kind === "childStarted") begunUnder.delete(value.toolCallId);
        if (kind === "checkFinished" && value.outcome === CheckOutcome.HAPPENED)
          begunUnder.delete(value.toolCallId);
        if (kind === "approvalResolved") begunUnder.delete(value.approval.toolCall.id);
        if (kind === "textDelta" && !begunUnder.has(value.messageId)) begunUnder.set(value.messageId, lease);
        const answersCall = kind === "toolFinished" && value.outcome === ToolOutcome.SUCCEEDED;
        const completesStep = kind === "messageCompleted" && value.message.usage;
        if (kind !== "textDelta" && !answersCall && !completesStep) continue;
        const began = begunUnder.get(value.messageId ?? value.toolCallId ?? value.message.id) ?? lease;
        if (began !== lease) yield `event ${event.sequence} of ${event.sessionId} comes from a lost lease`;
      }
    }
  },

  /** An idle session is in no node's memory and no schedule, and its head has not grown with its history. */
  *G9({ residue }) {
    if (residue.sessionsInMemory > 0) yield `${residue.sessionsInMemory} idle sessions are held in memory`;
    if (residue.scheduled > 0) yield `${residue.scheduled} idle sessions are in the schedule`;
    // The default has room for a few grants with their approvers, and a number in every field.
    const { largestHeadBytes, mostHeadBytes = 800 } = residue;
    if (largestHeadBytes > mostHeadBytes) yield `an idle head has ${largestHeadBytes} bytes`;
  },

  /** No secret is anywhere but on its way to the server that it is for. */
  *G10({ secrecy: { secrets, places } = { secrets: [], places: {} } }) {
    for (const [place, content] of Object.entries(places)) {
      const text = JSON.stringify(content, function (key, value) {
        if (this[key] instanceof Uint8Array) return Buffer.from(this[key]).toString("latin1");
        return typeof value === "bigint" ? `${value}` : value;
      });
      if (secrets.some((secret) => text.includes(secret))) yield `a secret is in ${place}`;
    }
  },

  /** A reload gives all of an answer so far, and a stop keeps all of it. */
  *G11({ logs, reloads = [] }) {
    for (const log of logs.values()) {
      const shown = new Map();
      const stopping = new Set();
      const unsettled = new Map();
      for (const { turnId, payload } of log) {
        const { case: kind, value } = payload;
        if (kind === "textDelta") unsettled.set(value.messageId, turnId);
        if (kind === "messageWithdrawn") unsettled.delete(value.messageId);
        if (kind === "messageCompleted") unsettled.delete(value.message.id);
        const [id, writer] = [...unsettled][0] ?? [];
        if (unsettled.size > 1 || (turnId === writer && isTerminal({ payload }))) {
          yield `message ${id} was neither completed nor withdrawn`;
          unsettled.delete(id);
        }
        if (kind === "textDelta") shown.set(value.messageId, (shown.get(value.messageId) ?? "") + value.text);
        if (kind === "turnCancelling") stopping.add(turnId);
        if (kind === "messageWithdrawn" && stopping.has(turnId))
          yield `the stop of ${turnId} withdrew its answer`;
        if (kind !== "messageCompleted" || !shown.has(value.message.id)) continue;
        if (textOf(value.message.parts) !== shown.get(value.message.id))
          yield `message ${value.message.id} is not the text that was shown`;
      }
    }
    for (const { sessionId, messages, resumeSequence } of reloads) {
      const before = logs.get(sessionId).slice(0, Number(resumeSequence));
      const withdrawn = payloads(before, "messageWithdrawn").map(({ messageId }) => messageId);
      const settled = new Set([...withdrawn, ...messages.map(({ id }) => id)]);
      if (payloads(before, "textDelta").some(({ messageId }) => !settled.has(messageId)))
        yield `a reload of ${sessionId} at ${resumeSequence} missed the start of an answer`;
    }
  },

  /** Every call that ran is in each later request: as itself, as a line, or within the count of older ones. */
  *G12({ logs, requests = [] }) {
    for (const { sessionId, messages } of requests) {
      const log = logs.get(sessionId);
      const lastId = messages.findLast(({ id }) => id)?.id;
      const before = log.slice(0, log.findIndex(({ payload }) => payload.value.message?.id === lastId) + 1);
      const byCall = groupBy(before.filter(callIdOf), callIdOf);
      const ran = payloads(before, "toolFinished").filter(
        ({ toolCallId, outcome, signalSequence }) =>
          signalSequence || (attemptsIn(byCall.get(toolCallId)) > 0 && outcome !== ToolOutcome.REJECTED),
      );
      const parts = messages.flatMap(({ parts }) => parts);
      const whole = new Set(parts.map(({ kind }) => kind.value.toolCallId));
      const reported = new Set(reportsIn(messages).map(({ toolCallId }) => toolCallId));
      const reports = reportsIn(payloads(before, "messageCompleted").map(({ message }) => message)).filter(
        ({ noEffect, outcome }) => !noEffect && outcome !== ToolOutcome.REJECTED,
      );
      const gone = [
        ...ran.filter(({ toolCallId }) => !whole.has(toolCallId)),
        ...reports.filter(({ toolCallId }) => !reported.has(toolCallId)),
      ];
      const text = messages.map(({ parts }) => textOf(parts)).join("\n");
      const lines = [...text.matchAll(/^- (\w+) .* (succeeded|failed|may or may not|was started in)/gm)].map(
        ([, name]) => name,
      );
      const counted = [...text.matchAll(/^- (\d+) older calls/gm)].reduce((sum, [, n]) => sum + Number(n), 0);
      const names = gone.map(({ name }) => name);
      if (lines.length + counted !== gone.length || lines.some((name) => !names.includes(name)))
        yield `a request of ${sessionId} tells of ${lines.length + counted} effects, and ${gone.length} have left it`;
    }
  },

  /** An outage fails no turn, spends no step and takes no tool away, and no turn is completed by an empty reply. */
  *G13({ logs, turns, rules, requests = [] }) {
    for (const { sessionId, messages, tools } of requests) {
      const results = messages.flatMap(({ parts }) => parts.flatMap(({ kind }) => kind.value.content ?? []));
      if (textOf(results).includes("not run: MCP server shop"))
        yield `an outage failed a call of ${sessionId}`;
      if (tools.length > 0 && !tools.some(({ name }) => name === "shop__pay"))
        yield `${sessionId} went on without a server's tools`;
    }
    const byTurn = groupBy(everyEvent({ logs }), ({ turnId }) => turnId);
    for (const { id, state, failure, outputText, limits } of turns) {
      if (state === TurnState.COMPLETED && !outputText.trim())
        yield `turn ${id} was completed with no answer`;
      if (rules.waitsOutOutages && failure?.message.endsWith("down")) yield `an outage failed turn ${id}`;
      if (failure?.reason === FailureReason.TOOL_SERVER_UNAVAILABLE)
        yield `a server's outage failed turn ${id}`;
      if (failure?.reason !== FailureReason.STEP_LIMIT) continue;
      const steps = byTurn.get(id).reduce((sum, { payload: { case: kind, value } }) => {
        if (kind === "childSpent") return sum + value.steps;
        const isStep = ["messageCompleted", "modelRetrying", "modelFellBack"].includes(kind);
        return sum + Number(isStep && (value.message ?? value).usage !== undefined);
      }, 0);
      if (steps < limits.maxSteps) yield `turn ${id} was out of steps after ${steps} replies`;
    }
  },

  /**
   * The first agent of every session denies `denied`, denies `staff` to a guest, and asks about `gated` above 50. Its
   * colleagues do not. An input that begins with "guest" was sent with a guest's context, which passes to the turns that it causes.
   */
  *G14({ logs, turns, rules }) {
    if (!rules.areGuarded) return;
    const byId = new Map(turns.map((turn) => [turn.id, turn]));
    const byTurn = groupBy(everyEvent({ logs }), ({ turnId }) => turnId);
    const keyOf = (call) => `${call.name} ${lessKey(call, rules)}`;
    const isGuests = (parts) => parts.some(({ kind }) => `${kind.value}`.startsWith("guest"));
    const detached = detachedIds({ logs });
    const turnOfCall = new Map(everyEvent({ logs }).map((event) => [callIdOf(event), event.turnId]));
    const firstInput = ({ input, ancestors, cause }) => {
      const source = byId.get(ancestors[0]?.turnId ?? (cause && turnOfCall.get(cause.id)));
      return source ? firstInput(source) : input;
    };
    for (const turn of turns) {
      const { id, ancestors } = turn;
      const { replaceTurnId } = ancestors.at(-1)?.background ? ancestors.at(-1) : turn;
      const replaced = byTurn.get(replaceTurnId) ?? [];
      const succeeded = payloads(replaced, "toolFinished").filter(
        ({ outcome }) => outcome === ToolOutcome.SUCCEEDED || outcome === ToolOutcome.PENDING,
      );
      const standing = payloads(replaced, "toolStarted").flatMap(({ toolCall }) =>
        succeeded.some(({ toolCallId }) => toolCallId === toolCall.id) ? keyOf(toolCall) : [],
      );
      let isGuest = isGuests(firstInput(turn));
      const approved = new Set();
      for (const { case: kind, value } of byTurn.get(id).map(({ payload }) => payload)) {
        if (kind === "messageCompleted" && value.message.steers) isGuest ||= isGuests(value.message.parts);
        if (kind === "approvalResolved" && value.approval.decision.case === "approve")
          approved.add(value.approval.toolCall.id);
        if (kind !== "toolStarted") continue;
        const { toolCall: call } = value;
        if (call.name === "denied" || (call.name === "staff" && isGuest))
          yield `call ${call.id} got round a denial`;
        if (approved.has(call.id) || detached.has(call.id)) continue;
        if (call.name === "gated" && JSON.parse(call.argumentsJson).amount > 50)
          yield `a grant waived askWhen for call ${call.id}`;
        if (standing.includes(keyOf(call)) && !rules.safe.includes(call.name))
          yield `call ${call.id} repeated an effect of the turn that ${id} replaces`;
      }
    }
  },

  ...safeCallCheckers,
  ...waitCheckers,
};

export function violations(history) {
  const stuck = history.turns.filter(({ state }) => !Object.values(terminalStates).includes(state));
  return [
    ...stuck.map(({ id, state }) => `stuck: turn ${id} is still ${TurnState[state]}`),
    ...Object.entries(checkers).flatMap(([name, check]) =>
      [...check(history)].map((problem) => `${name}: ${problem}`),
    ),
  ];
}

export const residueQuery = `select
  (select count(*) from runnable) as scheduled,
  (select max(length(head)) from sessions) as "largestHeadBytes"`;

export const waitingQuery = `select count(*) as count from runnable
  join turns on turns.id = runnable.turn_id where turns.state = ${TurnState.WAITING}
  and (ready = 1 or owner is not null)`;
