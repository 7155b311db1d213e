import { EventEmitter } from "node:events";
import type { Code } from "@connectrpc/connect";
import type { ConfiguredModel } from "../agent/catalog.js";
import type { ModelRequest, Reply } from "../models/model.js";
import type { ActiveTurn, Head } from "../session/head.js";

/** On this node's clock, in milliseconds since 1970. */
interface Timed {
  readonly startMs: number;
  readonly endMs: number;
}

export interface RpcReport extends Timed {
  readonly method: string;
  /** Absent if it succeeded. */
  readonly code?: Code;
}

export interface ModelCallReport extends Timed {
  readonly head: Head;
  readonly turn: ActiveTurn;
  readonly model: ConfiguredModel;
  readonly request: ModelRequest;
  readonly reply?: Required<Reply>;
  /** The provider's failure. With neither this nor a reply, the turn was stopped. */
  readonly error?: string;
}

/** What a node has just done that leaves no event of its own, for health, metrics and traces to hear. */
export class Probes extends EventEmitter<{ rpc: [RpcReport]; modelCall: [ModelCallReport] }> {}
