import "./approvals.css";
import type { ReactNode } from "react";
import { type Approval, ApprovalKind, ApprovalState } from "rota/client";
import { Badge } from "../ui/badge.js";
import { Arguments } from "../ui/json.js";
import { Markdown } from "../ui/markdown.js";
import { Time } from "../ui/time.js";
import { Decisions } from "./decisions.js";
import { askOf, verdictOf } from "./wording.js";

/** Only the one card of the inbox `hasKeys`, so that a shortcut cannot mean two calls. */
export function ApprovalCard(props: { approval: Approval; hasKeys?: boolean; children?: ReactNode }) {
  const { approval, hasKeys = false } = props;
  const { kind, state, reason, prompt, toolCall, expireTime } = approval;
  const ask = askOf(approval);
  const isPending = state === ApprovalState.PENDING;
  const isSaid = kind === ApprovalKind.QUESTION || kind === ApprovalKind.PLAN;
  return (
    <section className="card approval" aria-label={ask.title}>
      <header>
        <span className="tile" data-tone={ask.tone}>
          <ask.icon />
        </span>
        <div>
          <h2>{ask.title}</h2>
          {reason && <p className="muted">{reason}</p>}
        </div>
        {isPending && expireTime && (
          <Badge tone="warn">
            Expires <Time at={expireTime} ahead />
          </Badge>
        )}
      </header>
      {props.children}
      {isSaid && <Markdown text={prompt} />}
      {!isSaid && toolCall?.argumentsJson && <Arguments json={toolCall.argumentsJson} />}
      <footer>
        {isPending ? <Decisions approval={approval} hasKeys={hasKeys} /> : <Verdict approval={approval} />}
      </footer>
    </section>
  );
}

function Verdict({ approval }: { approval: Approval }) {
  const { tone, text, remark } = verdictOf(approval);
  const { decision } = approval;
  return (
    <>
      <div className="actions muted" role="status">
        <Badge tone={tone}>{text}</Badge>
        <Time at={approval.resolveTime} />
      </div>
      {remark && <p className="as-written">{remark}</p>}
      {decision.case === "approve" && decision.value.argumentsJson && (
        <Arguments json={decision.value.argumentsJson} />
      )}
    </>
  );
}
