import type { LanguageModelV3StreamPart } from "@ai-sdk/provider";
import { make } from "../codec/make.js";
import { type Part, PartSchema } from "../contract.js";
import { limits } from "../limits.js";
import type { ToolDefinition } from "../tools/tool.js";
import { wireName } from "../tools/wire-name.js";
import { type Finish, reachedLimit, toUsage } from "./finish.js";
import type { DeltaListener, Reply } from "./model.js";
import { encodeState, mergeMetadata, type ProviderState } from "./provider-state.js";

/** A part being written. For a tool call, `text` is its arguments. */
interface Draft extends ProviderState {
  kind: "text" | "reasoning" | "toolCall";
  text: string;
  toolName?: string;
}

/** Folds a provider's stream into a reply. */
export class ReplyBuilder {
  private readonly drafts: Draft[] = [];
  /** By kind and id. A draft leaves when it ends, because providers reuse ids. */
  private readonly open = new Map<string, Draft>();
  private characters = 0;
  private finish?: Finish;

  constructor(
    private readonly tools: readonly ToolDefinition[],
    private readonly onDelta: DeltaListener,
  ) {}

  /** Stops a model that writes without end, which a listener may not: none sees arguments, and a summary has none. */
  get full(): boolean {
    return this.characters > limits.replyBytes;
  }

  add(event: LanguageModelV3StreamPart): void {
    switch (event.type) {
      case "text-start":
      case "text-delta":
      case "text-end":
      case "reasoning-start":
      case "reasoning-delta":
      case "reasoning-end": {
        const kind = event.type.startsWith("text") ? "text" : "reasoning";
        const draft = this.draft(kind, event.id);
        mergeMetadata(draft, event.providerMetadata);
        if (event.type.endsWith("end")) this.open.delete(`${kind}:${event.id}`);
        if ("delta" in event && event.delta) {
          draft.text += event.delta;
          this.characters += event.delta.length;
          this.onDelta(kind, event.delta);
        }
        break;
      }
      case "tool-input-start":
      case "tool-input-delta":
      case "tool-input-end": {
        const draft = this.draft("toolCall", event.id);
        mergeMetadata(draft, event.providerMetadata);
        if ("toolName" in event) draft.toolName = event.toolName;
        if ("delta" in event) {
          draft.text += event.delta;
          this.characters += event.delta.length;
        }
        break;
      }
      case "tool-call": {
        const draft = this.draft("toolCall", event.toolCallId);
        mergeMetadata(draft, event.providerMetadata);
        draft.toolName = event.toolName;
        draft.text = event.input;
        this.open.delete(`toolCall:${event.toolCallId}`);
        // A call that the provider ran itself is not Rota's to run again.
        if (event.providerExecuted) this.drafts.splice(this.drafts.indexOf(draft), 1);
        break;
      }
      case "finish":
        this.finish = event;
    }
  }

  build(): Reply {
    const truncated = this.full || reachedLimit(this.finish);
    const parts = this.drafts
      .filter(({ kind, text, metadata }) => text || kind === "toolCall" || (kind === "reasoning" && metadata))
      .map((draft, index, all) => this.toPart(draft, truncated && index === all.length - 1));
    const usage = this.finish && toUsage(this.finish.usage);
    return { parts, truncated, ...(usage && { usage }) };
  }

  private draft(kind: Draft["kind"], id: string): Draft {
    let draft = this.open.get(`${kind}:${id}`);
    if (!draft) {
      draft = { kind, text: "", callId: kind === "toolCall" ? id : undefined };
      this.open.set(`${kind}:${id}`, draft);
      this.drafts.push(draft);
    }
    return draft;
  }

  private toPart(draft: Draft, cut: boolean): Part {
    const { kind, text, toolName } = draft;
    const providerState = encodeState(draft);
    if (kind !== "toolCall") return make(PartSchema, { kind: { case: kind, value: text }, providerState });
    const name = this.tools.find((tool) => wireName(tool.name) === toolName)?.name ?? toolName;
    // No arguments means none, unless the limit came before the model could write them.
    const argumentsJson = cut || text.trim() ? text : "{}";
    return make(PartSchema, { kind: { case: kind, value: { name, argumentsJson } }, providerState });
  }
}
