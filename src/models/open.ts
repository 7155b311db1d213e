import type { ModelConfig } from "../config/models.js";
import { endpointOf } from "./endpoint.js";
import type { Model } from "./model.js";
import { loadProvider } from "./providers.js";
import { RemoteModel } from "./remote.js";
import { openScripted } from "./scripted.js";

/** Readies the model that the configuration calls `name`, or throws a `ConfigError`. Sends nothing. */
export async function openModel(name: string, config: ModelConfig): Promise<Model> {
  if (config.provider === "scripted") return openScripted(config);
  const { settings, secrets } = endpointOf(name, config);
  return new RemoteModel(config, await loadProvider(config, settings), secrets);
}
