import { isDeepStrictEqual } from "node:util";
import type { Tool as McpTool } from "@modelcontextprotocol/client";
import type { Logger } from "pino";
import type { McpServerConfig } from "../config/mcp-servers.js";
import { clip, messageOf } from "../text.js";
import { until } from "./deadline.js";
import { Listing } from "./listing.js";
import type { CallOutcome } from "./mcp-connection.js";
import { McpConnector } from "./mcp-connector.js";
import { resolveEndpoint } from "./mcp-endpoint.js";
import { qualifiedName } from "./mcp-names.js";
import type { Tool, ToolAnswer, ToolContext, ToolServer } from "./tool.js";

const logTextBytes = 4096;

/** Starts connecting in the background. Throws only if the environment lacks a variable. */
export function openMcpServer(name: string, config: McpServerConfig, log: Logger): ToolServer {
  return new McpServer(name, config, log);
}

interface Catalogue {
  listed: McpTool[];
  tools: readonly Tool[];
}

/** Everything that a server says leaves through here, with its secrets taken out. */
class McpServer implements ToolServer {
  readonly #name: string;
  readonly #trustHints: boolean;
  readonly #redact: (text: string) => string;
  readonly #log: Logger;
  readonly #connector: McpConnector;
  readonly #listing = new Listing<Catalogue>((last) => this.#read(last));
  #reportedDown = false;

  constructor(name: string, config: McpServerConfig, log: Logger) {
    const { endpoint, redact } = resolveEndpoint(name, config);
    const safe = (text: string) => clip(redact(text), logTextBytes);
    this.#name = name;
    this.#trustHints = config.trustHints;
    this.#redact = redact;
    this.#log = log.child({ mcpServer: name }, { serializers: { reason: safe, stderr: safe } });
    this.#connector = new McpConnector(endpoint, this.#log)
      .on("connected", () => this.#listing.refresh())
      .on("toolsChanged", () => this.#listing.changed())
      .on("lost", () => this.#listing.expire());
    this.#listing.refresh();
  }

  async list(): Promise<readonly Tool[]> {
    return (await this.#listing.get()).tools;
  }

  close(): Promise<void> {
    // A listing cut short by this is no outage.
    this.#reportedDown = true;
    return this.#connector.close();
  }

  async #read(last: Catalogue | undefined): Promise<Catalogue> {
    try {
      const listed = await (await this.#connector.connection()).list();
      if (this.#reportedDown) this.#log.info("MCP server is back");
      this.#reportedDown = false;
      return last && isDeepStrictEqual(listed, last.listed) ? last : { listed, tools: this.#toolsOf(listed) };
    } catch (error) {
      if (!this.#reportedDown) this.#log.warn({ reason: messageOf(error) }, "MCP server is unavailable");
      this.#reportedDown = true;
      throw new Error(this.#redact(`MCP server ${this.#name} is unavailable: ${messageOf(error)}`));
    }
  }

  #toolsOf(listed: McpTool[]): Tool[] {
    const tools = new Map<string, Tool>();
    for (const tool of listed) {
      const name = qualifiedName(this.#name, tool.name);
      if (tools.has(name)) this.#log.warn({ tool: name }, "MCP server lists a name twice; the first is used");
      else tools.set(name, this.#toolOf(name, tool));
    }
    return [...tools.values()];
  }

  #toolOf(name: string, tool: McpTool): Tool {
    const { readOnlyHint = false, idempotentHint = false } = tool.annotations ?? {};
    return {
      name,
      originalName: `${this.#name}__${tool.name}`,
      description: tool.description ?? tool.title ?? "",
      inputSchema: tool.inputSchema,
      ...(this.#trustHints && { hints: { readOnly: readOnlyHint, idempotent: idempotentHint } }),
      run: (args, context) => this.#run(tool, args, context),
    };
  }

  async #run(tool: McpTool, args: Record<string, unknown>, context: ToolContext): Promise<ToolAnswer> {
    let outcome = await this.#send(tool, args, context);
    // The only resend there is: the server turned the first away unread.
    if (outcome.kind === "session-expired") outcome = await this.#send(tool, args, context);
    if (outcome.kind === "answered") return { ...outcome.answer, text: this.#redact(outcome.answer.text) };
    const reason = this.#redact(outcome.reason);
    if (outcome.kind === "unknown") throw new Error(`MCP server ${this.#name} did not answer: ${reason}`);
    return {
      text: `The call was not run: MCP server ${this.#name} is unavailable: ${reason}`,
      isError: true,
      notRun: true,
    };
  }

  #send(tool: McpTool, args: Record<string, unknown>, context: ToolContext): Promise<CallOutcome> {
    return until(context.signal, this.#connector.connection()).then(
      (connection) => connection.call(tool, args, context),
      (error): CallOutcome => ({ kind: "not-run", reason: messageOf(error) }),
    );
  }
}
