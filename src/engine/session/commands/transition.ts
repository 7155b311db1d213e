import type { MessageInitShape } from "@bufbuild/protobuf";
import type { Timestamp } from "@bufbuild/protobuf/wkt";
import { make, timestampAt } from "../../../base/codec/make.js";
import {
  type Artifact,
  type Event,
  EventSchema,
  MessageSchema,
  type Part,
  type Role,
  type Session,
  type TurnSettings,
} from "../../../base/contract.js";
import { apply } from "../state/apply.js";
import { applyToTurn } from "../state/apply-to-turn.js";
import type { ActiveTurn, Head } from "../state/head.js";
import type { ReportBackground } from "./background.js";
import type { ReportChild } from "./children.js";
import type { CancelTurn } from "./endings.js";
import type { ReleaseSession } from "./restores.js";
import type { StartChild } from "./start-child.js";

/** The outside inputs of a decision, passed in so that it needs no clock, randomness or I/O of its own. */
export interface Context {
  readonly nowMs: number;
  newId(): string;
  /** True if the turn that the command cancels, replaces or pauses is queued behind the active one. */
  readonly isQueued?: boolean;
  /** True if that turn is the one that tells of a background call's end. */
  readonly isReport?: boolean;
  /** True if the turn that the command replaces is followed only by turns that were withdrawn before they started. */
  readonly isLastKept?: boolean;
  /** The active turn's settings. They are loaded only for a steer, and for a background call. */
  readonly settings?: TurnSettings;
  /** Files by path. Includes at least those that the command's changes would replace or collide with. */
  readonly tree?: ReadonlyMap<string, Artifact>;
}

/** A command for another session of the same delegation tree. */
export interface FollowUp<Command> {
  readonly sessionId: string;
  /** If set, this session is created before the command runs. */
  readonly create?: Session;
  readonly command: Command;
}

type Payload = Extract<MessageInitShape<typeof EventSchema>, { $typeName?: undefined }>["payload"];
type MessageInit = Extract<MessageInitShape<typeof MessageSchema>, { $typeName?: undefined }>;

/** Builds up a decision. Each event is applied as it is emitted, so later code sees its effect. */
export class Transition {
  readonly events: Event[] = [];
  readonly now: Timestamp;
  /** The last state of each turn that has been active during this decision. */
  readonly lastActive = new Map<string, ActiveTurn>();
  readonly followUps: FollowUp<StartChild | ReportChild | ReportBackground | CancelTurn | ReleaseSession>[] =
    [];

  constructor(
    public head: Head,
    readonly context: Context,
  ) {
    this.now = timestampAt(context.nowMs);
  }

  get turn(): ActiveTurn {
    if (!this.head.turn) throw new Error(`Session ${this.head.sessionId} has no active turn`);
    return this.head.turn;
  }

  emit(payload: Payload, turnId = this.turn.id): void {
    const { sessionId, sequence } = this.head;
    const event = make(EventSchema, {
      sessionId,
      sequence: BigInt(sequence + 1),
      turnId,
      createTime: this.now,
      payload,
    });
    this.events.push(event);
    const before = this.head.turn;
    this.head = apply(this.head, event);
    const turn = this.head.turn ?? (before && applyToTurn(before, event, this.context.nowMs));
    if (turn) this.lastActive.set(turn.id, turn);
  }

  /**
   * Changes when, by which node or on which model the turn may run. This emits no event, so a head rebuilt
   * from the log lacks the change.
   */
  schedule(
    change:
      | Pick<
          ActiveTurn,
          | "lease"
          | "notBeforeMs"
          | "hold"
          | "avoided"
          | "outage"
          | "lostCall"
          | "agentMissingMs"
          | "repeats"
          | "preferredNode"
        >
      | Pick<ActiveTurn, "runMs" | "clockMs">
      | Pick<ActiveTurn, "calls">,
  ): void {
    this.head = { ...this.head, turn: { ...this.turn, ...change } };
  }

  addMessage(role: Role, parts: Part[], rest?: MessageInit): void {
    const message = make(MessageSchema, rest);
    message.id ||= this.context.newId();
    Object.assign(message, { turnId: this.turn.id, role, parts, createTime: this.now });
    this.emit({ case: "messageCompleted", value: { message } });
  }
}
