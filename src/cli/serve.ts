import { type Command, Option } from "commander";
import type { Overrides } from "../config/load.js";
import { boolean, httpUrl, integer, nonEmpty } from "./arguments.js";
import { onInterrupt } from "./interrupt.js";

const parentCheckMs = 250;

export function addServe(program: Command): void {
  const port = integer(0, 65_535);
  const options = [
    new Option("--config <file>", "the configuration (default: rota.yaml, if it exists)").argParser(nonEmpty),
    new Option("--data-dir <folder>", "where the database is kept (default: .rota)").argParser(nonEmpty),
    new Option(
      "--database-url <url>",
      "postgres://…, in place of the data folder; nodes that share it are one service",
    ),
    new Option("--host <address>", "the address to bind (default: 127.0.0.1)").argParser(nonEmpty),
    new Option("--http-port <port>", "for Connect and gRPC-Web (default: 7410)").argParser(port),
    new Option("--grpc-port <port>", "for gRPC (default: 7411)").argParser(port),
    new Option("--tls-cert <file>", "a PEM certificate chain, for TLS on both ports").argParser(nonEmpty),
    new Option("--tls-key <file>", "its private key").argParser(nonEmpty),
    new Option("--cors-origins <origins>", "those of the web pages that may call, with commas").argParser(
      (text, earlier: string[] = []) => [...earlier, ...text.split(",")],
    ),
    new Option("--model <provider/name>", "the default agent's model; needs no file"),
    new Option("--base-url <url>", "where --model is served; openai-compatible needs it").argParser(httpUrl),
    new Option("--slots <count>", "how many turns run at once (default: 64)").argParser(integer(0, 100_000)),
    new Option("--log-level <level>", "default: info").choices(["debug", "info", "warn", "error", "silent"]),
    // It takes a value because commander reads any variable of a bare flag as true, even "false".
    new Option("--allow-unauthenticated [boolean]", "allow a --host beyond loopback")
      .preset("true")
      .argParser(boolean),
  ];
  const command = program.command("serve").description("run the server").action(serve);
  for (const option of options) {
    command.addOption(option.env(`ROTA_${option.name().replaceAll("-", "_").toUpperCase()}`));
  }
}

async function serve(overrides: Overrides): Promise<void> {
  const parentId = process.ppid;
  // Loaded here so that client commands do not pay for the server.
  const { loadConfig } = await import("../config/load.js");
  const { config, source } = await loadConfig(overrides);
  const { startServer } = await import("../server.js");

  const stopping = new Promise<void>((stop) => {
    onInterrupt(["SIGINT", "SIGTERM", "SIGHUP"], stop);
    // npm passes a signal to its `sh -c`, which dies without passing it on.
    if (process.env.npm_lifecycle_event)
      setInterval(() => process.ppid !== parentId && stop(), parentCheckMs).unref();
  });
  const server = await startServer(config, { source });
  await stopping;
  await server.close();
  // A tool that ignored its abort signal must not keep a stopped server alive.
  process.exit(0);
}
