import type { LanguageModelV3, SharedV3ProviderOptions } from "@ai-sdk/provider";
import type { RemoteModelConfig } from "../config/models.js";
import type { EndpointSettings } from "./endpoint.js";

/** All that differs from one provider to the next. */
export interface Provider {
  languageModel(model: string): LanguageModelV3;
  options: SharedV3ProviderOptions;
  /** Set for a provider that would otherwise hold tool schemas to its own narrow subset of JSON Schema. */
  strictTools?: false;
}

/** Imports only the package in use, because each one slows start-up. */
export async function loadProvider(config: RemoteModelConfig, settings: EndpointSettings): Promise<Provider> {
  const { options = {} } = config;
  switch (config.provider) {
    case "openai": {
      const { createOpenAI } = await import("@ai-sdk/openai");
      return {
        languageModel: createOpenAI(settings).responses,
        // The transcript is Rota's to keep. With this the package also asks for encrypted reasoning.
        options: { openai: { ...options, store: false } },
        strictTools: false,
      };
    }
    case "anthropic": {
      const { createAnthropic } = await import("@ai-sdk/anthropic");
      return { languageModel: createAnthropic(settings), options: { anthropic: options } };
    }
    case "google": {
      const { createGoogleGenerativeAI } = await import("@ai-sdk/google");
      return { languageModel: createGoogleGenerativeAI(settings), options: { google: options } };
    }
    case "openai-compatible": {
      const { createOpenAICompatible } = await import("@ai-sdk/openai-compatible");
      const { mendingFetch } = await import("./mending-fetch.js");
      // The package files a Gemini thought signature under this name, but looks for it only under "google".
      const name = "google";
      const languageModel = createOpenAICompatible({
        baseURL: config.baseUrl,
        ...settings,
        name,
        includeUsage: true,
        fetch: mendingFetch(config.stream),
      });
      return { languageModel, options: { [name]: options } };
    }
  }
}
