import { ApprovalState, TurnState } from "rota/client";
import { Link } from "wouter";
import { readPages, useRead } from "../api/calls.js";
import { plural } from "../ui/format.js";
import { Loaded, Notice } from "../ui/states.js";

const openStates = [TurnState.QUEUED, TurnState.RUNNING, TurnState.WAITING];
const pageSize = 1000;
const isEnough = (items: unknown[]) => items.length >= 5 * pageSize;

/** Reads the pending approvals of an agent's turns that are not on this version. An approval does not name its agent. */
export const useLeftPending = (agentId: string, versionId: string) =>
  useRead(
    ["left pending", agentId, versionId],
    async (rota, call) => {
      const [turns, approvals] = await Promise.all([
        readPages(
          (pageToken) => rota.turns.listTurns({ agentId, states: openStates, pageSize, pageToken }, call),
          (page) => page.turns.filter((turn) => turn.agentVersionId !== versionId).map(({ id }) => id),
          isEnough,
        ),
        readPages(
          (pageToken) =>
            rota.approvals.listApprovals({ states: [ApprovalState.PENDING], pageSize, pageToken }, call),
          (page) => page.approvals.map(({ id, turnId }) => ({ id, turnId })),
          isEnough,
        ),
      ]);
      const turnIds = new Set(turns.items);
      return {
        ids: approvals.items.filter(({ turnId }) => turnIds.has(turnId)).map(({ id }) => id),
        isCut: turns.hasMore || approvals.hasMore,
      };
    },
    // It is read once for each dialog, so that its buttons do not move.
    { gcTime: 0, staleTime: Infinity },
  );

/** Warns that what already waits for a person is not judged by the version that is being published. */
export function LeftPending({ query }: { query: ReturnType<typeof useLeftPending> }) {
  return (
    <Loaded query={query}>
      {({ ids, isCut }) =>
        (ids.length > 0 || isCut) && (
          <Notice tone="warn">
            <Link href={`/approvals/${ids[0] ?? ""}`} className="link" target="_blank">
              {isCut && "At least "}
              {plural(ids.length, "pending approval")}
            </Link>{" "}
            of this agent will keep the old rules. A call that is approved there runs, even if this version
            would deny it, so reject any that should not.
          </Notice>
        )
      }
    </Loaded>
  );
}
