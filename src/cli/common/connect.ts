import { type Command, InvalidArgumentError, Option } from "commander";
import { createRota, type Rota } from "../../client/index.js";
import { httpUrl, milliseconds } from "./arguments.js";

/** The client and the common flags that every client command uses. */
export interface Connection {
  rota: Rota;
  json: boolean;
  patienceMs: number;
}

/** Adds a command that calls a server. Its subcommands inherit its options. */
export function clientCommand(program: Command, name: string, description: string): Command {
  return program
    .command(name)
    .description(description)
    .addOption(
      new Option("--url <url>", "the server's HTTP address")
        .env("ROTA_URL")
        .default("http://127.0.0.1:7410")
        .argParser(httpUrl),
    )
    .addOption(tenantOption())
    .option("--json", "print protobuf JSON, for scripts", false)
    .addOption(
      new Option("--patience <duration>", "how long to wait for a server that goes away")
        .default(milliseconds("5m"), "5m")
        .argParser((text) => (/^0+[a-z]*$/i.test(text) ? 0 : milliseconds(text))),
    );
}

export function connect(command: Command): Connection {
  const { url, tenant, json, patience } = command.optsWithGlobals<{
    url: string;
    tenant?: string;
    json: boolean;
    patience: number;
  }>();
  return { rota: createRota({ url, apiKey: apiKeyFor(command), tenant }), json, patienceMs: patience };
}

export function apiKeyFor(command: Command): string | undefined {
  const apiKey = process.env.ROTA_API_KEY?.trim();
  if (apiKey && /[^ -~]/.test(apiKey)) command.error("error: ROTA_API_KEY must be one line of ASCII");
  return apiKey;
}

export function tenantOption(): Option {
  return new Option("--tenant <name>", "the tenant to act for (default: the key's own)")
    .env("ROTA_TENANT")
    .argParser(tenantName);
}

/** Call options for a single request, so that a server that never answers cannot hang a script. */
export const deadline = { timeoutMs: 30_000 };

/** Validates the name before the server does, because it has to be a valid header value. */
function tenantName(text: string): string {
  if (!/^[\w.-]+$/.test(text)) throw new InvalidArgumentError("Expected letters, digits, _, . or -.");
  return text;
}
