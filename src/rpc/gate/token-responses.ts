/**
 * Redacts what a browser token may not see. Most of that is known by its type, such as a call's arguments. Some plain
 * text is a tool's payload too, and is known only by its position: all that is said in a child, whose input and answer
 * are a `delegate` call's, and the input and output of a turn that is one `tool_call`. Errors from a provider or a
 * remote agent count as payloads, because they may quote the request.
 */

import { clone, create, type DescMessage, isMessage, type Message } from "@bufbuild/protobuf";
import { LRUCache } from "lru-cache";
import { holdsDelegation } from "../../agent/intake/forks.js";
import * as contract from "../../base/contract.js";
import { textOf } from "../../base/parts.js";
import { resultsFolder } from "../../base/paths.js";
import { isRefusal } from "../../base/refusal.js";
import type { Queries } from "../../engine/db/database.js";
import { getSession } from "../../engine/log/queries/sessions.js";
import { getTurn } from "../../engine/log/queries/turns.js";
import type { Response } from "../call.js";
import { signInsIn } from "./sign-in-links.js";

const { ApprovalKind, ErrorReason, FailureReason, Role } = contract;

/** The input of a turn that is one tool call. The first group is the part that holds no argument. */
export const callAsInput = /^(Call .+?) with .*/s;

/** The cache size, which is more ids than any one stream or page uses at a time. */
const rememberedIds = 2000;

/** What may be shown of one part of a response. */
interface Visibility {
  readonly grant: contract.TokenGrant;
  /** Set where text and files are themselves a tool's payload. */
  readonly hidesText: boolean;
}

/** True if the caller is a token from which all of the session's text and files are hidden. */
export function hidesContent(grant: contract.TokenGrant | undefined, session: contract.Session): boolean {
  return grant !== undefined && !grant.showToolPayloads && holdsDelegation(session);
}

/** Redacts one call's responses for a token. Emptied events keep their place, so that sequences have no gap. */
export class TokenView {
  /** Caches, by id, whether a session is a child or a turn is a direct tool call. Neither ever changes. */
  readonly #isCall = new LRUCache<string, boolean>({ maxSize: rememberedIds, sizeCalculation: () => 1 });

  constructor(
    private readonly queries: Queries,
    private readonly tenant: string,
    private readonly grant: contract.TokenGrant,
    private readonly request: Message & { sessionId?: string },
  ) {}

  async of(schema: DescMessage, response: Response): Promise<Response> {
    const { grant } = this;
    // A copy, because events are shared with every other reader of the session.
    const copy = clone(schema, create(schema, response));
    for (const item of Object.values(copy).flat())
      redact(item, { grant, hidesText: !grant.showToolPayloads && (await this.#hidesText(item)) });
    for (const approval of signInsIn(copy)) if (!(await this.#maySignIn(approval))) approval.url = "";
    return copy;
  }

  /** A sign-in serves all of a user's sessions, so a token for only some of them must name that user as its actor. */
  async #maySignIn({ sessionId }: contract.Approval): Promise<boolean> {
    const { readOnly, userId, actor } = this.grant;
    if (readOnly || userId) return !readOnly;
    const isAnothers = await this.#lookUp(`user of ${sessionId}`, async () => {
      const { session } = await getSession(this.queries, this.tenant, sessionId);
      return session.userId !== "" && session.userId !== actor;
    });
    return !isAnothers;
  }

  async #hidesText(item: unknown): Promise<boolean> {
    if (isMessage(item, contract.SessionSchema)) return holdsDelegation(item);
    if (isMessage(item, contract.ApprovalSchema)) return this.#isChild(item.sessionId);
    if (isMessage(item, contract.TurnSchema))
      return (
        item.ancestors.length > 0 || item.settings?.toolCall !== undefined || this.#isChild(item.sessionId)
      );
    if (isMessage(item, contract.MessageSchema))
      return (await this.#isChild(this.request.sessionId ?? "")) || this.#quotesCall(item);
    if (!isMessage(item, contract.EventSchema)) return false;
    if (await this.#isChild(item.sessionId)) return true;
    const { payload, turnId } = item;
    if (payload.case === "turnQueued")
      this.#isCall.set(turnId, payload.value.settings?.toolCall !== undefined);
    if (payload.case === "turnQueued" || payload.case === "turnCompleted") return this.#isToolCall(turnId);
    return payload.case === "messageCompleted" && this.#quotesCall(payload.value.message);
  }

  /** Tests the text first: a fork's messages may outlive their turns, and a deleted turn counts as a call. */
  async #quotesCall(message: contract.Message | undefined): Promise<boolean> {
    return (
      message?.role === Role.USER &&
      !message.imported &&
      callAsInput.test(textOf(message.parts)) &&
      this.#isToolCall(message.turnId)
    );
  }

  #isChild(sessionId: string): Promise<boolean> {
    return this.#lookUp(sessionId, async () =>
      holdsDelegation((await getSession(this.queries, this.tenant, sessionId)).session),
    );
  }

