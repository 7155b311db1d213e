import type { SessionUpdate } from "@agentclientprotocol/sdk";
import {
  type Approval,
  ApprovalKind,
  ApprovalState,
  CheckKind,
  describeCause,
  describeCheckRequest,
  describeSleep,
  describeWait,
  type Event,
  type Message,
  Role,
  WaitReason,
} from "../../../client/index.js";
import { applyRow, type EventTable, type EventType } from "../../event-table.js";
import { oneLine } from "../../markdown.js";
import { toBlocks } from "../editor/content.js";
import { note } from "../editor/editor.js";
import type { SessionView } from "./session-view.js";
import { describeCheckEnd, describeProgressed, describeResult, describeStep } from "./tool-calls.js";

/** What each event sends to an editor, if anything. */
const table: EventTable<[view: SessionView, event: Event], SessionUpdate[]> = {
  turnQueued({ agentId, restart, cause, dueTime }, view, { turnId }) {
    if (cause) view.causes.set(turnId, cause);
    if (dueTime) return [];
    view.latestTurnId = turnId;
    return [
      ...view.modes.adopt(agentId),
      ...(restart ? [note("The agent starts over here, and remembers nothing above.")] : []),
    ];
  },
  // Its `turn_queued` may have been passed over, while an earlier turn was followed.
  turnStarted: (_, view, event) => markLatest(view, event),
  turnWaiting: ({ reason }) => (reason === WaitReason.PAUSED ? [note("The turn is paused.")] : []),
  turnRequeued: (value) => (describeWait(value) ? [note(`${describeWait(value)}.`)] : []),
  turnResumed: null,
  turnCancelling: null,
  turnCompleted: (_, view) => view.showPlan(""),
  turnFailed: ({ failure }, view) => [...view.showPlan(""), note(`The turn failed. ${failure?.message}`)],
  turnCancelled: ({ reason }, view) => [...view.showPlan(""), note(`The turn was cancelled. ${reason}`)],
  turnExcluded: ({ effects }) =>
    effects ? [] : [note("The last turn is replaced by the next. What its tools did is not undone.")],
  turnSteered: null,
  turnPaused: null,
  turnUnpaused: null,
  inputExcluded: () => [note("The model refused the last message, and will not be sent it again.")],

  textDelta: ({ messageId, text }, view) => view.write("text", messageId, text),
  reasoningDelta: ({ messageId, text }, view) => view.write("reasoning", messageId, text),
  toolCallDelta: null,
  messageCompleted: ({ message }, view, event) => (message ? showMessage(message, view, event) : []),
  // ACP cannot retract a chunk.
  messageWithdrawn: (_, view) =>
    view.endMessage() ? [note("Disregard the unfinished reply above: it was abandoned.")] : [],
  modelRetrying: ({ model, error }) => [note(`Trying ${model} again: ${oneLine(error, 200)}`)],
  modelFellBack: ({ toModel, error }) => [note(`Going on with ${toModel}: ${oneLine(error, 200)}`)],
  modelCallAbandoned: null,
  contextCompacted: null,
  outputRejected: () => [note("The answer above does not fit the output schema.")],

  toolStarted: ({ toolCall, checkedCallId }, view, { sessionId }) =>
    toolCall && !checkedCallId ? view.showCall(sessionId, toolCall, "in_progress") : [],
  toolFinished: null,
  toolClaimed: null,
  toolLapsed: null,
  toolProgressed: (progress, view) =>
    view.openCalls.has(progress.toolCallId)
      ? [{ sessionUpdate: "tool_call_update", ...describeProgressed(progress) }]
      : [],
  toolTaskCreated: null,
  toolSuspended: ({ toolCallId }, view) =>
    view.openCalls.has(toolCallId)
      ? [{ sessionUpdate: "tool_call_update", toolCallId, status: "pending" }]
      : [],
  childStarted: ({ sessionId, agentId, background }, view) => {
    view.childAgents.set(sessionId, agentId);
    return background
      ? [note("The call goes on in the background. Send /resume to follow it and answer what it waits for.")]
      : [];
  },
  childSpent: null,
  remoteTaskChanged: null,

  approvalRequested: ({ approval }, view) => (approval ? view.showApproval(approval) : []),
  approvalResolved: ({ approval }, view) => (approval ? showDecision(approval, view) : []),
  // A preview is shown by its approval.
  checkRequested: (request, view) =>
    request.kind === CheckKind.VERIFY && view.openCalls.has(request.toolCallId)
      ? [
          {
            sessionUpdate: "tool_call_update",
            ...describeStep(request.toolCallId, describeCheckRequest(request)),
          },
        ]
      : [],
  checkFinished: (check, view) =>
    view.openCalls.delete(check.checkCallId)
      ? [{ sessionUpdate: "tool_call_update", ...describeCheckEnd(check) }]
      : [],

  turnDue: (_, view, event) => markLatest(view, event),
  toolWaiting: (wait) => [note(`${oneLine(describeSleep(wait), 400)}.`)],
  signalReceived: null,
  sessionUpdated: ({ title, updateMask }) =>
    updateMask?.paths.includes("title")
      ? [{ sessionUpdate: "session_info_update", title: title || null }]
      : [],
  grantRevoked: null,
  agentUpdated: null,
  agentChanged: ({ agentId }, view) => view.modes.adopt(agentId),
  artifactWritten: null,
  artifactDeleted: null,
  checkpointCreated: null,
  memoriesRecalled: null,
};

