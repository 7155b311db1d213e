import { ThumbsUp } from "lucide-react";
import type { Rating } from "rota/client";
import { Link } from "wouter";
import { useRead } from "../api/calls.js";
import { deletionPollMs, useSession, useTurn } from "../api/sessions.js";
import { useTitle } from "../common/session-title.js";
import { sessionUrl } from "../common/session-url.js";
import { turnTitle } from "../common/turn-title.js";
import { Badge } from "../ui/badge.js";
import { Empty, Loaded } from "../ui/states.js";
import { Time } from "../ui/time.js";
import { pageSize } from "./search.js";
import { Heads } from "./session-row.js";
import { SteadyList } from "./steady-list.js";

/** A thumb down. Those who rate on another scale type their own limit. */
export const badScore = -1;

/** Lists the ratings up to a score, each as a link to its turn. */
export function RatedTurns({ params }: { params: URLSearchParams }) {
  const given = Number.parseFloat(params.get("score") ?? "");
  const maxScore = Number.isFinite(given) ? given : badScore;
  const request = {
    agentId: params.get("agent") ?? "",
    maxScore,
    pageSize,
    pageToken: params.get("page") ?? "",
  };
  const query = useRead(["bad ratings", request], (rota, call) => rota.turns.listRatings(request, call), {
    follows: "all",
    refetchInterval: deletionPollMs,
    gcTime: 0,
  });
  return (
    <Loaded query={query}>
      {({ ratings, nextPageToken }) => (
        <SteadyList
          label="Badly rated turns"
          note={`Ratings of ${maxScore} or less, newest first`}
          items={ratings}
          nextPage={nextPageToken}
          empty={
            <Empty
              icon={ThumbsUp}
              title="No badly rated turns"
              hint={`No rating here is ${maxScore} or less. A thumb down is ${badScore}.`}
            />
          }
          heads={<Heads names={["Session", "Rating", "Agent", "User", "", "Rated"]} />}
          row={(id, _, last) =>
            last ? <Row key={id} rating={last} /> : <div key={id} className="session-row" />
          }
        />
      )}
    </Loaded>
  );
}

function Row({ rating: { sessionId, turnId, agentId, score, comment, updateTime } }: { rating: Rating }) {
  const session = useSession(sessionId).data?.session;
  const title = useTitle(session);
  const turn = useTurn(sessionId, comment ? "" : turnId).data?.turn;
  return (
    <Link href={sessionUrl(sessionId, { turn: turnId })} className="session-row" data-row>
      <span className="two-lines">
        <strong className="clip">{title ?? "…"}</strong>
        <small className="clip">{comment ? `“${comment}”` : turn && `Asked: ${turnTitle(turn)}`}</small>
      </span>
      <span>
        <Badge tone={score < 0 ? "bad" : "plain"}>Rated {score}</Badge>
      </span>
      <span className="clip">{agentId}</span>
      <span className="clip muted">{session?.userId || "–"}</span>
      <span />
      <span className="muted">
        <Time at={updateTime} />
      </span>
    </Link>
  );
}
