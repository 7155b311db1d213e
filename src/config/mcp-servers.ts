import { z } from "zod";

const headerName = z.string().regex(/^[\w!#$%&'*+.^`|~-]+$/, "expected an HTTP header name");

const remote = z.object({
  url: z.url({ protocol: /^https?$/, error: "expected an http or https URL" }),
  /** Without it: streamable HTTP, or SSE if the server turns that down. */
  transport: z.enum(["http", "sse"]).optional(),
  headers: z.record(headerName, z.string()).optional(),
});

const local = z.object({
  command: z.string().min(1),
  args: z.array(z.string()).optional(),
  env: z.record(z.string(), z.string()).optional(),
  cwd: z.string().optional(),
});

// One object and not a union, whose errors could not name the key at fault.
export const mcpServerConfig = z
  .strictObject({
    ...remote.partial().shape,
    ...local.partial().shape,
    /** Believe the server when it marks a tool read-only or idempotent. */
    trustHints: z.boolean().default(false),
  })
  .superRefine((server, context) => {
    if (server.url === undefined && server.command === undefined) {
      context.addIssue({ code: "custom", message: "expected either url or command" });
      return;
    }
    const [kind, foreign] =
      server.url === undefined ? ["command", remote.keyof().options] : ["url", local.keyof().options];
    for (const key of foreign.filter((key) => server[key] !== undefined)) {
      const message = `expected no ${key} on a server that has a ${kind}`;
      context.addIssue({ code: "custom", path: [key], message });
    }
  });

export type McpServerConfig = z.output<typeof mcpServerConfig>;
