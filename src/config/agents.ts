import { z } from "zod";
import type { ToolContext } from "../tools/tool.js";
import { duration } from "./duration.js";
import { inputSchema } from "./input-schema.js";

/** A tool that runs in the server's own process. */
export interface FunctionTool {
  description: string;
  /** A JSON Schema for the arguments object; without one the tool takes any object. */
  inputSchema?: Record<string, unknown>;
  /**
   * A string goes to the model as it is, any other value as JSON, and a thrown error as the tool's own
   * error. The arguments have been checked against `inputSchema`.
   */
  run(args: Record<string, unknown>, context: ToolContext): unknown;
}

const functionTool = z.strictObject({
  description: z.string(),
  inputSchema: inputSchema.optional(),
  run: z.custom<FunctionTool["run"]>(
    (value) => typeof value === "function",
    "expected a function; function tools are given to startServer, not in a file",
  ),
});

const approval = z.enum(["never", "required", "deny"]);

const toolRule = z.strictObject({
  approval: approval.optional(),
  retry: z.enum(["safe", "unsafe"]).optional(),
  timeout: duration("1ms", "8h").optional(),
});

const toolName = z.string().regex(/^[a-zA-Z_][\w-]{0,63}$/, "expected up to 64 letters, digits, _ or -");

export const agentConfig = z.strictObject({
  model: z.string(),
  description: z.string().default(""),
  instructions: z.string().default(""),
  mcpServers: z.array(z.string()).default([]),
  functions: z.record(toolName, functionTool as z.ZodType<FunctionTool, FunctionTool>).default({}),
  approval: approval.optional(),
  tools: z.record(z.string().min(1), toolRule).default({}),
  maxSteps: z.int().min(1).max(10_000).default(50),
  onUnknownOutcome: z.enum(["ask", "tell"]).default("ask"),
});

export type AgentConfig = z.output<typeof agentConfig>;
