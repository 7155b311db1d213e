import { Role } from "@a2a-js/sdk";
import { type Approval, type Event, type Message, Role as Speaker, textOf } from "../../client/index.js";
import { callsOf } from "../../parts.js";
import { clip } from "../../text.js";
import { deletedFileArtifact, fileArtifact, resultArtifact } from "./artifacts.js";
import { a2aLimits } from "./limits.js";
import { fromInput, textPart } from "./parts.js";
import { questionOf } from "./questions.js";
import { cancelled, completed, failed, working } from "./status.js";
import type { TaskRecord } from "./task-record.js";

type Payload = Exclude<Event["payload"], { case: undefined }>;
type Values = { [Each in Payload as Each["case"]]: Each["value"] };
type Translation<Type extends keyof Values> = (task: TaskRecord, value: Values[Type]) => void;

/** Their calls only repeat what the peer said, or concern the agent alone. */
const unreported = ["ask_user", "propose_plan", "handoff", "send_message", "remember", "forget"];

/** What each of a turn's own events does to its task. Its descendants' events do nothing. */
const translations: { [Type in keyof Values]: Translation<Type> | null } = {
  // The task is made from the turn's record, which has the same.
  turnQueued: null,
  turnStarted(task) {
    task.start();
    task.stand(working());
  },
  // Whether it waits for the peer depends on its descendants too, so the feed asks.
  turnWaiting: null,
  turnRequeued: (task) => task.stand(working()),
  turnResumed: (task) => task.stand(working()),
  turnCancelling: (task) => task.stand(working("The task is being stopped.")),
  turnCompleted(task, value) {
    task.answer(value);
    task.stand(completed);
  },
  turnFailed(task, { failure }) {
    task.retract();
    task.stand(failed(failure));
  },
  turnCancelled(task, { reason }) {
    task.retract();
    task.stand(cancelled(reason));
  },
  turnExcluded: null,
  turnSteered: null,
  turnPaused: null,
  turnUnpaused: null,
  inputExcluded: null,

  textDelta: (task, delta) => task.draft(delta),
  reasoningDelta: null,
  messageCompleted: (task, { message }) => message && addMessage(task, message),
  messageWithdrawn: (task) => task.retract(),
  modelRetrying: (task) => task.stand(working("The model call failed, and will be made again.")),
  modelFellBack: (task) => task.stand(working("The model call failed, and another model takes over.")),
  contextCompacted: null,
  memoriesRecalled: null,
  outputRejected: (task) => task.retract(),

  toolStarted: (task, { toolCall }) =>
    toolCall && !unreported.includes(toolCall.name) && task.stand(working(`Calling ${toolCall.name}.`)),
  // The message that follows has the result.
  toolFinished: null,
  toolClaimed: null,
  toolLapsed: null,
  childStarted: null,
  childSpent: null,
  remoteTaskChanged: null,

  approvalRequested: (task, { approval }) =>
    approval && task.say(approval.id, Role.ROLE_AGENT, [textPart(questionOf(approval))]),
  approvalResolved: (task, { approval }) => approval && addDecision(task, approval),

  sessionUpdated: null,
  grantRevoked: null,
  agentChanged: null,

  artifactWritten: (task, { artifact }) => artifact && task.put(fileArtifact(artifact)),
  artifactDeleted: (task, { artifact }) => artifact && task.put(deletedFileArtifact(artifact)),
  checkpointCreated: null,
};

export function translate(task: TaskRecord, event: Event): void {
  const apply = <Type extends keyof Values>(type: Type, value: Values[Type]) =>
    translations[type]?.(task, value);
  task.at = event;
  if (event.payload.case) apply(event.payload.case, event.payload.value);
}

function addMessage(task: TaskRecord, { id, role, parts, model, steers }: Message): void {
  if (steers) task.say(id, Role.ROLE_USER, fromInput(parts));
  for (const { kind } of parts) {
    if (kind.case === "toolResult" && !unreported.includes(kind.value.name))
      task.put(resultArtifact(kind.value));
  }
  if (role !== Speaker.ASSISTANT) return;
  task.step(model);
  if (callsOf(parts).length === 0) return;
  task.retract();
  const remark = clip(textOf(parts), a2aLimits.quoteBytes);
  if (!remark) return;
  task.say(id, Role.ROLE_AGENT, [textPart(remark)]);
  task.stand({ ...working(remark), messageId: id });
}

function addDecision(task: TaskRecord, { id, decision }: Approval): void {
  if (!decision.case) return;
  const feedback = decision.case === "reject" && decision.value.feedback;
  const word = decision.case === "answer" ? decision.value.text : decision.case;
  task.say(`${id}-decision`, Role.ROLE_USER, [textPart(feedback ? `${word}: ${feedback}` : word)]);
}
