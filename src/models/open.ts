import type { ModelConfig, RemoteModelConfig } from "../config/models.js";
import { capped } from "./capped.js";
import { endpointOf } from "./endpoint.js";
import type { Model } from "./model.js";
import { loadProvider } from "./providers.js";
import { RemoteModel } from "./remote.js";
import { openScripted } from "./scripted.js";

/** Readies the model that the configuration calls `name`, or throws a `ConfigError`. Sends nothing. */
export async function openModel(name: string, config: ModelConfig): Promise<Model> {
  const model = config.provider === "scripted" ? await openScripted(config) : await openRemote(name, config);
  return config.concurrency === undefined ? model : capped(model, config.concurrency);
}

async function openRemote(name: string, config: RemoteModelConfig): Promise<Model> {
  const { settings, secrets } = endpointOf(name, config);
  // Loaded here, so that a server with no such model starts without an HTTP client.
  const { Wire } = await import("./wire.js");
  const wire = new Wire(config);
  return new RemoteModel(
    config,
    await loadProvider(config, { ...settings, fetch: wire.fetch }),
    wire,
    secrets,
  );
}
