import PQueue from "p-queue";
import type { Model } from "./model.js";

/** The model with at most `maxConcurrent` calls in flight. The rest wait in order, until their turn or an abort. */
export function capped(model: Model, maxConcurrent: number): Model {
  const queue = new PQueue({ concurrency: maxConcurrent });
  return {
    reply: (request, onDelta, signal) => queue.add(() => model.reply(request, onDelta, signal), { signal }),
  };
}
