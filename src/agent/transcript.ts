import type { Event, Message, Part } from "../contract.js";
import { textOf, textPart } from "../parts.js";
import type { Lease } from "../scheduler/lease.js";
import type { TextRun } from "../session/steps.js";
import type { Queries } from "../store/database.js";
import { readContext, readLog } from "../store/events.js";
import { clip } from "../text.js";
import { extend } from "./draft.js";
import { bytesPerToken, partsOfRuns } from "./reply.js";

/** A session's messages for as long as a runner has it. Only what this node did not see committed is read. */
export class Transcript {
  #messages: Message[] = [];
  #through = 0;

  constructor(
    private readonly lease: Lease,
    private readonly queries: Queries,
  ) {
    lease.onEvents = (events) => {
      for (const { event } of events) {
        if (Number(event.sequence) !== this.#through + 1) return;
        this.#through++;
        this.#take(event.payload);
      }
    };
  }

  /** The messages as a model with this context window should see them. */
  async messages(contextTokens: number | undefined): Promise<readonly Message[]> {
    const { sessionId, sequence: through } = this.lease.head;
    if (this.#through < through) {
      const unseen = await readContext(this.queries, { sessionId, after: this.#through, through });
      for (const payload of unseen) this.#take(payload);
      this.#through = through;
    }
    if (contextTokens === undefined) return this.#messages;
    const maxBytes = Math.floor((contextTokens * bytesPerToken) / 4);
    return this.#messages.map((message) => ({
      ...message,
      parts: message.parts.map((part) => fit(part, maxBytes)),
    }));
  }

  /** What readers have been shown of the message that was being written. */
  async shownDraft(): Promise<Part[]> {
    const { draft } = this.lease.turn;
    if (!draft) return [];
    const runs: TextRun[] = [];
    for await (const { payload } of readLog(this.queries, this.lease.head.sessionId, draft.afterSequence)) {
      if (payload.case === "textDelta") extend(runs, "text", payload.value.text);
      if (payload.case === "reasoningDelta") extend(runs, "reasoning", payload.value.text);
    }
    return partsOfRuns(runs);
  }

  #take({ case: kind, value }: Event["payload"]): void {
    if (kind === "messageCompleted" && value.message) this.#messages.push(value.message);
    if (kind === "turnExcluded")
      this.#messages = this.#messages.filter(({ turnId }) => turnId !== value.turnId);
  }
}

/** One huge result would otherwise make every later request of the session too long. */
function fit(part: Part, maxBytes: number): Part {
  if (part.kind.case !== "toolResult") return part;
  const content = [textPart(clip(textOf(part.kind.value.content), maxBytes))];
  return { ...part, kind: { case: "toolResult", value: { ...part.kind.value, content } } };
}
