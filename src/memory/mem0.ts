import type { Mem0Config } from "../config/mem0.js";
import type { MemoryBackend } from "./backend.js";

export function openMem0(_config: Mem0Config): MemoryBackend {
  throw new Error("mem0 is not supported");
}
