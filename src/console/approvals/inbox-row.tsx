import { useCallback, useState } from "react";
import type { Approval } from "rota/client";
import { Link } from "wouter";
import { useUnderWay } from "../api/calls.js";
import { isPending } from "../api/pending-approvals.js";
import { useTitle } from "../common/session-title.js";
import { Badge, type Tone } from "../ui/badge.js";
import { Time } from "../ui/time.js";
import { type Aftermath, useAftermath } from "./aftermath.js";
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
  const title = useTitle(session);
  const aftermath = useAftermath(approval, wasInSight);
  const underWay = useUnderWay(seen.id);
  if (!approval) return null;
  const summary = summaryOf(approval);
  const ending = endingOf(approval, draft, isGone, aftermath);
  const mark = underWay ? sending : (ending ?? waitingMarkOf(approval, draft));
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
        <small className="clip">{summary.detail.slice(0, 200) || "No arguments"}</small>
        <small className="one-line">
          {mark && (
            <Badge tone={mark.tone}>
              <span className="clip">{mark.text}</span>
            </Badge>
          )}
          {session?.userId && !mark && <span className="clip inbox-user">{session.userId} ·</span>}
          <span className="clip spacer">{title ? `in “${title}”` : "\u00a0"}</span>
        </small>
      </span>
    </Link>
  );
}

interface Mark {
  tone: Tone;
  text: string;
}

const sending: Mark = { tone: "busy", text: "Sending your decision" };

function waitingMarkOf({ previousPreview }: Approval, { sent, problem }: DecisionDraft): Mark | undefined {
  if (sent) return { tone: "warn", text: "Yours got no answer" };
  if (problem) return { tone: "bad", text: "Yours was not applied" };
  return previousPreview ? { tone: "warn", text: "Asked again" } : undefined;
}

function endingOf(
  approval: Approval,
  { hasLost }: DecisionDraft,
  isGone: boolean,
  aftermath: Aftermath | undefined,
): Mark | undefined {
  if (isGone) return { tone: "plain", text: "Deleted" };
  if (hasLost) return { tone: "bad", text: "Yours was not applied" };
  if (isPending(approval)) return undefined;
  const verdict = verdictOf(approval);
  if (!aftermath || aftermath.tone === "good") return verdict;
  return { tone: aftermath.tone, text: `${aftermath.text} · ${verdict.text}` };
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
