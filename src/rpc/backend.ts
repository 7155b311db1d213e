import type { Catalog } from "../agent/catalog.js";
import type { Feed } from "../events/feed.js";
import type { Committer } from "../store/committer.js";
import type { Queries } from "../store/database.js";

/** What handlers stand on: they read with `queries`, write with `committer` and follow with `feed`. */
export interface Backend {
  readonly queries: Queries;
  readonly committer: Committer;
  readonly feed: Feed;
  readonly catalog: Catalog;
  readonly heartbeatMs: number;
}
