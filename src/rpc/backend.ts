import type { Catalog } from "../agent/catalog.js";
import type { Router } from "../agent/routing.js";
import type { FolderBlobs } from "../artifacts/blobs.js";
import type { Feed } from "../events/feed.js";
import type { Committer } from "../store/committer.js";
import type { Queries } from "../store/database.js";

/** What handlers stand on: they read with `queries`, write with `committer` and follow with `feed`. */
export interface Backend {
  readonly queries: Queries;
  readonly committer: Committer;
  readonly feed: Feed;
  readonly catalog: Catalog;
  readonly router: Router;
  readonly blobs: FolderBlobs;
  /** Whether other nodes commit too, so that a wait for any session must also poll. */
  readonly clustered: boolean;
  readonly heartbeatMs: number;
}
