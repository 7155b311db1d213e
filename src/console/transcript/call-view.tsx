import "./call-view.css";
import { ArrowUpRight, ChevronRight } from "lucide-react";
import { Fragment, useState } from "react";
import {
  type Approval,
  ApprovalKind,
  CheckOutcome,
  describeCheck,
  describeCheckRequest,
  describeProgress,
  ToolOutcome,
} from "rota/client";
import { Link } from "wouter";
import { useUnderWay } from "../api/calls.js";
import { isPending } from "../api/pending-approvals.js";
import { editOf, verdictOf } from "../approvals/wording.js";
import { fileUrl } from "../files/file-url.js";
import { Badge } from "../ui/badge.js";
import { duration, stripMarkdown } from "../ui/format.js";
import { Arguments, argumentsPreview, escapeInvisible, indented } from "../ui/json.js";
import { Markdown } from "../ui/markdown.js";
import { Attachments } from "./attachments.js";
import { editedArguments, promptOf, resultText, statusOf } from "./call-status.js";
import type { CallRecord } from "./rows.js";

/** Describes the check that is under way, or else the last, unless that was only a preview that held no surprise. */
function checkNoteOf({ openCheck, checks }: CallRecord): string | undefined {
  if (openCheck) return describeCheckRequest(openCheck);
  const last = checks?.at(-1);
  const isRoutine = last?.outcome === CheckOutcome.PREVIEWED || last?.outcome === CheckOutcome.UNCHANGED;
  return last && !isRoutine ? describeCheck(last) : undefined;
}

export function CallView({ sessionId, record }: { sessionId: string; record: CallRecord }) {
  const { call, startMs, endMs, child, progress, result } = record;
  const [isOpen, setIsOpen] = useState(false);
  const isDeciding = useUnderWay(record.approval?.id) && record.approval && isPending(record.approval);
  const [tone, status] = isDeciding ? (["busy", "Sending your decision"] as const) : statusOf(record);
  const checkNote = checkNoteOf(record);
  const edit = editedArguments(record);
  const prompt = promptOf(record);
  const gist = prompt
    ? !result && stripMarkdown(prompt.text).slice(0, 200)
    : argumentsPreview(edit || call.argumentsJson);
  return (
    <div className="call">
      <details onToggle={({ currentTarget }) => setIsOpen(currentTarget.open)}>
        <summary>
          <ChevronRight className="twist" />
          <code className="clip">{call.name}</code>
          <small className="clip spacer">
            {edit && "Edited to "}
            {gist}
          </small>
          {startMs && endMs && !child?.background && (
            <small className="desktop">{duration(endMs - startMs)}</small>
          )}
          <Badge tone={tone}>{status}</Badge>
        </summary>
        {isOpen && <Payloads sessionId={sessionId} record={record} />}
      </details>
      <Outcome sessionId={sessionId} record={record} isOpen={isOpen} />
      {progress && !result && (
        <div className="call-progress" role="status">
          {progress.total > 0 && (
            <progress aria-label={call.name} value={progress.progress} max={progress.total} />
          )}
          <small className="clip">{describeProgress(progress)}</small>
        </div>
      )}
      {checkNote && (
        <div className="call-progress" role="status">
          <small>{checkNote}</small>
        </div>
      )}
      {child && (
        <Link href={`/sessions/${child.sessionId}`} className="link">
          {child.background ? "Open the background call" : `Open the session of ${child.agentId}`}{" "}
          <ArrowUpRight />
        </Link>
      )}
    </div>
  );
}

/** Shows without a click what was asked, what was decided, why the call failed, and the files that it returned. */
function Outcome({ sessionId, record, isOpen }: { sessionId: string; record: CallRecord; isOpen: boolean }) {
  const { approval, result } = record;
  const prompt = result && promptOf(record);
  const decided = approval && !isPending(approval) ? approval : undefined;
  const text = resultText(result?.content);
  const isExplained = decided && result?.outcome === ToolOutcome.REJECTED;
  const reason = result?.isError && !isExplained && !isOpen && text;
  return (
    <div className="call-note">
      {prompt && <Markdown text={prompt.text} />}
      {decided && <Decided approval={decided} />}
      {prompt?.is === "question" && !decided && !result?.isError && text && (
        <p className="call-answer as-written">{text}</p>
      )}
      {reason && (
        <p className="call-reason as-written" data-tone={statusOf(record)[0]}>
          {escapeInvisible(reason.slice(0, 600))}
        </p>
      )}
      {result && <Attachments sessionId={sessionId} parts={result.content} />}
    </div>
  );
}

function Decided({ approval }: { approval: Approval }) {
  const { id, kind, server, prompt, decision } = approval;
  const { text, remark } = verdictOf(approval);
  return (
    <>
      {kind === ApprovalKind.QUESTION && server && prompt && (
        <p className="as-written">
          {server} asked: {escapeInvisible(prompt)}
        </p>
      )}
      {kind === ApprovalKind.UNKNOWN_OUTCOME && (
        <p>
          The call got no answer.
          {decision.case === "retry" && " It may have had its effect before it was run again."}
        </p>
      )}
      <Link href={`/approvals/${id}`} className="link">
        {kind === ApprovalKind.SIGN_IN && `Sign-in to ${server}: `}
        {text}
      </Link>
      {remark && <p className="call-answer as-written">{remark}</p>}
    </>
  );
}

function Payloads({ sessionId, record }: { sessionId: string; record: CallRecord }) {
  const { call, approval, checks, result } = record;
  const text = resultText(result?.content);
  const edit = editedArguments(record);
  // Once a call has started, the record has the arguments that were sent, and only the approval has the agent's.
  const proposed =
    approval && editOf(approval) ? approval.toolCall?.argumentsJson : !record.startMs && call.argumentsJson;
  return (
    <div className="payloads">
      {edit && proposed && proposed !== edit && (
        <>
          <h2 className="eyebrow">As the agent proposed it</h2>
          <Arguments json={proposed} />
        </>
      )}
      <h2 className="eyebrow">{edit ? "As edited and approved" : "Arguments"}</h2>
      {edit || call.argumentsJson ? (
        <Arguments json={edit || call.argumentsJson} />
      ) : (
        <p className="muted">Not shown to this token.</p>
      )}
      {checks?.map((check) => (
        <Fragment key={check.checkCallId}>
          <p className="muted">{describeCheck(check)}</p>
          {(check.error || check.result) && (
            <pre className="code">{escapeInvisible(check.error || indented(check.result))}</pre>
          )}
        </Fragment>
      ))}
      {text && (
        <>
          <h2 className="eyebrow">Result</h2>
          <pre className="code">{indented(text)}</pre>
        </>
      )}
      {result?.artifactPath && (
        <Link href={fileUrl(sessionId, { path: result.artifactPath })} className="link">
          This is a preview. Open the whole result
        </Link>
      )}
    </div>
  );
}
