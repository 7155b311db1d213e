import { z } from "zod";

export const mcpServerConfig = z.strictObject({
  url: z.url({ protocol: /^https?$/ }).optional(),
  transport: z.enum(["http", "sse"]).optional(),
  headers: z.record(z.string(), z.string()).optional(),
  command: z.string().min(1).optional(),
  args: z.array(z.string()).optional(),
  env: z.record(z.string(), z.string()).optional(),
  cwd: z.string().optional(),
  /** Believe the server when it marks a tool read-only or idempotent. */
  trustHints: z.boolean().default(false),
});

export type McpServerConfig = z.output<typeof mcpServerConfig>;
