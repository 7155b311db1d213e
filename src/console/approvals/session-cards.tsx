import { useEffect, useEffectEvent, useLayoutEffect, useRef } from "react";
import type { Approval } from "rota/client";
import { Link } from "wouter";
import { useDrafts } from "../common/drafts.js";
import { ApprovalCard } from "./approval-card.js";
import { useStakes } from "./deciding.js";
import { type Seen, useCurrent, useSeen } from "./seen.js";

/** How long settled cards stay once none is pending, for a pointer that was already on its way to one. */
const lingerMs = 1500;

/**
 * Shows the cards at the end of a transcript. A settled card stays while another is pending, while the pointer is on
 * the cards, and while it has something to tell this person. Then its call's row says what was decided.
 */
export function SessionCards({ sessionId, pending }: { sessionId: string; pending: Approval[] }) {
  const hasStake = useStakes();
  const shownIds = useDrafts()(`cards/${sessionId}`);
  const { seen, drop } = useSeen(pending, () => shownIds.text().split(",").filter(hasStake));
  const ids = seen.map(({ id }) => id).join();
  useEffect(() => {
    if (shownIds.text() !== ids) shownIds.setText(ids);
  });

  const element = useRef<HTMLDivElement>(null);
  const sweep = useEffectEvent((hasMovedOn: boolean) => {
    if (hasMovedOn || !element.current?.matches(":hover, :focus-within")) drop(hasStake);
  });
  const isOver = pending.length === 0 && seen.length > 0;
  useEffect(() => {
    if (!isOver) return;
    const timer = setInterval(() => sweep(false), lingerMs);
    // Somebody who types a message is not about to click, wherever their pointer rests.
    const onInput = () => sweep(true);
    addEventListener("input", onInput);
    return () => {
      clearInterval(timer);
      removeEventListener("input", onInput);
    };
  }, [isOver]);

  // When the agent asks again, the last round's cards go, or a long turn would pile them up.
  const beginRound = useEffectEvent(() => {
    const pointedAt = element.current?.querySelector<HTMLElement>(".approval:hover")?.dataset.id;
    drop((id) => id === pointedAt || hasStake(id));
  });
  useLayoutEffect(() => {
    if (!isOver) beginRound();
  }, [isOver]);

  if (seen.length === 0) return null;
  return (
    <div ref={element} className="session-cards">
      {seen.map((each) => (
        <Card key={each.id} seen={each} sessionId={sessionId} />
      ))}
    </div>
  );
}

function Card({ seen, sessionId }: { seen: Seen; sessionId: string }) {
  const { approval, isGone } = useCurrent(seen);
  if (!approval || isGone) return null;
  return (
    <ApprovalCard approval={approval}>
      {approval.sessionId !== sessionId && (
        <Link href={`/sessions/${approval.sessionId}`} className="link">
          Asked by a child session
        </Link>
      )}
    </ApprovalCard>
  );
}
