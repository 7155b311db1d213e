import type { LanguageModelV3, SharedV3ProviderOptions } from "@ai-sdk/provider";
import type { RemoteModelConfig } from "../config/models.js";
import { digest } from "../digest.js";
import type { NativeFiles } from "./attachments.js";
import type { EndpointSettings } from "./endpoint.js";

/** All that differs from one provider to the next. */
export interface Provider {
  languageModel(model: string): LanguageModelV3;
  options(cacheKey: string | undefined): SharedV3ProviderOptions;
  files: NativeFiles;
  /** Set for a provider that caches a prompt only up to a message that carries this. */
  cacheMark?: SharedV3ProviderOptions;
  /** Set for a provider that would otherwise hold tool schemas to its own narrow subset of JSON Schema. */
  strictTools?: false;
}

const MB = 1_000_000;

const images = (maxBytes: number, ...types: string[]) =>
  Object.fromEntries(["png", "jpeg", ...types].map((type) => [`image/${type}`, maxBytes]));

/** Imports only the package in use, because each one slows start-up. */
export async function loadProvider(
  config: RemoteModelConfig,
  settings: EndpointSettings & { fetch: typeof fetch },
): Promise<Provider> {
  const { options = {} } = config;
  switch (config.provider) {
    case "openai": {
      const { createOpenAI } = await import("@ai-sdk/openai");
      return {
        languageModel: createOpenAI(settings).responses,
        options: (cacheKey) => ({
          openai: {
            // A digest, because the key may have only 64 characters.
            promptCacheKey: cacheKey && digest(cacheKey),
            ...options,
            // The transcript is Rota's to keep. With this the package also asks for encrypted reasoning.
            store: false,
          },
        }),
        files: { ...images(20 * MB, "gif", "webp"), "application/pdf": 32 * MB },
        strictTools: false,
      };
    }
    case "anthropic": {
      const { createAnthropic } = await import("@ai-sdk/anthropic");
      return {
        languageModel: createAnthropic(settings),
        options: () => ({ anthropic: options }),
        // The limits are on base64, which is a third longer.
        files: { ...images(3.75 * MB, "gif", "webp"), "application/pdf": 24 * MB },
        // Marks of ours could disagree with the configured one about how long to keep the cache.
        cacheMark: options.cacheControl ? undefined : { anthropic: { cacheControl: { type: "ephemeral" } } },
      };
    }
    case "google": {
      const { createGoogleGenerativeAI } = await import("@ai-sdk/google");
      return {
        languageModel: createGoogleGenerativeAI(settings),
        options: () => ({ google: options }),
        files: { ...images(15 * MB, "webp", "heic"), "application/pdf": 15 * MB },
      };
    }
    case "openai-compatible": {
      const { createOpenAICompatible } = await import("@ai-sdk/openai-compatible");
      // The package files a Gemini thought signature under this name, but looks for it only under "google".
      const name = "google";
      const languageModel = createOpenAICompatible({
        baseURL: config.baseUrl,
        ...settings,
        name,
        includeUsage: true,
      });
      // Few such servers take any other kind of file.
      return { languageModel, options: () => ({ [name]: options }), files: images(20 * MB, "gif", "webp") };
    }
  }
}
