import { z } from "zod";
import { headerName, httpUrl } from "./mcp-servers.js";

export const mem0Config = z.strictObject({
  url: httpUrl,
  headers: z.record(headerName, z.string()).optional(),
});

export type Mem0Config = z.output<typeof mem0Config>;
