import { CornerDownRight } from "lucide-react";
import { Code, ConnectError, MatchField, Role, type Session, type SessionMatch } from "rota/client";
import { Link } from "wouter";
import { useRead } from "../api/calls.js";
import { deletionPollMs, isChild } from "../api/sessions.js";
import { useTitle } from "../common/session-title.js";
import { sessionUrl } from "../common/session-url.js";
import { SessionBadge } from "../common/status-badges.js";
import { Badge } from "../ui/badge.js";
import { count, stripMarkdown } from "../ui/format.js";
import { Time } from "../ui/time.js";

const places: Record<MatchField, string> = {
  [MatchField.UNSPECIFIED]: "",
  [MatchField.ID]: "Id",
  [MatchField.EXTERNAL_ID]: "External id",
  [MatchField.USER_ID]: "User id",
  [MatchField.TITLE]: "Title",
  [MatchField.MESSAGE]: "Agent",
};

/** How much of a snippet is kept before its first match, which must be in sight on a phone's one line. */
const leadCharacters = 20;

export function Heads({ names }: { names: string[] }) {
  return (
    <div className="session-row heads" aria-hidden>
      {names.map((name) => (
        <span key={name}>{name}</span>
      ))}
    </div>
  );
}

/** A row that is no longer `listed`, but still holds its place, reads its own session so that its state stays true. */
export function SessionRow({ id, listed, last }: { id: string; listed?: Session; last?: Session }) {
  const own = useRead(
    ["unlisted session", id],
    (rota, call) => rota.sessions.getSession({ key: { case: "sessionId", value: id } }, call),
    { enabled: !listed, follows: id, refetchInterval: deletionPollMs, gcTime: 0 },
  );
  const isGone = !listed && own.isError && ConnectError.from(own.error).code === Code.NotFound;
  const session = listed ?? own.data?.session ?? last;
  const title = useTitle(session);
  if (!session) return <div className="session-row muted">{isGone && "Deleted"}</div>;
  const match = last?.match;
  const isInTitle = match?.field === MatchField.TITLE;
  return (
    <Link
      href={sessionUrl(id, { turn: match?.turnId, message: match?.messageId })}
      className="session-row"
      data-row
    >
      <span className="two-lines">
        <strong className="clip">
          {isChild(session) && <CornerDownRight />}{" "}
          <Marked text={title ?? ""} words={isInTitle ? match.words : []} />
        </strong>
        <small className="clip">
          {match && !isInTitle ? (
            <Snippet match={match} />
          ) : (
            stripMarkdown(session.lastMessagePreview) || (session.messageCount === 0 && "No messages yet")
          )}
        </small>
      </span>
      <span>{isGone ? <Badge>Deleted</Badge> : <SessionBadge session={session} />}</span>
      <span className="clip">{session.agentId}</span>
      <span className="clip muted">{session.userId || "–"}</span>
      <span className="muted">{count(session.turnCount)}</span>
      <span className="muted">
        <Time at={session.updateTime ?? session.createTime} />
      </span>
    </Link>
  );
}

function Snippet({ match: { field, role, snippet, words } }: { match: SessionMatch }) {
  const text = field === MatchField.MESSAGE ? stripMarkdown(snippet) : snippet;
  const first = words.length > 0 ? Math.max(0, text.search(patternOf(words))) : 0;
  const lead = [...text.slice(0, first)];
  const kept = lead.slice(-leadCharacters).join("");
  const shown = lead.length > leadCharacters ? `…${kept.replace(/^\S*\s/, "")}${text.slice(first)}` : text;
  return (
    <>
      {role === Role.USER ? "User" : places[field]}: <Marked text={shown} words={words} />
    </>
  );
}

/** Matches any of the words, but not within a longer one. Only scripts that have cases are sure to space their words. */
function patternOf(words: string[]): RegExp {
  const each = words
    .toSorted((a, b) => b.length - a.length)
    .map((word) => word.replace(/[\\^$.*+?()[\]{}|]/g, "\\$&"))
    .map((word) => (/^\p{LC}+$/u.test(word) ? `(?<!\\p{LC})${word}(?!\\p{LC})` : word));
  return new RegExp(`(${each.join("|")})`, "u");
}

function Marked({ text, words }: { text: string; words: string[] }) {
  if (words.length === 0) return text;
  let offset = 0;
  return text.split(patternOf(words)).map((piece, index) => {
    offset += piece.length;
    return index % 2 === 1 ? <mark key={offset}>{piece}</mark> : piece;
  });
}
