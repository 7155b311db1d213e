/**
 * A hold keeps a turn from being claimed. Its key gives the reason, and is stored in the schedule so that
 * held turns can be counted.
 */
import { ModelWaitReason } from "../../../base/contract.js";

/** The turn was open in a backup, and waits for an operator. */
export const restoredHold = "restored";

/** Claiming the session or running its timer fails. This hold is only in the schedule, never in the head. */
export const faultyHold = "faulty";

interface AwaitedModels {
  readonly reason: ModelWaitReason;
  readonly models: readonly string[];
}

/**
 * Returns the key shared by turns that wait for the same models for the same reason. A model is named by its
 * account, which has no colon or comma.
 */
export function modelHold({ reason, models }: AwaitedModels): string {
  return `${reason === ModelWaitReason.OUTAGE ? "outage" : "concurrency"}:${models.join(",")}`;
}

/** Returns the bounds between which all the keys for one reason sort. A semicolon is the character after a colon. */
export function modelHoldRange(reason: ModelWaitReason): [from: string, before: string] {
  const from = modelHold({ reason, models: [] });
  return [from, from.replace(":", ";")];
}

/** Parses a key made by `modelHold`. For any other key, the list of models is empty. */
export function awaitedModels(key: string): AwaitedModels {
  const [kind, names = ""] = key.split(":");
  if (kind === "outage") return { reason: ModelWaitReason.OUTAGE, models: names.split(",") };
  if (kind === "concurrency") return { reason: ModelWaitReason.CONCURRENCY, models: names.split(",") };
  return { reason: ModelWaitReason.UNSPECIFIED, models: [] };
}

export function agentHold(agentId: string): string {
  return `agent:${agentId}`;
}

export function awaitedAgent(key: string): string | undefined {
  return /^agent:(.*)/.exec(key)?.[1];
}

export function serverHold(server: string): string {
  return `server:${server}`;
}

export function awaitedServer(key: string): string | undefined {
  return /^server:(.*)/.exec(key)?.[1];
}

/** Keeps a turn for the one node that can go on with a call of it. */
export function nodeHold(node: string): string {
  return `node:${node}`;
}

export function awaitedNode(key: string): string | undefined {
  return /^node:(.*)/.exec(key)?.[1];
}