/** The events that are shown for a child: what it does, but not what it says. */
const childEventTypes: readonly EventType[] = [
  "toolStarted",
  "toolProgressed",
  "toolSuspended",
  "messageCompleted",
  "childStarted",
  "approvalRequested",
  "approvalResolved",
  "checkRequested",
  "checkFinished",
];

export function updatesFor(event: Event, view: SessionView): SessionUpdate[] {
  const { case: type } = event.payload;
  if (!type || (event.sessionId !== view.sessionId && !childEventTypes.includes(type))) return [];
  return applyRow(table, event, view, event) ?? [];
}

function markLatest(view: SessionView, { turnId }: Event): SessionUpdate[] {
  view.latestTurnId = turnId;
  return [];
}

function showMessage(
  { id, role, parts, steers }: Message,
  view: SessionView,
  { sessionId, turnId }: Event,
): SessionUpdate[] {
  const isOwn = sessionId === view.sessionId;
  if (role === Role.USER) {
    const cause = isOwn && describeCause({ cause: view.causes.get(turnId), input: parts });
    view.causes.delete(turnId);
    if (cause) return [note(`${oneLine(cause, 400)}.`)];
    if (!isOwn || (turnId === view.promptedTurnId && !steers)) return [];
    return toBlocks(parts).map((content) => ({
      sessionUpdate: "user_message_chunk",
      messageId: id,
      content,
    }));
  }
  const words = isOwn && role === Role.ASSISTANT ? view.complete(id, parts) : [];
  const calls = parts.flatMap(({ kind }): SessionUpdate[] => {
    if (kind.case === "toolCall") return view.showCall(sessionId, kind.value, "pending");
    const closes = kind.case === "toolResult" && view.openCalls.delete(kind.value.toolCallId);
    return closes ? [{ sessionUpdate: "tool_call_update", ...describeResult(kind.value) }] : [];
  });
  return [...words, ...calls];
}

/** Shows a decision. In an editor that ignores `$/cancel_request`, the change of status is what removes the buttons. */
function showDecision(
  { id, kind, state, sessionId, toolCall, decision, server }: Approval,
  view: SessionView,
): SessionUpdate[] {
  if (kind === ApprovalKind.SIGN_IN) {
    const status = state === ApprovalState.APPROVED ? "completed" : "failed";
    return [{ sessionUpdate: "tool_call_update", toolCallId: id, status, content: [] }];
  }
  // Whatever the reply to a server was, the call goes on.
  if (server && toolCall)
    return [
      { sessionUpdate: "tool_call_update", toolCallId: toolCall.id, status: "in_progress", content: [] },
    ];
  if (state !== ApprovalState.APPROVED || !toolCall)
    return kind === ApprovalKind.PLAN && sessionId === view.sessionId ? view.showPlan("") : [];
  const edited = decision.case === "approve" && decision.value.argumentsJson;
  return view.showCall(
    sessionId,
    { ...toolCall, argumentsJson: edited || toolCall.argumentsJson },
    "in_progress",
  );
}
