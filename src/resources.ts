import { hostname } from "node:os";
import { join } from "node:path";
import type { Logger } from "pino";
import { openStore } from "./artifacts/open-store.js";
import type { Config } from "./config/schema.js";
import { digest } from "./digest.js";
import type { OnClose, Resources } from "./node.js";
import type { Sandbox } from "./sandbox/sandbox.js";
import { Sealer } from "./secrets/seal.js";
import type { Database } from "./store/database.js";
import { migrate } from "./store/migrate.js";
import { openSqlite } from "./store/sqlite.js";

/** Opens what a node stands on. What cannot be used is a `ConfigError`, so it is found at start-up. */
export async function openResources(config: Config, log: Logger, onClose: OnClose): Promise<Resources> {
  const { dataDir, databaseUrl } = config.server;
  const clustered = databaseUrl !== undefined;
  const database = await openDatabase(config, log);
  onClose(() => database.close());
  await migrate(database);

  const store = await openStore(dataDir, config.blobs.s3);
  onClose(() => store.close());
  if (clustered && !config.blobs.s3) {
    log.warn(
      { dataDir },
      "Files are kept in a local folder, which other nodes cannot read unless they share it. Set blobs.s3",
    );
  }
  const sealer = await Sealer.load({ keys: process.env.ROTA_SECRET_KEY, dataDir, clustered });
  return { database, store, sealer, sandbox: await openSandbox(config), log };
}

async function openDatabase({ server, scheduler }: Config, log: Logger): Promise<Database> {
  if (!server.databaseUrl) return openSqlite(server.dataDir);
  const { openPostgres } = await import("./store/postgres.js");
  return openPostgres(
    { url: server.databaseUrl, poolSize: server.databaseConnections, leaseMs: scheduler.lease },
    log,
  );
}

async function openSandbox({ agents, sandbox, server }: Config): Promise<Sandbox | undefined> {
  if (!Object.values(agents).some(({ builtins }) => builtins.includes("shell"))) return undefined;
  const { Sandbox } = await import("./sandbox/sandbox.js");
  // A cluster's nodes may share a data folder, and each empties its own part at start-up.
  const own = server.databaseUrl
    ? digest([hostname(), server.host, server.httpPort || Math.random()])
    : "local";
  return Sandbox.open(sandbox, join(server.dataDir, "sandbox", own));
}
