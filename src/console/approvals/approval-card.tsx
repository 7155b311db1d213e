import "./approvals.css";
import { type ReactNode, useRef, useState } from "react";
import { type Approval, ApprovalKind } from "rota/client";
import { Badge } from "../ui/badge.js";
import { Markdown } from "../ui/markdown.js";
import { Time } from "../ui/time.js";
import { hasStake, useDeciding } from "./deciding.js";
import { Decisions } from "./decisions.js";
import { Findings } from "./findings.js";
import { ServerRequest } from "./server-request.js";
import { Settled } from "./settled.js";
import { editOf, summaryOf } from "./wording.js";

interface Props {
  approval: Approval;
  /** Set for the inbox's open card. Only that has shortcuts, so that a shortcut can never match two approvals. */
  isAlone?: boolean;
  children?: ReactNode;
}

/** A card that is settled while it is shown keeps its height, so that what is below it does not move. */
export function ApprovalCard({ approval, isAlone = false, children }: Props) {
  const { kind, reason, prompt, toolCall, expireTime, server } = approval;
  const deciding = useDeciding(approval);
  const { isOpen } = deciding;
  const element = useRef<HTMLElement>(null);
  const [last, setLast] = useState<{ isOpen: boolean; height?: number; wasTyping?: boolean }>({ isOpen });
  // This runs before the page changes, and so measures the card as it was while open.
  if (last.isOpen !== isOpen) {
    setLast({
      isOpen,
      height: element.current?.getBoundingClientRect().height,
      wasTyping:
        !deciding.hasWon && Boolean(element.current?.querySelector(":is(textarea, input, select):focus")),
    });
  }
  const summary = summaryOf(approval);
  const showsPrompt = kind === ApprovalKind.QUESTION || kind === ApprovalKind.PLAN;
  const isBrief = !isAlone && !hasStake(deciding.draft);
  return (
    <article
      ref={element}
      className="card approval"
      aria-label={summary.title}
      data-id={approval.id}
      data-settled={isOpen ? undefined : ""}
      style={{ minHeight: last.height }}
    >
      <header>
        <span className="tile" data-tone={isOpen ? summary.tone : "plain"}>
          <summary.icon />
        </span>
        <div>
          <h2>{summary.title}</h2>
          {reason && <p className="muted">{reason}</p>}
        </div>
        {isOpen && expireTime && (
          <Badge tone="warn">
            Expires <Time at={expireTime} ahead />
          </Badge>
        )}
      </header>
      {children}
      {server && <ServerRequest approval={approval} />}
      {!server && showsPrompt && <Markdown text={prompt} />}
      <Findings
        approval={approval}
        json={server || showsPrompt ? "" : (toolCall?.argumentsJson ?? "")}
        isEditing={isOpen && deciding.draft.form === "edit"}
        isEdited={!isOpen && !isBrief && editOf(approval) !== ""}
      />
      <footer>
        {isOpen ? (
          <Decisions deciding={deciding} hasShortcuts={isAlone} />
        ) : (
          <Settled deciding={deciding} isBrief={isBrief} wasTyping={last.wasTyping ?? false} />
        )}
      </footer>
    </article>
  );
}
