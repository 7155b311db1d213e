import { type Command, Option } from "commander";
import { fetchTransport } from "../../client/create-rota.js";
import { createRota, type Rota } from "../../client/index.js";
import type { Overrides } from "../../config/load.js";
import { flagName, httpUrl, nonEmpty } from "../common/arguments.js";
import { apiKeyFor, deadline, tenantOption } from "../common/connect.js";
import { reportError } from "../common/exit.js";
import { onInterrupt } from "../common/interrupt.js";
import { addServerOptions, withEnv } from "../common/server-options.js";

interface BridgeConnection {
  readonly rota: Rota;
  /** The value of `--agent`. The server has confirmed that this agent exists. */
  readonly agentId?: string;
  /** Stops the server, if this process runs it. */
  close(): Promise<void>;
}

interface Flags extends Pick<Overrides, (typeof embeddedFlags)[number]> {
  url?: string;
  tenant?: string;
  agent?: string;
}

const embeddedFlags = ["config", "dataDir", "model", "baseUrl"] as const;

/** Adds a command that bridges another protocol, on standard input and output, to a server. */
export function bridgeCommand(program: Command, name: string, description: string): Command {
  const command = program.command(name).description(description).addOption(tenantOption());
  for (const option of [
    new Option("--agent <id>", "the agent to talk to (default: the server's choice)").argParser(nonEmpty),
    new Option("--url <url>", "the server (default: an embedded one)").argParser(httpUrl),
  ]) {
    command.addOption(withEnv(option));
  }
  return addServerOptions(command, embeddedFlags);
}

/**
 * Connects to the server at `--url`, or else to the data folder's server, starting it if none is running.
 * Throws on a wrong address, key or agent. When standard input ends or a signal arrives, it closes the
 * connection and exits the process.
 */
export async function connectBridge(command: Command): Promise<BridgeConnection> {
  const { url, tenant, agent: agentId, ...overrides } = command.opts<Flags>();
  const apiKey = apiKeyFor(command);
  const server = url ? remote(command, url) : await embedded(overrides);
  const transport = async () => fetchTransport({ url: await server.url(), apiKey, tenant });
  const rota = createRota({
    transport: {
      unary: async (...call) => (await transport()).unary(...call),
      stream: async (...call) => (await transport()).stream(...call),
    },
  });
  const close = () => server.close();
  // A tool that ignored its abort signal must not keep the process alive.
  const stop = () =>
    void close()
      .then(() => 0, reportError)
      .then(process.exit);
  onInterrupt(["SIGINT", "SIGTERM", "SIGHUP"], stop);
  process.stdin.once("end", stop).once("error", stop);
  try {
    if (agentId) await rota.agents.getAgent({ agentId }, deadline);
    else await rota.agents.listAgents({ pageSize: 1 }, deadline);
  } catch (error) {
    await close();
    throw error;
  }
  return { rota, agentId, close };
}

function remote(command: Command, url: string) {
  const extra = embeddedFlags.find((name) => command.getOptionValueSource(name) === "cli");
  if (extra)
    command.error(
      `error: ${flagName(extra)} sets up an embedded server, but --url or ROTA_URL names another`,
    );
  return { url: async () => url, close: async () => {} };
}

async function embedded(overrides: Overrides) {
  // Imported lazily, so that a bridge with --url does not load the server.
  const { EmbeddedServer } = await import("./embedded-server.js");
  return EmbeddedServer.configure(overrides);
}
