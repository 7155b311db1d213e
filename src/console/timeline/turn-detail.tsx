import { useQueryClient } from "@tanstack/react-query";
import { ChevronRight } from "lucide-react";
import { useMemo } from "react";
import { describeWait, type Event, type Turn } from "rota/client";
import { useLocation, useSearchParams } from "wouter";
import { readPages, useRead } from "../api/calls.js";
import { hasRole, useConnection } from "../api/connection.js";
import { TurnBadge } from "../common/status-badges.js";
import { turnTitle } from "../common/turn-title.js";
import { noteOf } from "../transcript/event-notes.js";
import { cost, count, dotted, duration, msOf, plural } from "../ui/format.js";
import { Stat } from "../ui/stat.js";
import { Loaded, Notice } from "../ui/states.js";
import { fullTime, useNow } from "../ui/time.js";
import { breakdownOf } from "./breakdown.js";
import { ModelRequest } from "./model-request.js";
import { traceOf } from "./spans.js";
import { Waterfall } from "./waterfall.js";

/** Reads a turn's events, and after that only the new ones. */
function useTurnEvents({ id: turnId, sessionId }: Turn) {
  const queries = useQueryClient();
  const key = ["turn events", turnId];
  return useRead(
    key,
    async (rota, call) => {
      const held = queries.getQueryData<Event[]>(key) ?? [];
      const request = { turnId, afterSequence: held.at(-1)?.sequence, pageSize: 1000 };
      const { items } = await readPages(
        (pageToken) => rota.events.listEvents({ ...request, pageToken }, call),
        (page) => page.events,
      );
      return [...held, ...items];
    },
    { follows: sessionId, structuralSharing: false },
  );
}

export function TurnDetail({ turn }: { turn: Turn }) {
  const { id: turnId, remoteTask, failure, modelWait } = turn;
  const address = `/sessions/${turn.sessionId}/turns/${turnId}`;
  const [, navigate] = useLocation();
  const readsRequests = hasRole(useConnection().caller);
  const request = /^[1-9]\d{0,14}$/.exec(useSearchParams()[0].get("request") ?? "")?.[0];
  const log = useTurnEvents(turn);
  const trace = useMemo(() => log.data && traceOf(log.data), [log.data]);
  const nowMs = useNow(turn.endTime ? undefined : 250);
  const breakdown = trace && breakdownOf(trace, msOf(turn.endTime) || nowMs);
  const remote = remoteTask && `run by the remote agent ${remoteTask.agentName}`;

  return (
    <>
      <header className="actions">
        <div className="two-lines">
          <h2 className="clip">{turnTitle(turn)}</h2>
          <small>
            {dotted(
              turn.agentId,
              remote,
              turn.origin && `through ${turn.origin.protocol}`,
              fullTime(turn.createTime),
            )}
          </small>
        </div>
        <TurnBadge turn={turn} />
      </header>
      {failure && <Notice tone="bad">{failure.message}</Notice>}
      {modelWait?.expireTime && (
        <Notice tone="warn">
          {describeWait({ modelWait })}. It goes on by itself, and gives up at{" "}
          {fullTime(modelWait.expireTime)}.
        </Notice>
      )}
      <Figures turn={turn} wholeMs={breakdown?.wholeMs} />
      <Loaded query={log}>
        {(events) =>
          breakdown && (
            <>
              <Waterfall
                breakdown={breakdown}
                requestUrl={readsRequests ? (sequence) => `${address}?request=${sequence}` : undefined}
              />
              <EventLog events={events} startMs={msOf(turn.createTime)} />
            </>
          )
        }
      </Loaded>
      {readsRequests && request && (
        <ModelRequest
          turnId={turnId}
          sequence={BigInt(request)}
          onClose={() => navigate(address, { replace: true })}
        />
      )}
    </>
  );
}

function Figures({ turn: { usage, stepCount }, wholeMs }: { turn: Turn; wholeMs?: number }) {
  return (
    <dl className="card stats">
      <Stat
        name="Duration"
        value={wholeMs === undefined ? "–" : <data value={wholeMs}>{duration(wholeMs)}</data>}
      >
        {plural(stepCount, "step")}
      </Stat>
      <Stat name="Input tokens" value={count(usage?.inputTokens ?? 0)}>
        {usage?.estimated ? "estimated" : `${count(usage?.cachedInputTokens ?? 0)} cached`}
      </Stat>
      <Stat name="Output tokens" value={count(usage?.outputTokens ?? 0)}>
        {usage?.estimated ? "estimated" : `${count(usage?.reasoningTokens ?? 0)} reasoning`}
      </Stat>
      <Stat name="Cost" value={usage?.cost ? cost(usage.cost) : "–"}>
        {usage?.cost ? "at configured or list prices" : "nothing priced"}
      </Stat>
    </dl>
  );
}

function EventLog({ events, startMs }: { events: Event[]; startMs: number }) {
  return (
    <details className="fold">
      <summary>
        <ChevronRight className="twist" /> Events
      </summary>
      <ol className="event-log">
        {events.map((event) => {
          const note = noteOf(event);
          return (
            note && (
              <li key={event.sequence}>
                <code>{event.sequence}</code>
                <code>+{duration(msOf(event.createTime) - startMs)}</code>
                {note.text}
              </li>
            )
          );
        })}
      </ol>
    </details>
  );
}
