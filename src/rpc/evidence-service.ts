import type { EvidenceService } from "../contract.js";
import type { Backend } from "./backend.js";
import type { Handlers } from "./route.js";

export function evidenceService(_backend: Backend): Handlers<typeof EvidenceService> {
  return {};
}
