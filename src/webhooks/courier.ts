import type { NodeParts } from "../node-parts.js";

export class Courier {
  constructor(readonly parts: NodeParts) {}

  async start(): Promise<void> {}

  async close(): Promise<void> {}
}
