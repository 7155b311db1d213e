import { EventEmitter } from "node:events";
import type { Code } from "@connectrpc/connect";
import type { RecordKind, Usage } from "../base/contract.js";
import type { SessionKey } from "../engine/log/submission.js";
import type { ActiveTurn, Head } from "../engine/session/state/head.js";
import type { ConfiguredModel } from "./catalog/agent.js";
import type { ModelRequest, Reply } from "./models/model.js";
import type { Tool } from "./tools/tool.js";

/** Times are by this node's clock, in milliseconds since 1970. */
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
  /** Set with `error`. Unlike `error`, it holds no text from the provider. */
  readonly errorType?: "context_overflow" | "transient" | "permanent";
  /** True if this conversation caused the failure, which then says nothing of the model's health. */
  readonly blamesConversation?: boolean;
  /** The reply's usage, or an estimate for a failed call. */
  readonly usage?: Usage;
}

/** One attempt at a call that this node ran itself. */
export interface ToolCallReport extends Timed {
  readonly head: Head;
  readonly turn: ActiveTurn;
  readonly tool: Tool;
  readonly callId: string;
  readonly attempt: number;
  readonly outcome: "succeeded" | "failed" | "unknown";
}

export interface RefusalReport {
  readonly guardrail: string;
  /** Where the refused text was: `message`, `file` or `decision`. */
  readonly source: string;
}

/** The first three are how an attempt ended. A delivery is `dropped` from a backlog that is full. */
export const deliveryOutcomes = ["delivered", "retrying", "given_up", "dropped"] as const;

export interface DeliveriesReport {
  readonly outcome: (typeof deliveryOutcomes)[number];
  readonly count: number;
}

/** Facts about a failure, which are kept for the operator. */
export interface Diagnostic {
  readonly kind:
    | RecordKind.RUNTIME_DIAGNOSTIC
    | RecordKind.PROVIDER_DIAGNOSTIC
    | RecordKind.SANDBOX_DIAGNOSTIC;
  readonly session: SessionKey;
  readonly facts: object;
}

/** Reports activity that leaves no event in the log, for health checks, metrics and traces. */
export class Probes extends EventEmitter<{
  rpc: [RpcReport];
  modelCall: [ModelCallReport];
  toolCall: [ToolCallReport];
  inputRefused: [RefusalReport];
  webhookDeliveries: [DeliveriesReport];
  diagnostic: [Diagnostic];
}> {}
