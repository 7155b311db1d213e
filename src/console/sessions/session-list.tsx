import "./sessions.css";
import { ChevronRight, MessagesSquare, Plus, SearchX } from "lucide-react";
import { Link, useSearchParams } from "wouter";
import { useRead } from "../api/calls.js";
import { canCreate, useConnection } from "../api/connection.js";
import { deletionPollMs, useSession } from "../api/sessions.js";
import { PageHeader } from "../common/page-header.js";
import { useTitle } from "../common/session-title.js";
import { sessionUrl } from "../common/session-url.js";
import { Empty, Loaded } from "../ui/states.js";
import { RatedTurns } from "./rated-turns.js";
import { describeReading, findSessions } from "./search.js";
import { isFiltered, SessionFilters } from "./session-filters.js";
import { Heads, SessionRow } from "./session-row.js";
import { SteadyList } from "./steady-list.js";

export function SessionList() {
  const [params] = useSearchParams();
  const parentId = params.get("parent");
  const List = params.get("show") === "rated" ? RatedTurns : Sessions;
  return (
    <>
      <PageHeader
        title={parentId ? "Child sessions" : "Sessions"}
        before={parentId && <Parent id={parentId} />}
      >
        <span className="spacer" />
        {!parentId && <Start look="phone" />}
      </PageHeader>
      <SessionFilters />
      <List key={String(params)} params={params} />
    </>
  );
}

function Parent({ id }: { id: string }) {
  const title = useTitle(useSession(id).data?.session);
  return (
    title && (
      <Link href={sessionUrl(id)} className="crumb parent">
        <span className="clip">{title}</span> <ChevronRight />
      </Link>
    )
  );
}

function Start({ look = "" }: { look?: string }) {
  return (
    canCreate(useConnection().caller) && (
      <Link href="/sessions/new" className={`button ${look}`} data-look="primary">
        <Plus /> Start a session
      </Link>
    )
  );
}

function Sessions({ params }: { params: URLSearchParams }) {
  const query = useRead(["sessions", String(params)], (rota, call) => findSessions(rota, params, call), {
    follows: "all",
    refetchInterval: deletionPollMs,
    // A cached page would be drawn in its old order, and rearranged a moment later.
    gcTime: 0,
  });
  const empty =
    isFiltered(params) || params.has("page") ? (
      <Empty
        icon={SearchX}
        title="No session matches"
        hint="A search finds whole words that are together in one message or title, an id, a user, or an exact label=value."
      />
    ) : (
      <Empty
        icon={MessagesSquare}
        title="No sessions yet"
        hint="A session is one conversation with an agent. Those that your code starts appear here too."
      >
        <Start />
      </Empty>
    );
  return (
    <Loaded query={query}>
      {({ sessions, reading, nextPage }) => (
        <SteadyList
          label="Sessions"
          note={describeReading(reading)}
          items={sessions}
          nextPage={nextPage}
          empty={empty}
          heads={<Heads names={["Session", "Status", "Agent", "User", "Turns", "Updated"]} />}
          row={(id, item, last) => <SessionRow key={id} id={id} listed={item} last={last} />}
        />
      )}
    </Loaded>
  );
}
