import type { Catalog } from "../agent/catalog.js";
import type { Router } from "../agent/routing.js";
import type { Files } from "../artifacts/files.js";
import type { Library } from "../artifacts/library.js";
import type { Signer } from "../artifacts/signer.js";
import type { Config } from "../config/schema.js";
import type { Feed } from "../events/feed.js";
import type { Records } from "../records/records.js";
import type { Sweeper } from "../records/sweeper.js";
import type { Sealer } from "../secrets/seal.js";
import type { Committer } from "../store/committer.js";
import type { Database, Queries } from "../store/database.js";

/** What handlers stand on: they read with `queries`, change sessions with `committer` and follow with `feed`. */
export interface Backend {
  readonly config: Config;
  /** For writes that are not to a session. */
  readonly database: Database;
  readonly queries: Queries;
  readonly committer: Committer;
  readonly feed: Feed;
  readonly catalog: Catalog;
  readonly router: Router;
  readonly files: Files;
  readonly library: Library;
  readonly signer: Signer;
  readonly sealer?: Sealer;
  readonly records: Records;
  readonly sweeper: Sweeper;
  /** Whether other nodes commit too, so that a wait for any session must also poll. */
  readonly clustered: boolean;
  readonly heartbeatMs: number;
}
