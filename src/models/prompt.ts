import type {
  LanguageModelV3FilePart,
  LanguageModelV3Prompt,
  LanguageModelV3ReasoningPart,
  LanguageModelV3TextPart,
  LanguageModelV3ToolCallPart,
  LanguageModelV3ToolResultPart,
} from "@ai-sdk/provider";
import { type Message, type Part, Role, type ToolCall, type ToolResult } from "../contract.js";
import { callsOf, textOf } from "../parts.js";
import { wireName } from "../tools/wire-name.js";
import { type NativeFiles, toAttachment } from "./attachments.js";
import type { ModelRequest } from "./model.js";
import { decodeState } from "./provider-state.js";
import { wireObject } from "./tool-format.js";

type AssistantPart = LanguageModelV3TextPart | LanguageModelV3ReasoningPart | LanguageModelV3ToolCallPart;

const empty = "(empty)";

/**
 * The transcript in a form that `provider` accepts, whatever happened in it. A transcript is never
 * rewritten, so one message that a provider refuses would fail every later turn of its session.
 * Images and PDFs before the message at `filesFrom` become notes.
 */
export function toPrompt(
  { model, instructions, messages, tools }: ModelRequest,
  provider: string,
  files: NativeFiles,
  filesFrom: number,
) {
  const writer = new PromptWriter(messages, provider, model);
  if (instructions.trim()) writer.prompt.push({ role: "system", content: instructions.toWellFormed() });
  for (const [index, message] of messages.entries()) {
    if (message.role === Role.USER) writer.input(message.parts, index < filesFrom ? {} : files);
    if (message.role !== Role.ASSISTANT) continue;
    if (tools.length === 0 && callsOf(message.parts).length > 0) writer.retell(message);
    else writer.assistant(message);
  }
  return writer.prompt;
}

class PromptWriter {
  readonly prompt: LanguageModelV3Prompt = [];
  private readonly results = new Map<string, ToolResult>();
  private readonly usedCallIds = new Set<string>();

  constructor(
    messages: readonly Message[],
    private readonly provider: string,
    private readonly model: string,
  ) {
    for (const { kind } of messages.flatMap(({ parts }) => parts)) {
      if (kind.case === "toolResult") this.results.set(kind.value.toolCallId, kind.value);
    }
  }

  input(parts: readonly Part[], files: NativeFiles): void {
    const pieces: (string | LanguageModelV3FilePart)[] = [];
    let text = "";
    for (const { kind } of parts) {
      if (kind.case === "text") text += kind.value;
      if (kind.case !== "file") continue;
      pieces.push(text, toAttachment(kind.value, files));
      text = "";
    }
    const content = [...pieces, text].filter((piece) => typeof piece !== "string" || piece.trim());
    for (const piece of content.length > 0 ? content : [empty]) this.user(piece);
  }

  /** Joins the input of a turn that got no reply to the next, because some servers insist that roles alternate. */
  private user(piece: string | LanguageModelV3FilePart): void {
    const last = this.prompt.at(-1);
    const content = last?.role === "user" ? last.content : [];
    if (last?.role !== "user") this.prompt.push({ role: "user", content });
    const earlier = content.at(-1);
    if (typeof piece !== "string") content.push(piece);
    else if (earlier?.type === "text") earlier.text += `\n\n${piece}`;
    else content.push({ type: "text", text: piece });
  }

  /** One reply, then the results of its calls in call order. */
  assistant(message: Message): void {
    // A message cut short may lack its signatures, unless it got as far as a call.
    const sealed = !message.incomplete || callsOf(message.parts).length > 0;
    const replayable = sealed && this.wrote(message);
    const content: AssistantPart[] = [];
    const results: LanguageModelV3ToolResultPart[] = [];

    for (const { kind, providerState } of message.parts) {
      const { callId, metadata: providerOptions } = decodeState(replayable ? providerState : "");
      if ((kind.case === "text" && kind.value.trim()) || (kind.case === "reasoning" && replayable)) {
        content.push({ type: kind.case, text: kind.value, providerOptions });
      } else if (kind.case === "toolCall") {
        const call = kind.value;
        const named = { toolCallId: this.claimId(callId, call), toolName: wireName(call.name) };
        content.push({ type: "tool-call", ...named, input: wireObject(call.argumentsJson), providerOptions });
        results.push({ type: "tool-result", ...named, output: this.outputOf(call) });
      }
    }

    // Providers refuse reasoning that leads to nothing.
    while (content.at(-1)?.type === "reasoning") content.pop();
    if (content.length > 0) this.prompt.push({ role: "assistant", content });
    if (results.length > 0) this.prompt.push({ role: "tool", content: results });
  }

  /** A reply's calls and results as plain text, because some providers refuse calls when no tool is offered. */
  retell({ parts }: Message): void {
    const calls = callsOf(parts);
    const notes = calls.map(({ name, argumentsJson }) => `[Called ${name} with ${argumentsJson}]`);
    const text = [textOf(parts), ...notes].join("\n").trim();
    this.prompt.push({ role: "assistant", content: [{ type: "text", text }] });
    for (const call of calls) {
      const { type, value } = this.outputOf(call);
      this.user(`[${type === "text" ? "Result of" : "Error from"} ${call.name}]\n${value}`);
    }
  }

  /** Compatible servers share a format and nothing else, so each model counts as a provider of its own. */
  private wrote({ provider, model }: Message): boolean {
    return provider === this.provider && (provider !== "openai-compatible" || model === this.model);
  }

  /** The provider's own id, which some models depend on, unless it is unfit or was used before. */
  private claimId(providerId: string | undefined, call: ToolCall): string {
    const usable = providerId && /^[!-~]+$/.test(providerId) && !this.usedCallIds.has(providerId);
    const id = usable ? providerId : call.id;
    this.usedCallIds.add(id);
    return id;
  }

  private outputOf(call: ToolCall): { type: "text" | "error-text"; value: string } {
    const { content = [], isError = true } = this.results.get(call.id) ?? {};
    return { type: isError ? "error-text" : "text", value: orEmpty(textOf(content)) };
  }
}

function orEmpty(text: string): string {
  return text.trim() ? text : empty;
}
