import {
  describeCheck,
  describeCheckRequest,
  describeProgress,
  describeSleep,
  describeWait,
  type EffectList,
  type Event,
  FailureReason,
  Role,
  ToolOutcome,
} from "rota/client";
import { summaryOf, verdictOf } from "../approvals/wording.js";
import { waits } from "../common/status-badges.js";
import type { Tone } from "../ui/badge.js";
import { dotted, duration, humanize, lengthMs, plural, usageText } from "../ui/format.js";
import { argumentsPreview } from "../ui/json.js";
import { fullTime } from "../ui/time.js";

/** Describes an event. A turn's log shows every note, and the transcript only those that have an `aside`. */
export interface Note {
  text: string;
  aside?: Tone;
  /** Details, collapsed under the text. */
  more?: string[];
  /** Of notes that follow each other with the same series, the transcript shows the latest text and all the details. */
  series?: string;
  /** True if it says that the turn was stopped, which goes without saying once the turn is replaced. */
  isStop?: boolean;
}

type Payload = Exclude<Event["payload"], { case: undefined }>;
type Values = { [Each in Payload as Each["case"]]: Each["value"] };

/** The server's reason for stopping a turn may name the turn that took its place, by an id that tells a reader nothing. */
const withoutTurnId = (reason: string) => reason.replace(/ by turn [\da-f-]{36}\.$/, " by a later message");

/** Describes what a turn did in the session that an edit has left. One that only read is not worth a place in the transcript. */
function leftBehind({ effects, omittedCount }: EffectList): Note {
  const lines = effects.map((effect) =>
    dotted(effect.name, argumentsPreview(effect.arguments), humanize(ToolOutcome[effect.outcome])),
  );
  const more = omittedCount > 0n ? [plural(omittedCount, "earlier call"), ...lines] : lines;
  if (more.length === 0) return { text: "Left behind a turn that had changed nothing" };
  return {
    text: "What tools did after this point in the other session is not undone",
    aside: "plain",
    more,
    series: "left",
  };
}

