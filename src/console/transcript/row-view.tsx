import { ChevronRight, FileText } from "lucide-react";
import type { ReactNode } from "react";
import { type Artifact, type Part, textOf } from "rota/client";
import { Link } from "wouter";
import { fileUrl } from "../files/file-url.js";
import { size } from "../ui/format.js";
import { Markdown } from "../ui/markdown.js";
import { Notice } from "../ui/states.js";
import { Time } from "../ui/time.js";
import { Attachments } from "./attachments.js";
import { CallView } from "./call-view.js";
import { CopiedCall } from "./copied.js";
import type { Note } from "./event-notes.js";
import { EditButton } from "./resend.js";
import type { RowContext } from "./row-context.js";
import type { Row } from "./rows.js";
import { TurnEnd } from "./turn-end.js";

export function RowView({ row, ...context }: RowContext & { row: Row }) {
  const sessionId = context.session.id;
  switch (row.is) {
    case "input":
      return (
        <Input sessionId={sessionId} parts={row.message.parts}>
          {row.message.steers && "Steered · "}
          <Time at={row.message.createTime} />
          {row.opening && <EditButton opening={row.opening} {...context} />}
        </Input>
      );
    case "reply": {
      const { reply, message } = row;
      return (
        <article className="reply" aria-label="Reply" aria-busy={!message}>
          {reply.reasoning && (
            <Fold summary={message || reply.text ? "Reasoning" : "Reasoning…"} lines={[reply.reasoning]} />
          )}
          {reply.text && <Markdown text={reply.text} />}
          {message && <ProviderWork parts={message.parts} />}
          {message && <Attachments sessionId={sessionId} parts={message.parts} />}
          {message?.incomplete && !context.isReplaced && <small>This reply was cut short.</small>}
        </article>
      );
    }
    case "call":
      return row.isCopied ? (
        <CopiedCall sessionId={sessionId} turnId={row.turnId} record={row.record} />
      ) : (
        <CallView sessionId={sessionId} record={row.record} />
      );
    case "boundary":
      return <p className="boundary">{row.text}</p>;
    case "files":
      return <Written sessionId={sessionId} written={[...row.written.values()]} />;
    case "note":
      return <Aside note={row.note} />;
    case "end":
      return <TurnEnd row={row} {...context} />;
  }
}

export function Input({
  sessionId,
  parts,
  children,
}: {
  sessionId: string;
  parts: Part[];
  children: ReactNode;
}) {
  const text = textOf(parts);
  return (
    <article className="input" aria-label="Message">
      {text && <p className="bubble as-written">{text}</p>}
      <Attachments sessionId={sessionId} parts={parts} />
      <small>{children}</small>
    </article>
  );
}

function Fold({ summary, lines }: { summary: string; lines: string[] }) {
  return (
    <details className="fold">
      <summary>
        <ChevronRight className="twist" /> {summary}
      </summary>
      <p className="as-written">{lines.join("\n")}</p>
    </details>
  );
}

/** Shows the tools that the provider ran itself, and the sources that it cites. Only an HTTP(S) URL becomes a link. */
function ProviderWork({ parts }: { parts: Part[] }) {
  const calls = parts.flatMap(({ kind }) =>
    kind.case === "providerCall" ? `${kind.value.name} ${kind.value.argumentsJson}` : [],
  );
  const sources = new Map(
    parts.flatMap(({ kind }) =>
      kind.case === "citation" ? [[kind.value.url, kind.value.title] as const] : [],
    ),
  );
  return (
    <>
      {calls.length > 0 && <Fold summary="Run by the provider" lines={calls} />}
      {sources.size > 0 && (
        <div className="actions">
          {[...sources].map(([url, title]) => (
            <a
              key={url}
              className="chip"
              href={/^https?:/i.test(url) ? url : undefined}
              title={url}
              target="_blank"
              rel="noreferrer"
            >
              <span className="clip">{title || url}</span>
            </a>
          ))}
        </div>
      )}
    </>
  );
}

export function Aside({ note: { text, aside, more = [] } }: { note: Note }) {
  if (aside === "bad") return <Notice tone="bad">{text}</Notice>;
  return (
    <div className="aside" data-tone={aside}>
      {more.some(Boolean) ? <Fold summary={text} lines={more} /> : text}
    </div>
  );
}

const maxChips = 6;

function Written({ sessionId, written }: { sessionId: string; written: Artifact[] }) {
  return (
    <div className="actions">
      {written.slice(0, maxChips).map(({ path, sizeBytes, checkpointId }) => (
        <Link key={path} href={fileUrl(sessionId, { path, checkpoint: checkpointId })} className="chip">
          <FileText /> <span className="clip">{path}</span> <small>{size(sizeBytes)}</small>
        </Link>
      ))}
      {written.length > maxChips && <small>and {written.length - maxChips} more</small>}
    </div>
  );
}
