/** What became of a call after a person let it go ahead. An approval records only the decision, so this reads its turn. */

import { useQueryClient } from "@tanstack/react-query";
import { type Approval, ApprovalKind, ApprovalState, type Event, ToolOutcome } from "rota/client";
import { useRead } from "../api/calls.js";
import type { Tone } from "../ui/badge.js";

export interface Aftermath {
  tone: Tone;
  text: string;
  /** The approval that the call went on to need. */
  nextId?: string;
}

/** How far the turn's events have been read, so that each is read once. */
interface Reading {
  afterSequence: bigint;
  isPastDecision: boolean;
  found?: Aftermath;
}

const unknown: Aftermath = { tone: "warn", text: "Outcome unknown" };
const endings: Partial<Record<ToolOutcome, Aftermath>> = {
  [ToolOutcome.SUCCEEDED]: { tone: "good", text: "Ran" },
  [ToolOutcome.FAILED]: { tone: "bad", text: "Failed" },
  [ToolOutcome.UNKNOWN]: unknown,
  [ToolOutcome.INVALID]: { tone: "bad", text: "Not run: invalid" },
  [ToolOutcome.DENIED]: { tone: "bad", text: "Not run: a rule denies it" },
  [ToolOutcome.CANCELLED]: { tone: "plain", text: "Cancelled" },
  [ToolOutcome.PENDING]: { tone: "busy", text: "In the background" },
};

/** Returns undefined if the decision let no call go ahead, and until the turn has been read. */
export function useAftermath(approval: Approval | undefined, enabled = true): Aftermath | undefined {
  const queries = useQueryClient();
  const key = ["aftermath", approval?.id];
  const goesAhead = approval?.state === ApprovalState.APPROVED && approval.kind !== ApprovalKind.PLAN;
  const { data } = useRead<Reading>(
    key,
    async (rota, call) => {
      const reading = { afterSequence: 0n, isPastDecision: false, ...queries.getQueryData<Reading>(key) };
      for (let hasMore = true; approval && hasMore && !reading.found; ) {
        const { sessionId, turnId } = approval;
        const { events, nextPageToken } = await rota.events.listEvents(
          { sessionId, turnId, afterSequence: reading.afterSequence, pageSize: 1000 },
          call,
        );
        for (const { sequence, payload } of events) {
          reading.afterSequence = sequence;
          if (reading.isPastDecision) reading.found ??= aftermathIn(payload, approval);
          else
            reading.isPastDecision =
              payload.case === "approvalResolved" && payload.value.approval?.id === approval.id;
        }
        hasMore = nextPageToken !== "" && events.length > 0;
      }
      return reading;
    },
    { follows: approval?.sessionId, enabled: ({ state }) => enabled && goesAhead && !state.data?.found },
  );
  if (!goesAhead || !data) return undefined;
  // A sign-in may be asked for before there is any call.
  return (
    data.found ?? (approval.kind === ApprovalKind.SIGN_IN ? undefined : { tone: "busy", text: "Under way" })
  );
}

function aftermathIn(payload: Event["payload"], { kind, server, toolCall }: Approval): Aftermath | undefined {
  const isSignIn = kind === ApprovalKind.SIGN_IN;
  if (payload.case === "toolFinished" && payload.value.toolCallId === toolCall?.id && !isSignIn)
    return endings[payload.value.outcome] ?? { tone: "plain", text: "Ended" };
  const next = payload.case === "approvalRequested" ? payload.value.approval : undefined;
  if (!next) return undefined;
  if (isSignIn) {
    const isSame = next.kind === kind && next.server === server;
    return isSame ? { tone: "warn", text: "Not signed in: asked again", nextId: next.id } : undefined;
  }
  if (next.toolCall?.id !== toolCall?.id) return undefined;
  if (next.kind === ApprovalKind.UNKNOWN_OUTCOME) return { ...unknown, nextId: next.id };
  const text = next.kind === ApprovalKind.TOOL_CALL ? "Not run: asked again" : "Its server asked for more";
  return { tone: "warn", text, nextId: next.id };
}
