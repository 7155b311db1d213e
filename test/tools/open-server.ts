import { pino } from "pino";
import { onTestFinished } from "vitest";
import type { z } from "zod";
import { mcpServerConfig } from "../../src/config/mcp-servers.js";
import { openMcpServer } from "../../src/tools/mcp-server.js";

/** An MCP server named `shop`, as the agent loop sees it. */
export function openServer(config: z.input<typeof mcpServerConfig>) {
  const logged: string[] = [];
  const log = pino({ level: "debug" }, { write: (line) => void logged.push(line) });
  const server = openMcpServer("shop", mcpServerConfig.parse(config), log);
  onTestFinished(() => server.close());
  return {
    server,
    logged,
    names: async () => (await server.list()).map((tool) => tool.name),
    async run(name: string, args: Record<string, unknown> = {}, signal = new AbortController().signal) {
      const tool = (await server.list()).find((tool) => tool.name === `shop__${name}`);
      if (!tool) throw new Error(`${name} is not listed`);
      return tool.run(args, { tenant: "t", userId: "", sessionId: "s", turnId: "u", callId: "c", signal });
    },
  };
}

export const ok = { text: "ok", isError: false };
export const never = () => new Promise<never>(() => {});
