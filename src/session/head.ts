import type { JsonValue } from "@bufbuild/protobuf";
import type { ApprovalKind, TurnState } from "../contract.js";
import type { Tokens } from "./tokens.js";

/**
 * All that a command needs to know of a session. It is plain JSON and does not grow with the session:
 * history, queued turns and closed approvals are rows.
 */
export interface Head {
  readonly sessionId: string;
  readonly tenant: string;
  readonly agentId: string;
  readonly userId: string;
  /** The sequence of the newest event. */
  readonly sequence: number;
  /** Raised by each claim. A runner's commands count only while they carry it. */
  readonly epoch: number;
  readonly turn?: ActiveTurn;
  /** How many turns are in line behind the active one. */
  readonly queued: number;
  /** Tools approved for the rest of the session, as they were defined at the time. */
  readonly grants: readonly { readonly tool: string; readonly revision: string }[];
}

/** The oldest turn that has not ended. */
export interface ActiveTurn {
  readonly id: string;
  readonly agentId: string;
  readonly agentRevision: string;
  readonly priority: number;
  readonly state: TurnState;
  readonly createMs: number;
  readonly startMs?: number;
  /** Parts as JSON, held until the turn starts and they join the transcript. */
  readonly input?: readonly JsonValue[];
  readonly steps: number;
  readonly tokens: Tokens;
  /** The assistant message that has deltas and is not yet complete. */
  readonly draft?: { readonly messageId: string; readonly afterSequence: number };
  /** The current step's calls that have no result yet, in call order. */
  readonly calls: readonly OpenCall[];
  readonly cancelReason?: string;
  /** Held exactly while the turn is RUNNING or CANCELLING. */
  readonly lease?: { readonly node: string; readonly expireMs: number };
  /** Leases lost since the turn last added a message. */
  readonly losses: number;
}

export interface OpenCall {
  readonly id: string;
  readonly name: string;
  /** What it runs with: the model's arguments, or a person's edit of them. */
  readonly argumentsJson: string;
  readonly edited?: true;
  /** `ready` is for a runner to judge, `started` may be in flight, `asked` awaits `question`. */
  readonly stage: "ready" | "started" | "asked";
  readonly question?: Question;
  /** The tool definition that a person agreed to run it with. */
  readonly approvedRevision?: string;
  /** How often it has been started. */
  readonly attempts: number;
}

/** A pending approval. */
export interface Question {
  readonly id: string;
  readonly kind: ApprovalKind;
  readonly reason: string;
  readonly toolRevision: string;
  readonly createMs: number;
}

export function emptyHead(tenant: string, sessionId: string, agentId: string, userId: string): Head {
  return {
    tenant,
    sessionId,
    agentId,
    userId,
    turn: undefined,
    sequence: 0,
    epoch: 0,
    queued: 0,
    grants: [],
  };
}

/** Whether nothing can happen until someone answers. This alone decides that a turn waits. */
export function isBlocked(turn: ActiveTurn): boolean {
  return turn.calls.length > 0 && turn.calls.every((call) => call.stage === "asked");
}

export function isCancelling(turn: ActiveTurn): boolean {
  return turn.cancelReason !== undefined;
}
