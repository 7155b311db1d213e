import type { HealthCheck } from "../contract.js";
import { messageOf } from "../text.js";
import { failing, latencyOf, ok, span } from "./checks.js";
import type { Probed } from "./probe.js";

const sentence = (text: string) => text.replace(/\.$/, "");

export function mem0Check(probed: Probed<unknown>, timeoutMs: number): HealthCheck {
  const key = "memory.mem0";
  if (probed.kind === "answered") return ok(key, "It answers.", latencyOf(probed.elapsedMs));
  const found =
    probed.kind === "failed" ? messageOf(probed.error) : `it gave no answer within ${span(timeoutMs)}`;
  return failing(key, `Turns go on without mem0: ${sentence(found)}. Start it, or correct ${key}.`);
}

/** By its latest call, since a probe would cost money. */
export function embeddingCheck(failure: string | undefined): HealthCheck {
  const key = "memory.embedding";
  if (failure === undefined) return ok(key, "Its latest call, if any, succeeded.");
  return failing(key, `Recall goes by words alone: ${sentence(failure)}. Check the provider and ${key}.`);
}
