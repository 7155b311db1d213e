import { ArrowRight } from "lucide-react";
import { useLayoutEffect, useRef } from "react";
import { type Approval, ApprovalState } from "rota/client";
import { Link } from "wouter";
import { useConnection } from "../api/connection.js";
import { Badge } from "../ui/badge.js";
import { Button, CopyButton } from "../ui/button.js";
import { Arguments, argumentsPreview } from "../ui/json.js";
import { Notice } from "../ui/states.js";
import { Time } from "../ui/time.js";
import { useAftermath } from "./aftermath.js";
import { type Deciding, hasStake, nounOf, typedIn } from "./deciding.js";
import { DecidingKey } from "./deciding-key.js";
import { editOf, verdictOf } from "./wording.js";

interface Props {
  deciding: Deciding;
  /** Keeps the verdict to one line, which is never higher than the buttons that it replaces. */
  isBrief: boolean;
  /** True if the person was in one of the card's fields when it was settled. */
  wasTyping: boolean;
}

/** Shows what was decided and, if this person wanted something else, that it was not applied. */
export function Settled({ deciding: { approval, draft, dismiss }, isBrief, wasTyping }: Props) {
  const { tone, text, remark } = verdictOf(approval);
  const aftermath = useAftermath(approval);
  const outcome = aftermath && <Badge tone={aftermath.tone}>{aftermath.text}</Badge>;
  const edit = editOf(approval);
  const { decision, server } = approval;
  const form = server && decision.case === "answer" && remark ? decision.value.text : "";
  const element = useRef<HTMLDivElement>(null);
  useLayoutEffect(() => {
    if (wasTyping) element.current?.focus({ preventScroll: true });
  }, [wasTyping]);
  return (
    // biome-ignore lint/a11y/noStaticElementInteractions: It only keeps the rest of a sentence from being read as shortcuts.
    <div
      ref={element}
      className="settled"
      tabIndex={wasTyping ? -1 : undefined}
      onKeyDown={(event) => {
        if (event.target !== event.currentTarget) return;
        if (event.key === "Escape") event.currentTarget.blur();
        else event.stopPropagation();
      }}
    >
      {hasStake(draft) && <Unapplied approval={approval} draft={draft} dismiss={dismiss} />}
      <div className="one-line muted" role="status">
        <Badge tone={aftermath && aftermath.tone !== "good" ? "plain" : tone}>
          <span className="clip">{text}</span>
        </Badge>
        {aftermath?.nextId ? (
          <Link
            href={`/approvals/${aftermath.nextId}`}
            className="link aftermath"
            title="Open the approval that follows"
          >
            {outcome} <ArrowRight />
          </Link>
        ) : (
          outcome && <span className="aftermath">{outcome}</span>
        )}
        <span className={aftermath && "desktop"}>
          <Time at={approval.resolveTime} />
        </span>
        {isBrief && <span className="clip spacer">{edit ? argumentsPreview(edit) : remark}</span>}
      </div>
      {!isBrief && (form ? <Arguments json={form} /> : remark && <p className="as-written">{remark}</p>)}
      {!isBrief && edit && (
        <>
          <h3 className="eyebrow">As edited and approved</h3>
          <Arguments json={edit} />
        </>
      )}
      {!isBrief && <DecidingKey id={approval.credentialId} />}
    </div>
  );
}

function Unapplied({ approval, draft, dismiss }: Pick<Deciding, "approval" | "draft" | "dismiss">) {
  const { credentialId } = useConnection().caller;
  const typed = typedIn(draft);
  return (
    <Notice tone="bad">
      <p>
        <strong>
          {draft.sent
            ? `Your ${nounOf(approval, draft)} was not applied.`
            : "What you were writing was not sent."}
        </strong>{" "}
        {whatCameFirst(approval, credentialId)}
      </p>
      {typed && <pre className="code">{typed}</pre>}
      <div className="actions">
        <Button onClick={dismiss}>Dismiss</Button>
        {typed && <CopyButton label="Copy what you wrote" text={() => typed} />}
      </div>
    </Notice>
  );
}

function whatCameFirst(approval: Approval, ownCredentialId: string): string {
  const { state, actor, credentialId } = approval;
  if (state === ApprovalState.EXPIRED) return "The request had expired.";
  if (state === ApprovalState.CANCELLED) return "The request had been cancelled.";
  const { text } = verdictOf(approval);
  const key = credentialId === ownCredentialId ? "the same key as yours" : "another key";
  const nameless = credentialId
    ? `, by someone with ${key} who gave no name`
    : ", by someone who gave no name";
  return `It had already been ${text.charAt(0).toLowerCase()}${text.slice(1)}${actor ? "" : nameless}.`;
}
