import type { MessageInitShape } from "@bufbuild/protobuf";
import { type CallOptions, Code, ConnectError } from "@connectrpc/connect";
import { v7 as uuid } from "uuid";
import { type Event, type SubmitTurnRequestSchema, type Turn, TurnState } from "../contract.js";
import { textPart } from "../parts.js";
import type { Rota } from "./create-rota.js";
import { type ApprovalCallbacks, decide } from "./decide.js";
import { followEvents } from "./follow-events.js";
import { type ProgressCallbacks, reportProgress } from "./progress.js";
import { persist, type ReconnectOptions } from "./reconnect.js";

type Submission = Exclude<MessageInitShape<typeof SubmitTurnRequestSchema>, { $typeName: string }>;

/** SubmitTurn's request, whose `input` may also be a string. */
export type RunRequest = Omit<Submission, "input"> & { input: string | NonNullable<Submission["input"]> };

export interface RunOptions extends ProgressCallbacks, ApprovalCallbacks, ReconnectOptions {
  /** Called first, with the stored turn; its id is what CancelTurn and `attach` take. */
  onTurn?(turn: Turn): void;
}

/**
 * Submits a turn, once, and follows it across server restarts. Returns it when it ends, or when it waits
 * on approvals that `onApproval` left undecided. A failed turn is returned, not thrown.
 */
export async function run(rota: Rota, request: RunRequest, options: RunOptions = {}): Promise<Turn> {
  // A read goes first: were the submit the first call, a lost answer would look like a wrong address.
  if (!rota.reached) await persist(rota, (call) => rota.agents.listAgents({ pageSize: 1 }, call), options);
  const input = typeof request.input === "string" ? [textPart(request.input)] : request.input;
  const submission = { ...request, input, requestId: request.requestId || uuid() };
  const turn = await turnFrom(rota, (call) => rota.turns.submitTurn(submission, call), options);
  return follow(rota, turn, options);
}

/** Like `run`, for a turn that exists. Its progress is replayed, but only pending approvals are asked. */
export async function attach(rota: Rota, turnId: string, options: RunOptions = {}): Promise<Turn> {
  return follow(rota, await turnFrom(rota, (call) => rota.turns.getTurn({ turnId }, call), options), options);
}

async function follow(rota: Rota, turn: Turn, options: RunOptions): Promise<Turn> {
  options.onTurn?.(turn);
  const leave = new AbortController();
  const signal = options.signal ? AbortSignal.any([options.signal, leave.signal]) : leave.signal;
  const events = followEvents(rota, { turnId: turn.id }, { ...options, signal });
  const report = reportProgress(options);
  const read = () => turnFrom(rota, (call) => rota.turns.getTurn({ turnId: turn.id }, call), options);

  const unasked = new Map(turn.pendingApprovals.map((approval) => [approval.id, approval]));
  const undecided = new Set<string>();
  let question: { id: string; close: AbortController; decided: Promise<boolean> } | undefined;
  let waiting = turn.state === TurnState.WAITING;
  let cursor = 0n;

  const track = ({ payload }: Event) => {
    if (payload.case === "turnWaiting") waiting = true;
    if (payload.case === "turnRequeued") waiting = false;
    if (payload.case === "approvalRequested" && payload.value.approval) {
      unasked.set(payload.value.approval.id, payload.value.approval);
    }
    if (payload.case === "approvalResolved" && payload.value.approval) {
      const { id } = payload.value.approval;
      unasked.delete(id);
      undecided.delete(id);
      if (question?.id !== id) return;
      question.close.abort();
      question = undefined;
    }
  };

  // Events keep flowing while a question is open, because one of them may close it.
  let next: Promise<IteratorResult<Event>> | undefined;
  try {
    for (;;) {
      if (!question && cursor >= turn.lastSequence) {
        const [approval] = unasked.values();
        if (approval) {
          unasked.delete(approval.id);
          const close = new AbortController();
          question = { id: approval.id, close, decided: decide(rota, approval, options, close.signal) };
        } else if (waiting && undecided.size > 0) {
          const now = await read();
          if (now.state === TurnState.WAITING && now.lastSequence <= cursor) return now;
        }
      }
      next ??= events.next();
      const step = await (question ? Promise.race([question.decided, next]) : next);
      if (typeof step === "boolean") {
        if (question && !step) undecided.add(question.id);
        question = undefined;
      } else if (step.done) {
        return await read();
      } else {
        next = undefined;
        cursor = step.value.sequence;
        // Earlier events are already counted in `turn`.
        if (cursor > turn.lastSequence) track(step.value);
        report(step.value);
      }
    }
  } finally {
    question?.close.abort();
    leave.abort();
    await events.return();
  }
}

async function turnFrom(
  rota: Rota,
  call: (options: CallOptions) => Promise<{ turn?: Turn }>,
  options: ReconnectOptions,
): Promise<Turn> {
  const { turn } = await persist(rota, call, options);
  if (!turn) throw new ConnectError("The server's answer holds no turn.", Code.Internal);
  return turn;
}
