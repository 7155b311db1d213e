import { useState } from "react";
import { type Approval, Code, ConnectError } from "rota/client";
import { useApproval } from "../api/pending-approvals.js";

/** An approval that has been shown, and whether the list of pending ones still has it. */
export interface Seen {
  id: string;
  /** As it was last listed. It is unset for one that was shown before a reload. */
  listed?: Approval;
  isListed: boolean;
}

/**
 * Turns the list of pending approvals into one in which nothing moves: an approval that leaves keeps its place until it
 * is dropped, and a new one comes last.
 */
export function useSeen(pending: Approval[], earlierIds: () => string[] = () => []) {
  const [kept, setKept] = useState<Omit<Seen, "isListed">[]>(() => earlierIds().map((id) => ({ id })));
  const pendingById = new Map(pending.map((approval) => [approval.id, approval]));
  const known = new Set(kept.map(({ id }) => id));
  const added = pending.filter(({ id }) => !known.has(id)).map((listed) => ({ id: listed.id, listed }));
  if (added.length > 0) setKept([...kept, ...added]);
  return {
    seen: kept.map(
      ({ id, listed }): Seen => ({
        id,
        listed: pendingById.get(id) ?? listed,
        isListed: pendingById.has(id),
      }),
    ),
    /** Drops those that are no longer pending, except the ones that `stays` picks. */
    drop(stays: (id: string) => boolean) {
      const left = kept.filter(({ id }) => pendingById.has(id) || stays(id));
      if (left.length < kept.length) setKept(left);
    },
  };
}

/** Returns an approval as it now stands. It `isGone` if its session has been deleted. */
export function useCurrent({ id, listed, isListed }: Seen) {
  const { data, error } = useApproval(id, !isListed);
  const isGone = !isListed && error !== null && ConnectError.from(error).code === Code.NotFound;
  return { approval: isListed ? listed : (data ?? listed), isGone };
}
