import { EventEmitter, once } from "node:events";
import { createServer } from "node:http";
import type { AddressInfo } from "node:net";
import { toNodeHandler } from "@modelcontextprotocol/node";
import { createMcpHandler, Server, type ToolAnnotations } from "@modelcontextprotocol/server";

export interface DoubleCall {
  name: string;
  args: Record<string, unknown>;
  meta: Record<string, unknown>;
  callId: string;
  /** Resolves if the caller cancels, or its connection drops, before the answer. */
  cancelled: Promise<void>;
}

export interface DoubleTool {
  description?: string;
  inputSchema?: Record<string, unknown>;
  annotations?: ToolAnnotations;
  /** Answers "ok" if it returns nothing; a throw is the tool's own error. */
  resultMeta?: Record<string, unknown>;
  run?(args: Record<string, unknown>, context: { signal: AbortSignal; call: DoubleCall }): unknown;
}

export type DoubleTools = Record<string, DoubleTool>;
export type ToolDouble = Awaited<ReturnType<typeof serveTools>>;

/** A real MCP server that counts its effects, closed when the test ends. */
export async function startToolDouble(tools: DoubleTools): Promise<ToolDouble> {
  // Imported here so that `serveTools` works outside a test run.
  const { onTestFinished } = await import("vitest");
  const double = await serveTools(tools);
  onTestFinished(double.close);
  return double;
}

export async function serveTools(initial: DoubleTools) {
  let tools = initial;
  const calls: DoubleCall[] = [];
  const arrivals = new EventEmitter().setMaxListeners(0);
  const handler = createMcpHandler(() =>
    mcpServerOf(tools, (call) => {
      calls.push(call);
      arrivals.emit("call");
    }),
  );
  const http = createServer(toNodeHandler(handler));
  await once(http.listen(0, "127.0.0.1"), "listening");
  const { port } = http.address() as AddressInfo;

  async function stop(): Promise<void> {
    const closed = new Promise((resolve) => http.close(resolve));
    http.closeAllConnections();
    await closed;
  }

  return {
    url: `http://127.0.0.1:${port}/mcp`,
    /** Every call that arrived, answered or not. */
    calls,
    async called(count: number): Promise<void> {
      while (calls.length < count) await once(arrivals, "call");
    },
    stop,
    async start(): Promise<void> {
      await once(http.listen(port, "127.0.0.1"), "listening");
    },
    setTools(next: DoubleTools): void {
      tools = next;
      handler.notify.toolsChanged();
    },
    async close(): Promise<void> {
      await stop();
      await handler.close();
    },
  };
}

/** The protocol side alone, for a test that brings its own transport. */
export function mcpServerOf(tools: DoubleTools, onCall: (call: DoubleCall) => void): Server {
  const server = new Server(
    { name: "tool-double", version: "1.0.0" },
    { capabilities: { tools: { listChanged: true } } },
  );
  server.setRequestHandler("tools/list", () => ({
    tools: Object.entries(tools).map(([name, { description, inputSchema, annotations }]) => ({
      name,
      description,
      inputSchema: { ...inputSchema, type: "object" as const },
      annotations,
    })),
  }));
  server.setRequestHandler("tools/call", async ({ params }, { mcpReq: { signal } }) => {
    const { name, arguments: args = {}, _meta: meta = {} } = params;
    let answered = false;
    const cancelled = new Promise<void>((resolve) => {
      signal.addEventListener("abort", () => answered || resolve());
    });
    const call: DoubleCall = { name, args, meta, callId: String(meta["rota/callId"] ?? ""), cancelled };
    onCall(call);
    try {
      const tool = tools[name];
      if (!tool) throw new Error(`no tool is named ${name}`);
      return {
        content: [{ type: "text", text: String((await tool.run?.(args, { signal, call })) ?? "ok") }],
        _meta: tool.resultMeta,
      };
    } catch (error) {
      const text = error instanceof Error ? error.message : String(error);
      return { content: [{ type: "text", text }], isError: true };
    } finally {
      answered = true;
    }
  });
  return server;
}
