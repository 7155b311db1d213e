import type { Router } from "../agent/routing.js";
import type { Library } from "../artifacts/library.js";
import type { Signer } from "../artifacts/signer.js";
import type { Credentials } from "../auth/credentials.js";
import type { Monitor } from "../health/monitor.js";
import type { Scribe } from "../memory/scribe.js";
import type { NodeParts } from "../node-parts.js";
import type { Courier } from "../webhooks/courier.js";
import type { Throttle } from "./gate/throttle.js";
import type { QueueDepth } from "./sessions/queue-depth.js";

/** What handlers stand on: they read with `queries`, change sessions with `committer` and follow with `feed`. */
export interface Backend extends NodeParts {
  readonly credentials: Credentials;
  readonly queueDepth: QueueDepth;
  readonly throttle: Throttle;
  readonly router: Router;
  readonly library: Library;
  readonly signer: Signer;
  readonly monitor: Monitor;
  readonly scribe: Scribe;
  readonly courier: Courier;
  /** Whether other nodes commit too, so that a wait for any session must also poll. */
  readonly clustered: boolean;
  readonly heartbeatMs: number;
}