  #isToolCall(turnId: string): Promise<boolean> {
    return this.#lookUp(
      turnId,
      async () => (await getTurn(this.queries, this.tenant, turnId)).settings?.toolCall !== undefined,
    );
  }

  /** Reads through the cache. A deleted session or turn may have been a call, and so counts as one. */
  async #lookUp(id: string, read: () => Promise<boolean>): Promise<boolean> {
    const isCall =
      this.#isCall.get(id) ??
      (await read().catch((error: unknown) => {
        if (isRefusal(error, ErrorReason.SESSION_NOT_FOUND) || isRefusal(error, ErrorReason.TURN_NOT_FOUND))
          return true;
        throw error;
      }));
    this.#isCall.set(id, isCall);
    return isCall;
  }
}

function redact(value: unknown, visibility: Visibility): void {
  if (typeof value !== "object" || value === null || value instanceof Uint8Array) return;
  // This node cannot judge a field that a later version has written.
  if (isMessage(value)) value.$unknown = undefined;
  if (isMessage(value, contract.ApprovalSchema)) return redactApproval(value, visibility);
  if (isMessage(value)) {
    redactSettings(value, visibility.grant);
    if (!visibility.grant.showToolPayloads) redactPayloads(value);
    if (visibility.hidesText) redactText(value);
  }
  for (const member of Object.values(value)) redact(member, visibility);
}

/** Whoever may decide an approval sees what is asked, and what its checks found; never what the call itself answered. */
function redactApproval(approval: contract.Approval, { grant, hidesText }: Visibility): void {
  const { kind, decision, toolCall } = approval;
  if (!grant.canApprove) Object.assign(approval, { approveWhen: [], actorGroups: [] });
  if (grant.showToolPayloads || (kind === ApprovalKind.QUESTION && !approval.server)) return;
  if (kind === ApprovalKind.UNKNOWN_OUTCOME) {
    approval.reason = `${toolCall?.name} was started and may or may not have had its effect.`;
    if (decision.case === "answer") decision.value.text = "";
  }
  if (grant.canApprove) return;
  if (toolCall) toolCall.argumentsJson = "";
  Object.assign(approval, { preview: "", previewError: "", previousPreview: "", verification: "" });
  if (approval.server) return;
  // The reason may quote a rule, or the arguments that it failed on.
  const prompt = kind === ApprovalKind.PLAN && !hidesText ? approval.prompt : "";
  Object.assign(approval, { reason: "", prompt, decision: { case: undefined } });
}

/** Empties the backend's and the operator's settings, and reasoning unless that is granted. */
function redactSettings(message: Message, { showReasoning }: contract.TokenGrant): void {
  // A body's hash would let a token test its guesses at what the body holds.
  if ("request" in message && isMessage(message.request, contract.SentRequestSchema))
    message.request = undefined;
  // These may name the backend's key, or one of its staff.
  for (const field of ["author", "deleteAuthor"])
    if (field in message) Object.assign(message, { [field]: "" });
  if (isMessage(message, contract.PartSchema)) {
    message.providerState = "";
    if (message.kind.case === "reasoning" && !showReasoning) message.kind.value = "";
  } else if (isMessage(message, contract.EventSchema)) {
    const { payload } = message;
    if (payload.case === "reasoningDelta" && !showReasoning) payload.value.text = "";
    // Memories may belong to the whole tenant, or to another user in a project.
    if (payload.case === "memoriesRecalled" || payload.case === "toolFinished") payload.value.memories = [];
  } else if (
    isMessage(message, contract.ToolSuspendedSchema) ||
    isMessage(message, contract.ToolTaskCreatedSchema)
  ) {
    message.resumeState = "";
  } else if (isMessage(message, contract.TurnSettingsSchema)) {
    Object.assign(message, { contextJson: "", stateJson: "", overrides: undefined, replay: undefined });
  } else if (isMessage(message, contract.ClaimedCallSchema)) {
    Object.assign(message, { contextJson: "", stateJson: "" });
  } else if (isMessage(message, contract.SessionSchema)) {
    Object.assign(message, { stateJson: "", config: undefined });
  } else if (isMessage(message, contract.AgentSchema)) {
    Object.assign(message, { tools: [], unreachableServers: [], instructions: "", warnings: [] });
  }
}

