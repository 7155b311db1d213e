import { type CallerTool, declareTools } from "../client/index.js";
import { readDocument } from "./documents.js";

/** `--tools`: callers' tools by name, as in `{ lookup: { description, inputSchema, timeout, retrySafe } }`. */
export async function readTools(source: string | undefined): Promise<CallerTool[]> {
  if (source === undefined) return [];
  // Loaded only here, to keep every other command quick to start.
  const [{ z }, { check }, { duration }] = await Promise.all([
    import("zod"),
    import("../config/read.js"),
    import("../config/duration.js"),
  ]);
  const tool = z
    .strictObject({
      description: z.string().default(""),
      inputSchema: z.record(z.string(), z.json()).optional(),
      timeout: duration("1ms", "1y").optional(),
      retrySafe: z.boolean().optional(),
      needsApproval: z.boolean().optional(),
    })
    .transform(({ timeout, ...rest }) => ({ ...rest, timeoutMs: timeout }));
  return declareTools(check(z.record(z.string(), tool), await readDocument("--tools", source), "--tools"));
}
