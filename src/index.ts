export type { FunctionContext, FunctionTool } from "./config/agents.js";
export { ConfigError } from "./config/config-error.js";
export type { RotaConfig } from "./config/schema.js";
export { type RotaServer, type StartOptions, startServer } from "./server.js";
