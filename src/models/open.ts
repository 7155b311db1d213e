import { ConfigError } from "../config/config-error.js";
import type { ModelConfig } from "../config/models.js";
import type { Model } from "./model.js";
import { openScripted } from "./scripted.js";

/** Readies the model that the configuration calls `name`, or throws a `ConfigError`. Sends nothing. */
export async function openModel(name: string, config: ModelConfig): Promise<Model> {
  if (config.provider === "scripted") return openScripted(config);
  throw new ConfigError(`The model "${name}" needs the provider ${config.provider}, which is not built in.`);
}
