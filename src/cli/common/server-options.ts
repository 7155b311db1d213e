import { type Command, Option } from "commander";
import type { Overrides } from "../../config/load.js";
import type { Config } from "../../config/schema.js";
import { boolean, httpUrl, integer, nonEmpty } from "./arguments.js";

const port = integer(0, 65_535);

/** Creates new options for each command, because commander mutates the options that it is given. */
const serverOptions = () => [
  new Option("--config <file>", "the server's configuration (default: rota.yaml, if it exists)").argParser(
    nonEmpty,
  ),
  new Option("--data-dir <folder>", "where the database is kept (default: .rota)").argParser(nonEmpty),
  new Option(
    "--database-url <url>",
    "postgres://…, in place of the data folder; nodes that share it are one service",
  ),
  new Option("--host <address>", "the address to bind (default: 127.0.0.1)").argParser(nonEmpty),
  new Option(
    "--http-port <port>",
    "the port for the console, Connect and gRPC-Web (default: 7410)",
  ).argParser(port),
  new Option("--grpc-port <port>", "the port for gRPC (default: 7411)").argParser(port),
  new Option("--tls-cert <file>", "a PEM certificate chain, for TLS on both ports").argParser(nonEmpty),
  new Option("--tls-key <file>", "the certificate's private key, as a PEM file").argParser(nonEmpty),
  new Option(
    "--cors-origins <origins>",
    "the origins of the web pages that may call, separated by commas",
  ).argParser((text, earlier: string[] = []) => [...earlier, ...text.split(",")]),
  new Option("--model <provider/name>", "the default agent's model; needs no file"),
  new Option("--base-url <url>", "where --model is served; openai-compatible needs it").argParser(httpUrl),
  new Option("--slots <count>", "how many turns run at once (default: 64)").argParser(integer(0, 100_000)),
  new Option("--log-level <level>", "the least level that is logged (default: info)").choices([
    "debug",
    "info",
    "warn",
    "error",
    "silent",
  ]),
  // This takes a value because commander treats a bare flag as true if its variable is set, even to "false".
  new Option("--allow-unauthenticated [boolean]", "allow a --host beyond loopback with no keys and no issuer")
    .preset("true")
    .argParser(boolean),
  new Option("--restored [boolean]", "hold the open turns, because the database was restored from a backup")
    .preset("true")
    .argParser(boolean),
];

/** Adds the flags of `serve`, or only those named, so that each means the same on every command. */
export function addServerOptions(command: Command, only?: readonly string[]): Command {
  for (const option of serverOptions()) {
    if (!only || only.includes(option.attributeName())) command.addOption(withEnv(option));
  }
  return command;
}

/** Lets an environment variable set the option: `ROTA_DATA_DIR` for `--data-dir`, and so on. */
export function withEnv(option: Option): Option {
  return option.env(`ROTA_${option.name().replaceAll("-", "_").toUpperCase()}`);
}

/** Reads the configuration that these flags name. It imports lazily, so that client commands do not load the schema. */
export async function readServerConfig(overrides: Overrides): Promise<Config> {
  const { loadConfig } = await import("../../config/load.js");
  const { check } = await import("../../config/reading/read.js");
  const { configSchema } = await import("../../config/schema.js");
  const { config, source } = await loadConfig(overrides);
  return check(configSchema, config, source);
}
