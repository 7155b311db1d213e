/** Begins the turn for a new message, unless an earlier attempt at the request has. */

import { v7 as uuid } from "uuid";
import { digest } from "../../../base/digest.js";
import { limits, openAiLimits } from "../../../base/limits.js";
import {
  type Agent,
  ErrorReason,
  type Part,
  Role,
  type Turn,
  textOf,
  textPart,
} from "../../../client/index.js";
import { ignoring } from "../../errors.js";
import type { Client } from "../protocol/client.js";
import { invalid } from "../protocol/errors.js";
import { replyId } from "../protocol/ids.js";
import { keyLabels, labelsOf, missedLabel, protocols, sessionLabel } from "../protocol/terms.js";
import { type Entry, inputParam, type Prompt } from "../requests/request.js";
import { importedHistory, type Previous } from "./history.js";
import {
  inFork,
  inLine,
  inPlaceOfLatest,
  type Placement,
  sessionsLeft,
  withdrawApproval,
} from "./placement.js";
import type { Attempt } from "./retries.js";

export interface NewMessage {
  readonly prompt: Prompt;
  /** The entries after the assistant's last. */
  readonly latest: readonly Entry[];
  readonly keys: readonly string[];
  readonly previous: Previous | undefined;
  /** Set for a front end's prompt about the conversation, such as for a title, which is no part of it. */
  readonly isAside: boolean;
}

const notes = {
  instructions:
    "The application that I am using gives you these instructions, in place of any that it gave before:\n",
  noInstructions: "The application that I am using has withdrawn its instructions.",
  goOn: "Go on from the results above.",
};

export async function beginTurn(client: Client, attempt: Attempt, message: NewMessage): Promise<Turn> {
  const { rota, call } = client;
  const userId = message.previous?.session.userId ?? client.userId;
  for (let isFirst = true; ; isFirst = false) {
    const { turn: earlier, newestId } = await attempt.earlier(client, userId);
    if (earlier) return earlier;
    // An attempt that races its own retry has the same key and another nonce, so one is refused and looks again.
    const requestId = isFirst ? digest(["openai", attempt.keyFor(client), newestId]) : uuid();
    const placement = await place(client, attempt, message, requestId, isFirst);
    const submitting = rota.turns.submitTurn(await submissionOf(client, attempt, message, placement), call);
    const { turn } =
      (await (isFirst ? submitting.catch(ignoring(ErrorReason.REQUEST_ID_REUSED)) : submitting)) ?? {};
    if (turn) return turn;
    call.signal.throwIfAborted();
  }
}

/** A request that has lost a race is given a session of its own. */
async function place(
  client: Client,
  attempt: Attempt,
  message: NewMessage,
  requestId: string,
  isFirst: boolean,
): Promise<Placement> {
  const { previous, keys, latest, prompt } = message;
  const beforeKey = beforeKeyOf(message);
  // A prompt for a title also follows no history. It is never streamed, and so cannot pass for an edit.
  const mayBeEdit = prompt.stream || previous !== undefined || prompt.entries.length > latest.length;
  const next = previous && isFirst ? await inLine(client, previous) : undefined;
  if (next) return next;
  const mayReplace = ({ labels }: Turn) => mayBeEdit || labels[keyLabels.through] === keys.at(-1);
  const isInChat = isFirst && client.chatId && beforeKey && !prompt.previousId;
  const replacement = isInChat ? await inPlaceOfLatest(client, beforeKey, mayReplace) : undefined;
  const left = await sessionsLeft(client, previous, beforeKey);
  // A chat shows one branch. A program may keep several going, so it gives up only a request that it sends again.
  const isGivenUp = ({ labels, origin }: Turn) =>
    (client.chatId !== "" && mayBeEdit) ||
    (keys.length > 0 && labels[keyLabels.through] === keys.at(-1)) ||
    origin?.messageId.startsWith(attempt.bodyHash) === true;
  for (const session of left)
    if (session.id !== replacement?.session?.id) await withdrawApproval(client, session, isGivenUp);
  if (replacement) return replacement;
  const own = previous ? await inFork(client, previous, requestId) : { requestId };
  return { ...own, leaveSessionIds: left.map(({ id }) => id) };
}

/** Returns a key for what the new message follows, which all the turns that follow the same have as a label. */
function beforeKeyOf({ keys, prompt, latest, previous }: NewMessage): string {
  if (prompt.previousId && previous) return digest(["openai", "after", previous.turn.id]);
  return keys[prompt.entries.length - latest.length] ?? "";
}