function redactPayloads(message: Message): void {
  if (isMessage(message, contract.ToolCallSchema)) {
    message.argumentsJson = "";
  } else if (isMessage(message, contract.ToolCallDeltaSchema)) {
    message.text = "";
  } else if (isMessage(message, contract.ToolResultSchema)) {
    Object.assign(message, { content: [], artifactPath: "" });
  } else if (isMessage(message, contract.PartSchema) && message.fromTool) {
    message.kind = { case: "text", value: "" };
    message.fromTool.arguments = "";
  } else if (isMessage(message, contract.SignalReceivedSchema)) {
    message.payloadJson = "";
  } else if (isMessage(message, contract.CheckRequestedSchema)) {
    Object.assign(message, { expression: "", reason: "" });
  } else if (isMessage(message, contract.CheckFinishedSchema)) {
    Object.assign(message, { result: "", error: "", digest: "" });
  } else if (isMessage(message, contract.ProviderCallSchema)) {
    Object.assign(message, { argumentsJson: "", resultJson: "" });
  } else if (isMessage(message, contract.CitationSchema)) {
    message.sourceText = "";
  } else if (isMessage(message, contract.ContextCompactedSchema)) {
    Object.assign(message, { summary: "", effects: undefined });
  } else if (isMessage(message, contract.EffectSchema)) {
    Object.assign(message, { arguments: "", result: "" });
  } else if (
    isMessage(message, contract.ModelWaitSchema) ||
    isMessage(message, contract.ModelRetryingSchema) ||
    isMessage(message, contract.ModelFellBackSchema)
  ) {
    message.error = "The model call failed.";
  } else if (isMessage(message, contract.ServerWaitSchema)) {
    message.error = "The tool server is unavailable.";
  } else if (isMessage(message, contract.ToolProgressedSchema)) {
    message.message = "";
  } else if (isMessage(message, contract.FailureSchema)) {
    message.message = plainMessage(message);
  } else if (isMessage(message, contract.SessionSchema)) {
    message.lastMessagePreview = message.lastMessagePreview.replace(callAsInput, "$1");
  } else if (isMessage(message, contract.ArtifactSchema) && message.path.startsWith(resultsFolder)) {
    message.sha256 = "";
  }
}

function redactText(message: Message): void {
  if (isMessage(message, contract.PartSchema)) {
    const { case: kind } = message.kind;
    if (kind !== "toolCall" && kind !== "toolResult" && kind !== "providerCall")
      message.kind = { case: kind === "reasoning" ? kind : "text", value: "" };
  } else if (isMessage(message, contract.DeltaSchema)) {
    message.text = "";
  } else if (isMessage(message, contract.TurnSchema) || isMessage(message, contract.TurnCompletedSchema)) {
    Object.assign(message, { outputText: "", outputJson: "" });
  } else if (isMessage(message, contract.SessionSchema)) {
    message.lastMessagePreview = "";
  } else if (isMessage(message, contract.OutputRejectedSchema)) {
    message.problem = "";
  } else if (isMessage(message, contract.ArtifactSchema)) {
    Object.assign(message, { path: "", sha256: "", skill: undefined });
  }
}

/** Returns a failure's message, or a fixed one if it may quote a tool, a provider, a remote agent or a child. */
function plainMessage({ reason, message }: contract.Failure): string {
  switch (reason) {
    case FailureReason.MODEL_ERROR:
      return "The model could not answer.";
    case FailureReason.CONTEXT_OVERFLOW:
      return "The conversation does not fit the model's context.";
    case FailureReason.INVALID_OUTPUT:
      return "The answer does not fit the output schema.";
    case FailureReason.TOOL_CALL_FAILED:
      return "The tool call did not succeed.";
    case FailureReason.TOOL_SERVER_UNAVAILABLE:
      return "A tool server that the agent needs is unavailable.";
    case FailureReason.REMOTE_ERROR:
      return "The remote agent could not answer.";
    case FailureReason.UNPRICED_MODEL:
      return "The model cannot be used under a spending cap.";
    case FailureReason.UNSPECIFIED:
    case FailureReason.STEP_LIMIT:
    case FailureReason.REPEATED_CALLS:
    case FailureReason.TOKEN_LIMIT:
    case FailureReason.COST_LIMIT:
    case FailureReason.SPENDING_CAP:
    case FailureReason.TIME_LIMIT:
    case FailureReason.AGENT_GONE:
    case FailureReason.TOO_MANY_ATTEMPTS:
    case FailureReason.INTERNAL:
      return message;
    default:
      // A node of a later version has written it.
      reason satisfies never;
      return "The turn failed.";
  }
}
