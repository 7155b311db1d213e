import type { NodeParts } from "../node-parts.js";
import type { Scheduler } from "../scheduler/scheduler.js";

export class Telemetry {
  constructor(readonly parts: NodeParts) {}

  async start(_: Scheduler): Promise<void> {}

  async metrics(): Promise<{ contentType: string; text: string }> {
    return { contentType: "", text: "" };
  }

  async close(): Promise<void> {}
}
