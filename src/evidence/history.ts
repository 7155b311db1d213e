import { create } from "@bufbuild/protobuf";
import { messagesFor } from "../agent/context-window.js";
import type { Entry } from "../agent/history.js";
import { type Message, MessageSchema, type Part, Role } from "../contract.js";
import { eventsOf, type Scope } from "./scope.js";

/** Where a turn began, which for one that was queued is well after it was accepted. */
export interface Outset {
  /** What its model was first shown of earlier turns. */
  readonly history: Message[];
  readonly stateJson: string;
  /** The sequence of its input's message. */
  readonly sequence: number;
}

/** None for a turn that never began. */
export async function outsetOf(scope: Scope): Promise<Outset | undefined> {
  const context = { summary: "", entries: [] as Entry[], resultsClearedThrough: 0, shortenedAt: 0 };
  const excluded = new Set<string>();
  const statesToSet = new Map<string, string>();
  // A fork or a restart begins with its source's state, which no event records.
  let stateJson = scope.session.origin ? scope.session.stateJson : "";
  for await (const { payload, turnId, sequence } of eventsOf({ ...scope, turnId: undefined })) {
    const { case: kind, value } = payload;
    if (kind === "turnQueued" && value.settings?.stateJson) {
      statesToSet.set(turnId, value.settings.stateJson);
    } else if (kind === "turnStarted") {
      stateJson = statesToSet.get(turnId) ?? stateJson;
      statesToSet.delete(turnId);
    } else if (kind === "messageCompleted" && turnId === scope.turnId) {
      const history = messagesFor(context).flatMap(plain);
      return { history, stateJson, sequence: Number(sequence) };
    } else if (kind === "messageCompleted" && value.message && !excluded.has(value.message.turnId)) {
      context.entries.push({ sequence: Number(sequence), message: value.message });
    } else if (kind === "turnExcluded") {
      excluded.add(value.turnId);
      context.entries = context.entries.filter(({ message }) => message.turnId !== value.turnId);
    } else if (kind === "inputExcluded") {
      context.entries.length = context.entries.findLastIndex(({ message }) => message.role !== Role.USER) + 1;
    } else if (kind === "contextCompacted") {
      if (value.throughSequence > 0) context.summary = value.summary;
      context.entries = context.entries.filter((entry) => entry.sequence > value.throughSequence);
      context.resultsClearedThrough = Math.max(
        context.resultsClearedThrough,
        Number(value.resultsClearedThroughSequence),
      );
    }
  }
  return undefined;
}

/** Without reasoning and signatures, which only the model that wrote them accepts. */
function plain({ role, parts: all }: Message): Message[] {
  const parts = all.flatMap((part): Part[] =>
    part.kind.case === "reasoning" ? [] : [{ ...part, providerState: "" }],
  );
  return parts.length > 0 ? [create(MessageSchema, { role, parts })] : [];
}
