import "./schedules.css";
import { CalendarClock } from "lucide-react";
import { useState } from "react";
import type { Schedule } from "rota/client";
import { Link, useRoute } from "wouter";
import { useRead } from "../api/calls.js";
import { useConnection } from "../api/connection.js";
import { polled } from "../api/upkeep.js";
import { PageHeader } from "../common/page-header.js";
import { dotted } from "../ui/format.js";
import { useOutcome } from "../ui/outcome.js";
import { Pager, usePageToken } from "../ui/pager.js";
import { Empty, Loaded } from "../ui/states.js";
import { Table } from "../ui/table.js";
import { Time } from "../ui/time.js";
import {
  type Controls,
  DeleteSchedule,
  nameOf,
  type Question,
  RunNow,
  ScheduleActions,
  ScheduleBadge,
} from "./controls.js";
import { SchedulePage } from "./schedule-page.js";
import { describeTiming, zonedTime, zoneOf } from "./timing.js";

export function Schedules() {
  const [, params] = useRoute("/schedules/:id");
  const [outcome, report] = useOutcome();
  const [question, ask] = useState<Question>();
  const Dialog = question?.is === "run" ? RunNow : DeleteSchedule;
  return (
    <>
      {params ? (
        <SchedulePage id={params.id} report={report} ask={ask} />
      ) : (
        <ScheduleList report={report} ask={ask} />
      )}
      {outcome}
      {question && <Dialog schedule={question.schedule} report={report} onClose={() => ask(undefined)} />}
    </>
  );
}

const none = (
  <Empty
    icon={CalendarClock}
    title="No schedules"
    hint={
      <>
        A schedule starts a turn by the clock. Make one with <code>rota schedules create</code>, or in
        rota.yaml.
      </>
    }
  />
);

function ScheduleList(controls: Controls) {
  const { caller } = useConnection();
  const request = { pageSize: 25, pageToken: usePageToken() };
  const query = useRead(
    ["schedules", request],
    (rota, call) => rota.schedules.listSchedules(request, call),
    polled,
  );
  return (
    <>
      <PageHeader title="Schedules" />
      <div className="page">
        <Loaded query={query}>
          {({ schedules, nextPageToken }) => (
            <div className="column wide">
              <Table
                label="Schedules"
                rows={schedules}
                keyOf={({ id }) => id}
                empty={none}
                columns={[
                  { name: "Schedule", cell: (schedule) => <Name schedule={schedule} /> },
                  { name: "Status", cell: (schedule) => <ScheduleBadge schedule={schedule} /> },
                  { name: "Next", cell: (schedule) => <Next schedule={schedule} /> },
                  caller.canRun && {
                    name: "Actions",
                    kind: "actions",
                    cell: (schedule) => <ScheduleActions schedule={schedule} {...controls} />,
                  },
                ]}
              />
              <Pager next={nextPageToken} />
            </div>
          )}
        </Loaded>
      </div>
    </>
  );
}

function Name({ schedule }: { schedule: Schedule }) {
  const { id, userId, configName } = schedule;
  return (
    <span className="two-lines">
      <Link href={`/schedules/${id}`} className="link" data-row>
        {nameOf(schedule)}
      </Link>
      <small>
        {dotted(describeTiming(schedule), userId && `for ${userId}`, configName && "from the config file")}
      </small>
    </span>
  );
}

/** It has two lines for a paused schedule too, so that pausing one moves no row. */
function Next({ schedule }: { schedule: Schedule }) {
  const [next] = schedule.nextTimes;
  return (
    <span className="two-lines">
      <span>{next ? zonedTime(next, schedule) : "Not while paused"}</span>
      <small>
        {next ? `${zoneOf(schedule)} · ` : "\u00a0"}
        <Time at={next} ahead />
      </small>
    </span>
  );
}
