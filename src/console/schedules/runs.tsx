import { type Schedule, type ScheduleRun, ScheduleRunOutcome, TurnState } from "rota/client";
import { Link } from "wouter";
import { useRead } from "../api/calls.js";
import { polled } from "../api/upkeep.js";
import { turnPath } from "../common/session-link.js";
import { Badge, type Tone } from "../ui/badge.js";
import { count, humanize } from "../ui/format.js";
import { Pager, usePageToken } from "../ui/pager.js";
import { Loaded } from "../ui/states.js";
import { Table } from "../ui/table.js";
import { zonedTime, zoneOf } from "./timing.js";

const tones: Partial<Record<TurnState, Tone>> = {
  [TurnState.RUNNING]: "busy",
  [TurnState.WAITING]: "warn",
  [TurnState.COMPLETED]: "good",
  [TurnState.FAILED]: "bad",
};

export function Runs({ schedule }: { schedule: Schedule }) {
  const request = { scheduleId: schedule.id, pageSize: 25, pageToken: usePageToken() };
  const query = useRead(
    ["schedule runs", request],
    (rota, call) => rota.schedules.listScheduleRuns(request, call),
    {
      ...polled,
      follows: "all",
    },
  );
  return (
    <>
      <h2 className="eyebrow">Past runs, in {zoneOf(schedule)}</h2>
      <Loaded query={query}>
        {({ runs, nextPageToken }) => (
          <>
            <Table
              label="Past runs"
              rows={runs}
              keyOf={({ sequence }) => String(sequence)}
              empty={<p className="muted">It has not run yet.</p>}
              columns={[
                { name: "Time", cell: (run) => <When run={run} schedule={schedule} /> },
                { name: "Outcome", cell: (run) => <RunBadge run={run} /> },
                { name: "Why", cell: ({ message }) => message || null },
                { name: "Turn", kind: "actions", cell: (run) => <TurnLink run={run} /> },
              ]}
            />
            <Pager next={nextPageToken} />
            {!nextPageToken && (runs.at(-1)?.sequence ?? 0) > 1 && (
              <small>Only the latest 100 are kept.</small>
            )}
          </>
        )}
      </Loaded>
    </>
  );
}

function When({ run, schedule }: { run: ScheduleRun; schedule: Schedule }) {
  return (
    <span className="two-lines">
      {zonedTime(run.dueTime, schedule)}
      {run.manual && <small>Started with Run now</small>}
      {run.count > 1 && (
        <small>
          {run.countIsPartial && "Over "}
          {count(run.count)} times, until {zonedTime(run.lastDueTime, schedule)}
        </small>
      )}
    </span>
  );
}

function RunBadge({ run: { outcome, turnState } }: { run: ScheduleRun }) {
  if (outcome === ScheduleRunOutcome.STARTED && turnState)
    return <Badge tone={tones[turnState]}>{humanize(TurnState[turnState])}</Badge>;
  const isBad = outcome === ScheduleRunOutcome.FAILED || outcome === ScheduleRunOutcome.REFUSED;
  return <Badge tone={isBad ? "bad" : "plain"}>{humanize(ScheduleRunOutcome[outcome])}</Badge>;
}

function TurnLink({ run: { sessionId, turnId, turnState } }: { run: ScheduleRun }) {
  if (!turnId) return null;
  if (!turnState) return <span className="muted">Its turn was deleted</span>;
  return (
    <Link href={turnPath(sessionId, turnId)} className="link" data-row>
      Open the turn
    </Link>
  );
}
