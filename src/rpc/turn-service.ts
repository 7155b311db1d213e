import { durationMs } from "@bufbuild/protobuf/wkt";
import { z } from "zod";
import { type Turn, type TurnService, TurnState, TurnStateSchema } from "../contract.js";
import { limits } from "../limits.js";
import { hasEnded, queuedTurn } from "../session/views.js";
import type { FromCaller } from "../store/submission.js";
import { getTurn, listTurns } from "../store/turns.js";
import type { Backend } from "./backend.js";
import { Follower, stopsTurn } from "./following.js";
import { paging } from "./paging.js";
import type { Handlers } from "./route.js";
import { turnSubmission } from "./submit.js";
import { checkBytes, checkEnum, checkId, checkLabels, checkName, invalid } from "./validate.js";

export function turnService(backend: Backend): Handlers<typeof TurnService> {
  const { queries, committer, heartbeatMs } = backend;

  async function submit(submission: FromCaller): Promise<Turn> {
    const receipt = await committer.submit(submission);
    if ("repeatOf" in receipt) return getTurn(queries, submission.tenant, receipt.repeatOf);
    return queuedTurn(receipt.events);
  }

  return {
    async submitTurn(request, { tenant }) {
      return { turn: await submit(turnSubmission(backend, tenant, request)) };
    },

    async *runTurn(request, call) {
      const submission = turnSubmission(backend, call.tenant, request);
      // Following from before the commit means that the turn's events come from memory.
      let follower = new Follower(backend, call, submission.sessionId, heartbeatMs);
      try {
        let turn = await submit(submission);
        if (turn.sessionId !== submission.sessionId) {
          follower.close();
          follower = new Follower(backend, call, turn.sessionId, heartbeatMs);
          turn = await getTurn(queries, call.tenant, turn.id);
        }
        const { subscription } = follower;
        subscription.followTurn(turn, Number(turn.firstSequence) - 1);
        // A turn and a full frame of events together could pass a client's limit, so each has its own.
        yield { turn };
        while (!hasStopped(turn) || subscription.cursor < turn.lastSequence) {
          const events = await follower.frame();
          yield { events };
          if (events.some(stopsTurn)) turn = await getTurn(queries, call.tenant, turn.id);
        }
        yield { turn };
      } finally {
        follower.close();
      }
    },

    async getTurn({ turnId }, { tenant }) {
      return { turn: await getTurn(queries, tenant, checkId("turn", turnId)) };
    },

    async waitTurn({ turnId, untilTerminal, timeout }, call) {
      const timeoutMs = timeout ? durationMs(timeout) : limits.defaultWaitMs;
      if (timeoutMs < 0 || timeoutMs > limits.waitMs)
        throw invalid("timeout", "must be between 0 and 3600 seconds");
      const isDone = untilTerminal ? hasEnded : hasStopped;
      let turn = await getTurn(queries, call.tenant, checkId("turn", turnId));
      if (isDone(turn)) return { turn };

      const follower = new Follower(backend, call, turn.sessionId, timeoutMs);
      try {
        turn = await getTurn(queries, call.tenant, turnId);
        follower.subscription.followTurn(turn, Number(turn.lastSequence));
        for (let timedOut = false; !timedOut && !isDone(turn); ) {
          const events = await follower.subscription.next();
          timedOut = events.length === 0;
          if (timedOut || events.some(stopsTurn)) turn = await getTurn(queries, call.tenant, turnId);
        }
        return { turn };
      } finally {
        follower.close();
      }
    },

    async listTurns(request, { tenant }) {
      checkName("session_id", request.sessionId);
      checkName("agent_id", request.agentId);
      checkEnum("states", TurnStateSchema, request.states);
      checkLabels("labels", request.labels);
      const page = paging(tenant, request, z.uuid());
      const { items, next } = await listTurns(queries, tenant, request, page);
      return { turns: items, nextPageToken: page.tokenFor(next) };
    },

    async cancelTurn({ turnId, reason }, { tenant }) {
      checkBytes("reason", reason, limits.remarkBytes);
      const turn = await getTurn(queries, tenant, checkId("turn", turnId));
      if (hasEnded(turn)) return { turn };
      await committer.submit({
        tenant,
        sessionId: turn.sessionId,
        command: { type: "cancelTurn", turnId, reason },
      });
      return { turn: await getTurn(queries, tenant, turnId) };
    },
  };
}

function hasStopped(turn: Turn): boolean {
  return hasEnded(turn) || turn.state === TurnState.WAITING;
}
