import { ChevronRight } from "lucide-react";
import { MissedPolicy, OverlapPolicy, type Schedule, textOf } from "rota/client";
import { Link } from "wouter";
import { useRead } from "../api/calls.js";
import { useConnection } from "../api/connection.js";
import { polled } from "../api/upkeep.js";
import { PageHeader } from "../common/page-header.js";
import { SessionLink } from "../common/session-link.js";
import { FactList } from "../ui/facts.js";
import { Loaded, Notice } from "../ui/states.js";
import { Time } from "../ui/time.js";
import { type Controls, nameOf, ScheduleActions, ScheduleBadge } from "./controls.js";
import { Runs } from "./runs.js";
import { describeTiming, zonedTime, zoneOf } from "./timing.js";

const afterDowntime: Record<MissedPolicy, string> = {
  [MissedPolicy.UNSPECIFIED]: "The latest missed time runs",
  [MissedPolicy.LATEST]: "The latest missed time runs",
  [MissedPolicy.SKIP]: "A time that is over a minute late is skipped",
  [MissedPolicy.ALL]: "The latest 20 missed times run",
};

export function SchedulePage({ id, ...controls }: Controls & { id: string }) {
  const { caller } = useConnection();
  const query = useRead(
    ["schedule", id],
    (rota, call) => rota.schedules.getSchedule({ scheduleId: id }, call),
    polled,
  );
  const schedule = query.data?.schedule;
  const back = (
    <Link href="/schedules" className="crumb">
      Schedules <ChevronRight />
    </Link>
  );
  return (
    <>
      <PageHeader title={schedule ? nameOf(schedule) : "Schedule"} before={back}>
        {schedule && <ScheduleBadge schedule={schedule} />}
      </PageHeader>
      <div className="page">
        <Loaded query={query}>
          {() =>
            schedule && (
              <div className="column wide">
                {caller.canRun && (
                  <ScheduleActions schedule={schedule} deletes={!schedule.configName} {...controls} />
                )}
                {schedule.pauseMessage && (
                  <Notice tone="bad">It paused itself. {schedule.pauseMessage}</Notice>
                )}
                {schedule.configName && (
                  <Notice>
                    This is <code>schedules.{schedule.configName}</code> in the config file, and can be
                    changed or deleted only there.
                  </Notice>
                )}
                <div className="schedule-cards">
                  <Facts schedule={schedule} />
                  <NextTimes schedule={schedule} />
                </div>
                <Runs schedule={schedule} />
              </div>
            )
          }
        </Loaded>
      </div>
    </>
  );
}

function Facts({ schedule }: { schedule: Schedule }) {
  const { sessionId, overlapPolicy } = schedule;
  const facts = {
    When: describeTiming(schedule),
    Message: textOf(schedule.input),
    Agent: schedule.agentId || (sessionId ? "The session's" : "Chosen by routing"),
    User: schedule.userId,
    Session: sessionId ? <SessionLink sessionId={sessionId} /> : "A new one each time",
    "If still busy": overlapPolicy === OverlapPolicy.ALLOW ? "Another turn starts" : "That time is skipped",
    "If down": afterDowntime[schedule.missedPolicy],
  };
  return <FactList facts={facts} className="card" />;
}

function NextTimes({ schedule }: { schedule: Schedule }) {
  return (
    <section className="card" aria-label="Next times">
      <h2 className="eyebrow">Next times, in {zoneOf(schedule)}</h2>
      {schedule.paused && <p className="muted">None while it is paused.</p>}
      <ol>
        {schedule.nextTimes.map((time) => (
          <li key={time.seconds}>
            {zonedTime(time, schedule)}
            <small>
              <Time at={time} ahead />
            </small>
          </li>
        ))}
      </ol>
    </section>
  );
}