/** A new type of event does not compile until it has a row here. */
const notes: { [Type in keyof Values]: (value: Values[Type]) => Note | undefined } = {
  turnQueued: ({ agentId, restart, dueTime }) =>
    restart
      ? { text: "Started over with an empty context", aside: "plain" }
      : { text: dueTime ? `Booked for ${fullTime(dueTime)}` : `Queued for ${agentId}` },
  turnStarted: () => ({ text: "Got a slot" }),
  turnWaiting: ({ reason }) => ({ text: dotted("Gave up its slot", waits[reason]) }),
  turnRequeued: (value) => ({
    text: describeWait(value) || "Queued again",
    more: [(value.serverWait ?? value.modelWait)?.error ?? ""],
  }),
  turnResumed: ({ recovered }) =>
    recovered
      ? { text: "Picked up again after its server stopped", aside: "plain" }
      : { text: "Got a slot again" },
  turnCancelling: ({ reason, failure }) => ({
    text: dotted("Told to stop", failure?.message ?? withoutTurnId(reason)),
  }),
  turnCompleted: ({ usage }) => ({ text: dotted("Completed", usageText(usage)) }),
  turnFailed: ({ failure }) => ({
    text: `${humanize(FailureReason[failure?.reason ?? 0])}: ${failure?.message}`,
    aside: "bad",
  }),
  turnCancelled: ({ reason }) => ({
    text: dotted("Stopped", withoutTurnId(reason)),
    aside: "plain",
    isStop: true,
  }),
  turnExcluded: ({ effects }) =>
    effects ? leftBehind(effects) : { text: "The turn before is replaced, and the model no longer sees it" },
  turnSteered: () => ({ text: "Steered with new input" }),
  turnPaused: () => ({ text: "Paused", aside: "plain" }),
  turnUnpaused: () => ({ text: "Resumed", aside: "plain" }),
  inputExcluded: () => ({ text: "The provider refused this input, so it is no longer sent", aside: "warn" }),
  textDelta: () => undefined,
  reasoningDelta: () => undefined,
  toolCallDelta: () => undefined,
  messageCompleted: ({ message }) => ({
    text: dotted(`${humanize(Role[message?.role ?? 0])} message`, message?.model, usageText(message?.usage)),
  }),
  messageWithdrawn: () => ({ text: "An unfinished reply was withdrawn" }),
  modelRetrying: ({ model, error, delay }) => ({
    text: `The model ${model} failed, and is tried again after ${duration(lengthMs(delay))}`,
    series: "failures",
    aside: "warn",
    more: [error],
  }),
  modelFellBack: ({ fromModel, toModel, error }) => ({
    text: `The model ${fromModel} failed, so ${toModel} takes over`,
    series: "failures",
    aside: "warn",
    more: [error],
  }),
  modelCallAbandoned: ({ model, usage }) => ({
    text: dotted(`A call to the model ${model} was abandoned`, usageText(usage)),
  }),
  contextCompacted: ({ summary }) => ({
    text: "Earlier messages were shortened for the model",
    aside: "plain",
    more: [summary],
  }),
  outputRejected: ({ problem }) => ({
    text: "The answer did not fit its schema",
    aside: "warn",
    more: [problem],
  }),
  memoriesRecalled: ({ memories, unavailable }) => ({
    text: dotted(
      `Recalled ${plural(memories.length, "memory", "memories")}`,
      unavailable.length > 0 && `could not ask ${unavailable.join(" or ")}`,
    ),
    aside: memories.length + unavailable.length > 0 ? "plain" : undefined,
    more: memories.map(({ content }) => content),
  }),
  toolStarted: ({ toolCall, attempt, checkedCallId }) => ({
    text: dotted(
      `Running ${toolCall?.name}`,
      checkedCallId && "as a check",
      attempt > 1 && `attempt ${attempt}`,
    ),
  }),
  toolFinished: ({ name, outcome }) => ({ text: dotted(`Finished ${name}`, humanize(ToolOutcome[outcome])) }),
  toolClaimed: () => ({ text: "A caller took the call" }),
  toolProgressed: (progress) => ({ text: dotted("Progress", describeProgress(progress)) }),
  toolTaskCreated: () => ({ text: "The call became a task at its server" }),
  toolSuspended: () => ({ text: "The call is suspended, and will go on from here" }),
  toolLapsed: () => ({ text: "The caller did not answer in time", aside: "warn" }),
  childStarted: ({ agentId, background }) => ({
    text: background ? "The call went to the background" : `Delegated to ${agentId}`,
  }),
  childSpent: ({ usage }) => ({ text: dotted("A child spent from the budget", usageText(usage)) }),
  remoteTaskChanged: ({ task }) => ({
    text: `Sent to the remote agent ${task?.agentName}`,
    aside: "plain",
    more: [dotted(task?.url, task?.taskId && `task ${task.taskId}`)],
  }),
  approvalRequested: ({ approval }) => approval && { text: `Asked: ${summaryOf(approval).title}` },
  approvalResolved: ({ approval }) => approval && { text: verdictOf(approval).text },
  checkRequested: (request) => ({ text: describeCheckRequest(request), more: [request.reason] }),
  checkFinished: (check) => ({ text: describeCheck(check), more: [check.error] }),
  turnDue: () => ({ text: "Its time has come" }),
  toolWaiting: (wait) => ({ text: describeSleep(wait, fullTime) }),
  signalReceived: ({ name }) => ({ text: `Received the signal ${name}`, aside: "plain" }),
  sessionUpdated: () => ({ text: "The title or labels changed" }),
  grantRevoked: ({ toolName }) => ({ text: `Calls to ${toolName} need approval again`, aside: "plain" }),
  agentUpdated: () => ({ text: "Starts on the agent as it is now" }),
  agentChanged: ({ agentId }) => ({ text: `Handed over to ${agentId}`, aside: "plain" }),
  artifactWritten: ({ artifact }) => ({ text: `Wrote ${artifact?.path}` }),
  artifactDeleted: ({ artifact }) => ({ text: `Removed ${artifact?.path}` }),
  checkpointCreated: ({ checkpoint }) => ({
    text: `Checkpoint of ${plural(checkpoint?.fileCount ?? 0, "file")}`,
  }),
};

const lookUp = <Type extends keyof Values>(type: Type, value: Values[Type]) => notes[type](value);

export const noteOf = ({ payload }: Event) => payload.case && lookUp(payload.case, payload.value);
