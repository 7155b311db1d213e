import { keepPreviousData } from "@tanstack/react-query";
import { type Approval, ApprovalState } from "rota/client";
import { readPages, useRead } from "./calls.js";

export const pendingPageSize = 100;

interface Options {
  /** How many to read, at least. */
  limit?: number;
  /** If set, only those that this person may decide are read. */
  decidableBy?: { actor: string; groups: string[] };
}

/** Reads the oldest pending approvals of a session and its children, or of all sessions. */
export function usePending(sessionId = "", { limit = pendingPageSize, decidableBy }: Options = {}) {
  const filter = {
    sessionId,
    states: [ApprovalState.PENDING],
    pageSize: pendingPageSize,
    ...(decidableBy && { decidable: true, ...decidableBy }),
  };
  const query = useRead(
    ["pending", sessionId, limit, decidableBy],
    (rota, call) =>
      readPages(
        (pageToken) => rota.approvals.listApprovals({ ...filter, pageToken }, call),
        (page) => page.approvals,
        (items) => items.length >= limit,
      ),
    {
      follows: "all",
      // Poll too, because a hidden tab gets no activity updates but still shows a count in its title.
      refetchInterval: 30_000,
      refetchIntervalInBackground: !sessionId,
      placeholderData: limit > pendingPageSize ? keepPreviousData : undefined,
    },
  );
  const { items = [], hasMore } = query.data ?? {};
  return { query, items, countLabel: items.length > 0 ? `${items.length}${hasMore ? "+" : ""}` : "" };
}

/** Reads an approval, and follows it for as long as it is pending. */
export const useApproval = (id: string, enabled = true) =>
  useRead<Approval | undefined>(
    ["approval", id],
    async (rota, call) => (await rota.approvals.getApproval({ approvalId: id }, call)).approval,
    { follows: "all", enabled: ({ state }) => enabled && (!state.data || isPending(state.data)) },
  );

export const isPending = ({ state }: Approval) => state === ApprovalState.PENDING;
