import { ApprovalKind, type Event, Role, ToolOutcome, type Usage, WaitReason } from "rota/client";
import { askOf, verdictOf } from "../approvals/wording.js";
import { dotted, duration, durationMs, msOf, spent, worded } from "../ui/format.js";

export type SpanKind = "queue" | "model" | "tool" | "wait";

/** One bar of the waterfall. */
export interface Span {
  key: string;
  kind: SpanKind;
  name: string;
  startMs: number;
  /** Unset while it lasts. */
  endMs?: number;
  detail?: string;
  hasFailed?: boolean;
  childSessionId?: string;
}

/** The log has no event for the start of a model call: one begins once the turn has a slot and no open call. */
export function spansOf(events: readonly Event[]): Span[] {
  const spans: Span[] = [];
  const open = new Map<string, Span>();
  const calls = new Set<string>();
  let thinkingSinceMs: number | undefined;
  let firstDeltaMs: number | undefined;

  for (const { payload, createTime, sequence } of events) {
    const atMs = msOf(createTime);
    const end = (id: string, rest: Partial<Span> = {}) => {
      Object.assign(open.get(id) ?? {}, { endMs: atMs }, rest);
      open.delete(id);
    };
    const begin = (id: string, kind: SpanKind, name: string, rest: Partial<Span> = {}) => {
      end(id);
      const span = { key: `${sequence}.${id}`, kind, name, startMs: atMs, ...rest };
      spans.push(span);
      open.set(id, span);
    };
    const think = (fromMs?: number) => {
      thinkingSinceMs = calls.size === 0 ? fromMs : undefined;
      firstDeltaMs = undefined;
    };
    const thought = (name: string, usage?: Usage, failure?: string) => {
      const startMs = Math.min(thinkingSinceMs ?? atMs, atMs);
      const first = firstDeltaMs !== undefined && `first token ${duration(firstDeltaMs - startMs)}`;
      begin("model", "model", name, { startMs });
      end("model", { detail: dotted(failure, spent(usage), first), hasFailed: Boolean(failure) });
      think(atMs);
    };

    switch (payload.case) {
      case "turnQueued":
      case "turnRequeued":
        end("pause");
        begin("queue", "queue", "Queued");
        think();
        break;
      case "turnStarted":
      case "turnResumed":
        end("queue");
        think(atMs);
        break;
      case "turnWaiting":
        if (payload.value.reason === WaitReason.PAUSED) begin("pause", "wait", "Paused");
        think();
        break;
      case "textDelta":
      case "reasoningDelta":
        firstDeltaMs ??= atMs;
        break;
      case "messageCompleted": {
        const { role, provider, model, usage, parts = [] } = payload.value.message ?? {};
        // A turn that is one direct call has a reply that no model wrote.
        if (role === Role.ASSISTANT && model)
          thought(`${provider === "a2a" ? "Remote agent" : "Model"}: ${model}`, usage);
        for (const { kind } of parts) if (kind.case === "toolCall") calls.add(kind.value.id);
        think(atMs);
        break;
      }
      case "modelRetrying":
        thought(`Model: ${payload.value.model}`, payload.value.usage, payload.value.error);
        think(atMs + durationMs(payload.value.delay));
        break;
      case "modelFellBack":
        thought(`Model: ${payload.value.fromModel}`, payload.value.usage, payload.value.error);
        break;
      case "contextCompacted":
        if (spent(payload.value.usage)) thought("Summary of earlier messages", payload.value.usage);
        break;
      case "toolStarted":
        begin(payload.value.toolCall?.id ?? "", "tool", payload.value.toolCall?.name ?? "");
        break;
      case "childStarted": {
        const { toolCallId, agentId, sessionId: childSessionId } = payload.value;
        const child = { name: `Child: ${agentId}`, childSessionId };
        const span = open.get(toolCallId);
        if (span) Object.assign(span, child);
        else begin(toolCallId, "tool", child.name, child);
        break;
      }
      case "toolFinished": {
        const { toolCallId, outcome } = payload.value;
        calls.delete(toolCallId);
        end(toolCallId, {
          detail: worded(ToolOutcome[outcome]),
          hasFailed: outcome !== ToolOutcome.SUCCEEDED,
        });
        break;
      }
      case "approvalRequested": {
        const { approval } = payload.value;
        if (approval?.kind === ApprovalKind.UNKNOWN_OUTCOME)
          end(approval.toolCall?.id ?? "", { detail: "No answer", hasFailed: true });
        if (approval) begin(approval.id, "wait", "Waiting for a person", { detail: askOf(approval).title });
        break;
      }
      case "approvalResolved": {
        const { approval } = payload.value;
        if (approval) end(approval.id, { detail: verdictOf(approval).text });
        break;
      }
      case "turnCompleted":
      case "turnFailed":
      case "turnCancelled":
        if (payload.case === "turnFailed" && atMs > (thinkingSinceMs ?? atMs))
          thought("Model", undefined, "Failed");
        for (const id of [...open.keys()]) end(id);
        think();
        break;
    }
  }
  if (thinkingSinceMs !== undefined)
    spans.push({ key: "now", kind: "model", name: "Model", startMs: thinkingSinceMs });
  // A turn that got its slot back at once did not queue.
  return spans.filter(
    ({ kind, startMs, endMs }, place) => kind !== "queue" || place === 0 || endMs !== startMs,
  );
}
