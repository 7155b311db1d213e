/** What each folder of src/ may import. docs/internals/architecture.md explains the layers. */

const core = [
  "base",
  "config",
  "engine/session",
  "engine/db",
  "engine/log",
  "engine/scheduler",
  "engine/streams",
  "engine/jobs",
  "agent/models",
  "agent/tools",
  "agent/catalog",
  "agent",
  "agent/loop",
  "agent/intake",
  "rpc",
];

/** Each feature, with the other features that it may import. */
const features = {
  access: [],
  "agent-versions": ["access"],
  erasure: [],
  evidence: ["files", "rules"],
  files: ["access"],
  health: [],
  memory: ["usage"],
  "model-keys": [],
  ratings: [],
  records: ["files"],
  "remote-agents": ["files"],
  retention: ["files", "records", "schedules", "usage"],
  rules: [],
  sandbox: ["files"],
  schedules: ["usage"],
  search: [],
  "sign-in": [],
  skills: ["files"],
  telemetry: [],
  usage: ["records"],
  webhooks: [],
};

const inFeatures = (names) => names.map((name) => `features/${name}`);

/** A file belongs to the longest of these paths that leads to it. Each may also import itself. */
export const layers = {
  ...Object.fromEntries(core.map((layer, index) => [layer, core.slice(0, index)])),
  "engine/session": ["base"],
  ...Object.fromEntries(
    Object.entries(features).map(([name, others]) => [`features/${name}`, [...core, ...inFeatures(others)]]),
  ),
  server: [...core, ...inFeatures(Object.keys(features)), "client", "bridges"],
  client: ["base"],
  bridges: ["base", "client"],
  console: [],
  // The command reads a skill's folder with the server's own reader, to refuse a bad one before it uploads.
  cli: ["base", "config", "client", "bridges", "server", "features/skills"],
  "index.ts": ["base", "config", "server"],
};
