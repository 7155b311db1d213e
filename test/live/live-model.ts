import { check } from "../../src/config/reading/read.js";
import { modelConfig, type RemoteModelConfig } from "../../src/config/sections/models.js";

/** The real model that the environment names. */
export function liveModel(): RemoteModelConfig {
  const { ROTA_LIVE_MODEL = "", ROTA_LIVE_BASE_URL, ROTA_LIVE_API_KEY_ENV } = process.env;
  const [, provider, model] = /^([^/]+)\/(.+)$/.exec(ROTA_LIVE_MODEL) ?? [];
  const keys = { provider, model, baseUrl: ROTA_LIVE_BASE_URL, apiKeyEnv: ROTA_LIVE_API_KEY_ENV };
  const config = model && check(modelConfig, keys, "ROTA_LIVE_MODEL");
  if (config && config.provider !== "scripted") return config;
  throw new Error("Set ROTA_LIVE_MODEL to a real <provider>/<name>. See docs/integrations/models.md.");
}
