import { ConfigError } from "../config/config-error.js";
import type { RemoteModelConfig } from "../config/models.js";
import { echoesOf, looksLikeVariable } from "../net/redactor.js";
import { takeCredentials } from "../net/url-credentials.js";

/** Where a provider is and how to get in, under the names that every AI SDK package takes. */
export interface EndpointSettings {
  baseURL?: string;
  apiKey?: string;
  headers?: Record<string, string>;
}

type Access = Pick<RemoteModelConfig, "provider" | "baseUrl" | "apiKeyEnv">;

const usualKeyVariables: Record<RemoteModelConfig["provider"], string[]> = {
  openai: ["OPENAI_API_KEY"],
  anthropic: ["ANTHROPIC_API_KEY"],
  google: ["GEMINI_API_KEY", "GOOGLE_GENERATIVE_AI_API_KEY"],
  "openai-compatible": [],
};

/** The settings, and every secret in them in each form that a server might echo. */
export function endpointOf(
  name: string,
  config: Access,
  at = `models.${name}`,
): { settings: EndpointSettings; secrets: string[] } {
  const apiKey = apiKeyOf(name, config, at);
  const url = config.baseUrl === undefined ? undefined : new URL(config.baseUrl);
  const credentials = url && takeCredentials(url);
  const headers = credentials && { authorization: credentials.authorization };
  return {
    settings: { baseURL: url?.href, apiKey, headers },
    secrets: echoesOf([...(credentials?.secrets ?? []), ...(apiKey ? [apiKey] : [])]),
  };
}

function apiKeyOf(name: string, { provider, apiKeyEnv }: Access, at: string): string | undefined {
  const variables = apiKeyEnv ? [apiKeyEnv] : usualKeyVariables[provider];
  if (variables.length === 0) return undefined;
  for (const variable of variables) {
    const key = process.env[variable]?.trim();
    if (!key) continue;
    if (/^[ -~]+$/.test(key)) return key;
    throw new ConfigError(
      `The API key in ${variable}, for the model "${name}", holds a line break or a character outside ASCII.`,
    );
  }
  if (apiKeyEnv && !looksLikeVariable(apiKeyEnv)) {
    throw new ConfigError(
      `${at}.apiKeyEnv: expected the name of an environment variable that is set, not the key itself`,
    );
  }
  throw new ConfigError(`The model "${name}" needs an API key: set ${variables.join(" or ")}.`);
}