async function submissionOf(client: Client, attempt: Attempt, message: NewMessage, placement: Placement) {
  const { prompt, previous, isAside } = message;
  const { session, requestId, replaceTurnId, ifBusy, leaveSessionIds } = placement;
  // A session that was handed over stays with its new agent, for as long as the client names the first.
  const isSameAgent = session?.entryAgentId === prompt.agentId;
  const agent = await agentIfNeeded(client, prompt, isSameAgent ? session.agentId : prompt.agentId);
  const allows = (field: string) => !client.caller.grant && agent?.allowedOverrides.includes(field);
  const instructions = allows("instructions") ? prompt.instructions : "";
  const temperature = allows("temperature") ? prompt.temperature : undefined;
  if (temperature !== prompt.temperature) prompt.ignored.add("temperature");

  const toldKey = instructions || !prompt.instructions ? "" : digest(prompt.instructions);
  const { history, said } = contentOf(client, message, agent, session === undefined);
  const note = instructionsNote(message, placement, toldKey);
  const names = prompt.tools.map(({ name }) => name).join(" or ");
  const input = [
    ...(note ? [textPart(`${note}\n\n`)] : []),
    ...said,
    ...(prompt.mustCall ? [textPart(`\n\nAnswer by calling ${names}.`)] : []),
  ];
  const named =
    prompt.previousId && previous && replyId("resp_", { turnId: previous.turn.id, number: previous.number });
  return {
    requestId,
    replaceTurnId,
    ifBusy,
    leaveSessionIds,
    ...(session
      ? { sessionId: session.id }
      : {
          newSession: {
            userId: client.userId,
            labels: { [sessionLabel]: isAside ? "aside" : "chat" },
            history,
          },
        }),
    agentId: isSameAgent ? "" : prompt.agentId,
    input,
    tools: prompt.tools,
    // An aside quotes the conversation, and must not do again what that asks.
    withoutTools: isAside || prompt.withoutTools,
    outputSchemaJson: prompt.outputSchemaJson,
    overrides: instructions || temperature !== undefined ? { instructions, temperature } : undefined,
    labels: { ...labelsOf(prompt), ...lookUpLabels(client, attempt, message, placement, toldKey) },
    origin: {
      protocol: protocols[prompt.api],
      contextId: named || client.chatId.slice(0, limits.originCharacters),
      messageId: `${attempt.bodyHash}/${uuid()}`,
    },
  };
}

/** Returns the labels that later requests and readers go by. */
function lookUpLabels(
  client: Client,
  attempt: Attempt,
  message: NewMessage,
  { missed = [] }: Placement,
  toldKey: string,
): Record<string, string> {
  const { prompt, keys } = message;
  // Only a chat shows what it has missed. A program expects the answer to its request, and nothing else.
  const shown = client.chatId && !prompt.outputSchemaJson ? missed.slice(-openAiLimits.missedTurns) : [];
  const labels = {
    [keyLabels.request]: attempt.keyFor(client),
    [keyLabels.before]: beforeKeyOf(message),
    [keyLabels.through]: keys.at(-1) ?? "",
    [keyLabels.instructions]: toldKey,
    [missedLabel]: shown.map(({ id }) => id).join(),
  };
  return Object.fromEntries(Object.entries(labels).filter(([, value]) => value));
}

/** Reading an agent may wait for its MCP servers, so a plain request does without. */
async function agentIfNeeded(
  { rota, call, caller }: Client,
  prompt: Prompt,
  agentId: string,
): Promise<Agent | undefined> {
  const { instructions, temperature, entries } = prompt;
  const isNeeded = instructions || temperature !== undefined || entries.some(({ kind }) => kind === "call");
  return isNeeded && !caller.grant ? (await rota.agents.getAgent({ agentId }, call)).agent : undefined;
}

/** Returns what the user has just said, and for a new session the history before that. */
function contentOf(
  client: Client,
  { prompt, latest }: NewMessage,
  agent: Agent | undefined,
  isNewSession: boolean,
) {
  const start = prompt.entries.findLastIndex(({ kind }) => kind !== "user") + 1;
  const messages = prompt.entries
    .slice(start)
    .flatMap((entry) => (entry.kind === "user" ? [entry.parts] : []));
  let said: Part[] = messages.flatMap((parts, index) => (index > 0 ? [textPart("\n\n"), ...parts] : parts));
  const isBlank = !textOf(said).trim() && said.every(({ kind }) => kind.case === "text");
  const history = isNewSession ? importedHistory(prompt.entries.slice(0, start), prompt, client, agent) : [];
  if (!isBlank) return { history, said };
  const endsInResult =
    latest.some(({ kind }) => kind === "result") && history.at(-1)?.role !== Role.ASSISTANT;
  if (endsInResult && history.length > 0) said = [textPart(notes.goOn)];
  else if (prompt.entries.length === 0 && prompt.instructions) said = [textPart("Begin.")];
  else
    throw invalid(
      inputParam(prompt),
      "must end with a user's message, or with the outputs of the functions that were called",
    );
  return { history, said };
}

/** Instructions that cannot replace the agent's own are told in the user's words, when the model does not have them. */
function instructionsNote(
  { prompt, previous }: NewMessage,
  { replaceTurnId }: Placement,
  toldKey: string,
): string {
  const earlierKey = previous?.turn.labels[keyLabels.instructions] ?? "";
  if (!toldKey) return earlierKey && notes.noInstructions;
  // A summary may have lost them, and so may a turn that failed or never started.
  const isInContext = previous?.turn.startTime && !previous.turn.failure && !previous.hasSummarised;
  const isKnown = toldKey === earlierKey && isInContext && !replaceTurnId;
  return isKnown ? "" : notes.instructions + prompt.instructions;
}
