import { useCallback, useState } from "react";
import type { Approval } from "rota/client";
import { Link } from "wouter";
import { isPending } from "../api/pending-approvals.js";
import { titleOf } from "../api/sessions.js";
import { Badge, type Tone } from "../ui/badge.js";
import { Time } from "../ui/time.js";
import { useConversation } from "./conversation.js";
import { type DecisionDraft, useDecisionDraft } from "./deciding.js";
import { type Seen, useCurrent } from "./seen.js";
import { summaryOf, verdictOf } from "./wording.js";

/** Every row has the same height, whatever is known of it and however it is settled. */
export function InboxRow({ seen, href, isOpen }: { seen: Seen; href: string; isOpen: boolean }) {
  const { approval, isGone } = useCurrent(seen);
  const draft = useDecisionDraft(seen.id);
  const [wasInSight, watch] = useWasInSight();
  const session = useConversation(approval?.sessionId ?? "", wasInSight);
  if (!approval) return null;
  const summary = summaryOf(approval);
  const ending = endingOf(approval, draft, isGone);
  return (
    <Link
      ref={watch}
      href={href}
      className="list-row inbox-row"
      data-row={isOpen || !ending ? "opens" : undefined}
      data-settled={ending && ""}
      aria-current={isOpen || undefined}
    >
      <span className="tile" data-tone={ending ? "plain" : summary.tone}>
        <summary.icon />
      </span>
      <span className="two-lines">
        <span className="one-line">
          <strong className="clip spacer">{summary.title}</strong>
          <small className="inbox-time">
            <Time at={approval.createTime} />
          </small>
        </span>
        {ending ? (
          <Badge tone={ending.tone}>
            <span className="clip">{ending.text}</span>
          </Badge>
        ) : (
          <small className="clip">{summary.detail.slice(0, 200) || "No arguments"}</small>
        )}
        <small className="one-line">
          {session?.userId && <span className="clip inbox-user">{session.userId} ·</span>}
          <span className="clip">{session ? titleOf(session) : "\u00a0"}</span>
        </small>
      </span>
    </Link>
  );
}

function endingOf(
  approval: Approval,
  { hasLost }: DecisionDraft,
  isGone: boolean,
): { tone: Tone; text: string } | undefined {
  if (isGone) return { tone: "plain", text: "Deleted" };
  if (hasLost) return { tone: "bad", text: "Yours was not applied" };
  return isPending(approval) ? undefined : verdictOf(approval);
}

/** Says whether an element has been on the screen, so that a long list reads only the sessions that are looked at. */
function useWasInSight() {
  const [wasInSight, setWasInSight] = useState(false);
  const watch = useCallback((element: HTMLAnchorElement) => {
    const observer = new IntersectionObserver((entries) => {
      if (entries.some(({ isIntersecting }) => isIntersecting)) setWasInSight(true);
    });
    observer.observe(element);
    return () => observer.disconnect();
  }, []);
  return [wasInSight, watch] as const;
}
