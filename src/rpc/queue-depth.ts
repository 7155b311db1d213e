import { LRUCache } from "lru-cache";
import { limitsOf } from "../config/limits.js";
import type { Config } from "../config/schema.js";
import { ErrorReason } from "../contract.js";
import { tryLater } from "../session/refusal.js";
import type { Queries } from "../store/database.js";
import { countQueued } from "../store/turns.js";

/** How long other nodes' turns may go uncounted. */
const recountMs = 250;
const retryMs = 1000;
/** A count takes time in proportion to the queue, so a full one is counted less often the longer it is. */
const turnsPerMs = 100;

interface Depth {
  /** No fewer than are queued, as far as this node knows. */
  estimate: number;
  /** Let in, and not yet committed. */
  entering: number;
  countedMs: number;
  wasFull: boolean;
  counting?: Promise<void>;
}

/** Keeps each tenant's queue within its limit, at the cost of a query now and then. */
export class QueueDepth {
  readonly #depths = new LRUCache<string, Depth>({
    max: 100_000,
    memoMethod: () => ({ estimate: 0, entering: 0, countedMs: 0, wasFull: false }),
  });

  constructor(
    private readonly queries: Queries,
    private readonly config: Config,
  ) {}

  /** Commits `turns` new turns if there is room for them, or if `addsNone` finds that they are not new after all. */
  async admit<Result>(
    tenant: string,
    turns: number,
    addsNone: () => Promise<unknown>,
    commit: () => Promise<Result>,
  ): Promise<Result> {
    if (turns === 0) return commit();
    const { queuedTurns: limit } = limitsOf(this.config, tenant);
    const depth = this.#depths.memo(tenant);
    const ageMs = Math.abs(Date.now() - depth.countedMs);
    const looksFull = () => depth.estimate + turns > limit;
    if (ageMs >= recountMs || (looksFull() && !(depth.wasFull && ageMs < Math.floor(limit / turnsPerMs)))) {
      depth.counting ??= this.#count(tenant, depth, limit).finally(() => {
        depth.counting = undefined;
      });
      await depth.counting;
    }
    if (looksFull()) {
      if (await addsNone()) return commit();
      throw tryLater(ErrorReason.QUEUE_FULL, `The tenant may have ${limit} turns queued.`, limit, retryMs);
    }
    depth.estimate += turns;
    depth.entering += turns;
    return commit().finally(() => {
      depth.entering -= turns;
    });
  }

  async #count(tenant: string, depth: Depth, limit: number): Promise<void> {
    const { estimate, entering } = depth;
    const queued = await countQueued(this.queries, tenant, limit);
    depth.estimate += queued + entering - estimate;
    depth.wasFull = depth.estimate >= limit;
    depth.countedMs = Date.now();
  }
}
