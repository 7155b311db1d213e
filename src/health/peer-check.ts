import type { HealthCheck } from "../contract.js";
import { messageOf } from "../text.js";
import { failing, latencyOf, ok, span } from "./checks.js";
import type { Probed } from "./probe.js";

/** A peer's errors have had its secrets taken out. */
export function peerCheck(agentId: string, probed: Probed<unknown>, timeoutMs: number): HealthCheck {
  const key = `agents.${agentId}.a2a`;
  if (probed.kind === "answered") return ok(key, "Its card is valid.", latencyOf(probed.elapsedMs));
  const found =
    probed.kind === "failed" ? messageOf(probed.error) : `it gave no card within ${span(timeoutMs)}`;
  return failing(key, `The peer cannot be used: ${found.replace(/\.$/, "")}. Start it, or correct ${key}.`);
}
