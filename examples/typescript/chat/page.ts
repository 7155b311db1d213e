// The page draws only what the session's log says, so a reload or a second tab shows the same.
import {
  type Approval,
  ApprovalKind,
  createRota,
  type Decision,
  describeCause,
  type Event,
  findingsOf,
  followEvents,
  followSessions,
  OriginKind,
  persist,
  Role,
  type Rota,
  type TurnQueued,
  textOf,
} from "rota/client";
import { Outbox, whenReachable } from "./outbox.js";
import { currentToken } from "./token.js";

const log = document.querySelector("ol") as HTMLOListElement;
const unsent = document.querySelector("#unsent") as HTMLOListElement;
const form = document.querySelector("form") as HTMLFormElement;
const fields = document.querySelector("fieldset") as HTMLFieldSetElement;
const input = document.querySelector("input") as HTMLInputElement;
const status = document.querySelector("output") as HTMLOutputElement;

function complain(error: Error) {
  status.value = error.message;
}

/** The line for a message or an approval, which is added if it is new. */
function line(id: string, className: string): HTMLElement {
  const known = document.getElementById(id);
  return known ?? log.appendChild(Object.assign(document.createElement("li"), { id, className }));
}

function ask(rota: Rota, approval: Approval) {
  const { id, kind, toolCall } = approval;
  if (kind !== ApprovalKind.TOOL_CALL) return;
  const button = (textContent: string, decision: Decision) => {
    const request = { requestId: crypto.randomUUID(), approvalId: id, decision };
    const onclick = () =>
      persist(rota, (call) => rota.approvals.resolveApproval(request, call)).catch(complain);
    return Object.assign(document.createElement("button"), { textContent, onclick });
  };
  const item = line(id, "approval");
  item.dataset.session = approval.sessionId;
  item.append(
    `Allow ${toolCall?.name} ${toolCall?.argumentsJson}? `,
    ...findingsOf(approval).map(({ heading, text }) => `${heading}: ${text} `),
    button("Approve", { case: "approve", value: {} }),
    button("Reject", { case: "reject", value: {} }),
  );
}

function drawApprovals(rota: Rota, { payload: { case: type, value } }: Event) {
  if (type === "approvalRequested" && value.approval) ask(rota, value.approval);
  if (type === "approvalResolved" && value.approval) document.getElementById(value.approval.id)?.remove();
}

/** How far each pending background call's own log has been read, by the call's id. Its approval is in that log. */
const background = new Map<string, { sessionId: string; afterSequence: bigint }>();
let watch = new AbortController();

/** Follows them all on one stream, since a browser has only six connections to a server. */
async function watchBackground(rota: Rota) {
  watch.abort();
  watch = new AbortController();
  const { signal } = watch;
  const cursors = [...background.values()];
  if (cursors.length === 0) return;
  try {
    for await (const event of followSessions(rota, cursors, { signal })) {
      for (const each of cursors) if (each.sessionId === event.sessionId) each.afterSequence = event.sequence;
      drawApprovals(rota, event);
    }
  } catch (error) {
    if (!signal.aborted) complain(error as Error);
  }
}

function trackBackground(rota: Rota, { payload: { case: type, value } }: Event) {
  if (type === "childStarted" && value.background) {
    background.set(value.toolCallId, { sessionId: value.sessionId, afterSequence: 0n });
    void watchBackground(rota);
  }
  const ended = type === "turnQueued" && value.cause && background.get(value.cause.id);
  if (!ended) return;
  background.delete(value.cause?.id ?? "");
  document.querySelector(`[data-session="${ended.sessionId}"]`)?.remove();
  void watchBackground(rota);
}

/** The input of each turn that is booked for later. */
const booked = new Map<string, TurnQueued>();

/** Draws a turn's input as soon as it is queued. One that the agent started, as when a background call ends, is a note. */
function drawInput(turnId: string, queued: TurnQueued | undefined) {
  if (!queued) return;
  const cause = describeCause(queued);
  line(`input-${turnId}`, cause ? "note" : "user").textContent = cause || textOf(queued.input);
}

// Text from users and models goes in as text, and never as HTML.
function draw(rota: Rota, event: Event) {
  const { turnId } = event;
  const { case: type, value } = event.payload;
  if (type === "turnQueued" && value.dueTime) booked.set(turnId, value);
  else if (type === "turnQueued") drawInput(turnId, value);
  if (type === "turnDue") drawInput(turnId, booked.get(turnId));
  if (type === "textDelta") line(value.messageId, "assistant").append(value.text);
  if (type === "messageWithdrawn") document.getElementById(value.messageId)?.remove();
  if (type === "messageCompleted" && value.message?.role === Role.ASSISTANT) {
    const { id, parts } = value.message;
    if (textOf(parts)) line(id, "assistant").textContent = textOf(parts);
  }
  drawApprovals(rota, event);
  trackBackground(rota, event);
  if (type === "turnFailed") line(turnId, "failure").textContent = value.failure?.message ?? "";
}

let isDown = false;
const outbox = new Outbox(drawOutbox);

/** Shows what waits to be sent. While Rota is up, a message is in the log too soon for that to be worth it. */
function drawOutbox() {
  const item = (textContent: string) =>
    Object.assign(document.createElement("li"), { textContent, className: "user" });
  unsent.replaceChildren(...(isDown ? outbox.texts.map(item) : []));
}

function setDown(down: boolean) {
  isDown = down;
  status.value = down ? "Reconnecting…" : "";
  drawOutbox();
}

const creation = { requestId: crypto.randomUUID(), title: "From a browser" };

async function connect() {
  const { url } = await currentToken();
  const rota = createRota({ url, apiKey: async () => (await currentToken()).secret });
  const call = { timeoutMs: 15_000 };
  // The token sees only its user's sessions, so the newest that is no child is the one to continue.
  const { sessions } = await rota.sessions.listSessions({ pageSize: 200 }, call);
  const newest = sessions.find(({ origin }) => origin?.kind !== OriginKind.DELEGATION);
  const session = newest ?? (await rota.sessions.createSession(creation, call)).session;
  return { rota, sessionId: session?.id ?? "" };
}

async function start() {
  form.onsubmit = (event) => {
    event.preventDefault();
    outbox.add(input.value);
    form.reset();
  };
  fields.disabled = false;
  input.focus();

  const { rota, sessionId } = await whenReachable(connect, () => setDown(true));
  setDown(false);
  const onRefused = (text: string, { message }: Error) => {
    line(crypto.randomUUID(), "failure").textContent = `Not sent: ${text}\n${message}`;
  };
  outbox.send(rota, sessionId, onRefused).catch(complain);

  const outages = { onDisconnect: () => setDown(true), onReconnect: () => setDown(false) };
  for await (const event of followEvents(rota, { sessionId }, outages)) {
    draw(rota, event);
    form.scrollIntoView({ block: "nearest" });
  }
}

start().catch(complain);
