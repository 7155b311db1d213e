import type { NodeParts } from "../node-parts.js";
import type { Scheduler } from "../scheduler/scheduler.js";

export class Monitor {
  constructor(readonly parts: NodeParts) {}

  async start(_: Scheduler): Promise<void> {}

  /** For /readyz. */
  get isReady(): boolean {
    return this.parts.committer.available;
  }

  async close(): Promise<void> {}
}
