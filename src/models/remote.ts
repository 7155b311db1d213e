import type {
  LanguageModelV3,
  LanguageModelV3CallOptions,
  LanguageModelV3GenerateResult,
  LanguageModelV3StreamPart,
} from "@ai-sdk/provider";
import type { RemoteModelConfig } from "../config/models.js";
import { fewerFilesFrom } from "./attachments.js";
import { mayBlameFiles, toModelError } from "./failure.js";
import type { DeltaListener, Model, ModelRequest, Reply } from "./model.js";
import { toPrompt } from "./prompt.js";
import type { Provider } from "./providers.js";
import { ReplyBuilder } from "./reply-builder.js";
import { toFunctionTool } from "./tool-format.js";
import type { Wire } from "./wire.js";

type Events = AsyncIterable<LanguageModelV3StreamPart> | Iterable<LanguageModelV3StreamPart>;
type Sending = Required<Pick<LanguageModelV3CallOptions, "abortSignal" | "headers">>;

/** A model behind any AI SDK provider. */
export class RemoteModel implements Model {
  /** By name. Making one builds its schemas, which costs more than a call. */
  readonly #models = new Map<string, LanguageModelV3>();

  constructor(
    private readonly config: RemoteModelConfig,
    private readonly provider: Provider,
    private readonly wire: Wire,
    private readonly secrets: readonly string[],
  ) {}

  async reply(request: ModelRequest, onDelta: DeltaListener, signal: AbortSignal): Promise<Reply> {
    const builder = new ReplyBuilder(request.tools, onDelta);
    const { bypass, headers, close } = this.wire.open();
    const add = (event: LanguageModelV3StreamPart) => {
      signal.throwIfAborted();
      builder.add(event);
      // Only the end of the stream ends a run that goes on and on.
      if (builder.full) close();
    };
    try {
      for await (const event of this.events(request, { abortSignal: signal, headers })) {
        const run = "delta" in event && bypass.claim(event.delta);
        if (run) await run.read((delta) => add({ ...event, delta }));
        else add(event);
        if (builder.full) break;
      }
    } finally {
      close();
    }
    return builder.build();
  }

  /** A generator, so that the provider's errors become a `ModelError` and the listener's do not. */
  private async *events(request: ModelRequest, sending: Sending) {
    try {
      for await (const event of await this.send(request, 0, sending)) {
        if (event.type === "error") throw event.error;
        yield event;
      }
    } catch (error) {
      sending.abortSignal.throwIfAborted();
      throw toModelError(error, this.secrets);
    }
  }

  /** Only a refusal shows that a model reads no images, or cannot read one of these, and it is then sent notes. */
  private async send(request: ModelRequest, filesFrom: number, sending: Sending): Promise<Events> {
    const model = this.#models.get(request.model) ?? this.provider.languageModel(request.model);
    this.#models.set(request.model, model);
    const options = { ...this.callOptions(request, filesFrom), ...sending };
    try {
      return this.config.stream
        ? (await model.doStream(options)).stream
        : asEvents(await model.doGenerate(options));
    } catch (error) {
      const hadFiles = options.prompt.some(
        ({ role, content }) => role === "user" && content.some(({ type }) => type === "file"),
      );
      if (!hadFiles || !mayBlameFiles(error)) throw error;
      return this.send(request, fewerFilesFrom(request.messages, filesFrom), sending);
    }
  }

  private callOptions(request: ModelRequest, filesFrom: number): LanguageModelV3CallOptions {
    const { provider, temperature, maxOutputTokens } = this.config;
    const prompt = toPrompt(request, provider, this.provider.files, filesFrom);
    // The first mark serves every session of the agent, and the second this session's next step.
    for (const message of [prompt.find(({ role }) => role === "system"), prompt.at(-1)]) {
      if (message) message.providerOptions = this.provider.cacheMark;
    }
    return {
      prompt,
      tools: request.tools.map((tool) => ({ ...toFunctionTool(tool), strict: this.provider.strictTools })),
      temperature: request.temperature ?? temperature,
      maxOutputTokens,
      providerOptions: this.provider.options(request.cacheKey),
    };
  }
}

/** A whole reply, as the stream that would have carried it. */
function* asEvents(result: LanguageModelV3GenerateResult): Generator<LanguageModelV3StreamPart> {
  for (const [index, part] of result.content.entries()) {
    if (part.type === "tool-call") yield part;
    if (part.type === "text" || part.type === "reasoning") {
      const { text, providerMetadata } = part;
      yield { type: `${part.type}-delta`, id: String(index), delta: text, providerMetadata };
    }
  }
  // A body that parsed is complete, whether or not it says why the model stopped.
  const { unified, raw = "stop" } = result.finishReason;
  yield { type: "finish", finishReason: { unified, raw }, usage: result.usage };
}
