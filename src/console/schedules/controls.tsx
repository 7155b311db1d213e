import { Pause, Play, Trash2, Zap } from "lucide-react";
import { type Schedule, SchedulePauseReason, textOf } from "rota/client";
import { Link, useLocation } from "wouter";
import { useChange } from "../api/calls.js";
import { unlessGone } from "../api/upkeep.js";
import { turnPath } from "../common/session-link.js";
import { Badge } from "../ui/badge.js";
import { Button } from "../ui/button.js";
import { Confirm } from "../ui/confirm.js";
import { excerpt } from "../ui/excerpt.js";
import type { Report } from "../ui/outcome.js";

export interface Question {
  is: "run" | "delete";
  schedule: Schedule;
}

export interface Controls {
  report: Report;
  ask(question: Question): void;
}

export const nameOf = ({ title, configName, input }: Schedule) =>
  title || configName || excerpt(textOf(input));

export function ScheduleBadge({ schedule: { paused, pauseReason } }: { schedule: Schedule }) {
  if (!paused) return <Badge tone="good">Active</Badge>;
  if (pauseReason === SchedulePauseReason.FAILING) return <Badge tone="bad">Paused: failing</Badge>;
  if (pauseReason === SchedulePauseReason.REVOKED) return <Badge tone="bad">Paused: key revoked</Badge>;
  return <Badge>Paused</Badge>;
}

export function ScheduleActions({
  schedule,
  report,
  ask,
  deletes,
}: Controls & { schedule: Schedule; deletes?: boolean }) {
  const name = nameOf(schedule);
  const pause = useChange(
    (rota, paused: boolean, _, call) =>
      rota.schedules.updateSchedule(
        { scheduleId: schedule.id, paused, updateMask: { paths: ["paused"] } },
        call,
      ),
    (_, paused) =>
      report.done(
        paused ? `Paused “${name}”. Times that pass meanwhile are not made up for.` : `Resumed “${name}”.`,
      ),
  );
  const onError = report.failed(`“${name}” was not ${schedule.paused ? "resumed" : "paused"}.`);
  return (
    <div className="actions schedule-actions">
      <Button
        icon={schedule.paused ? Play : Pause}
        onClick={() => pause.mutate(!schedule.paused, { onError })}
      >
        {schedule.paused ? "Resume" : "Pause"}
      </Button>
      <Button icon={Zap} onClick={() => ask({ is: "run", schedule })}>
        Run now
      </Button>
      {deletes && (
        <Button look="danger" icon={Trash2} onClick={() => ask({ is: "delete", schedule })}>
          Delete
        </Button>
      )}
    </div>
  );
}

interface DialogProps {
  schedule: Schedule;
  report: Report;
  onClose(): void;
}

export function RunNow({ schedule, report, onClose }: DialogProps) {
  const name = nameOf(schedule);
  const run = useChange(
    (rota, _, requestId, call) => rota.schedules.runSchedule({ requestId, scheduleId: schedule.id }, call),
    ({ turn }) => {
      onClose();
      report.done(
        <>
          Started a turn of “{name}”.{" "}
          {turn && (
            <Link href={turnPath(turn.sessionId, turn.id)} className="link">
              Open it
            </Link>
          )}
        </>,
      );
    },
  );
  return (
    <Confirm title={`Run “${name}” now?`} verb="Run now" change={run} onClose={onClose}>
      <p>
        This starts one turn, even if the schedule is paused or its last turn is still going. Its times do not
        change.
      </p>
    </Confirm>
  );
}

export function DeleteSchedule({ schedule, report, onClose }: DialogProps) {
  const [, navigate] = useLocation();
  const name = nameOf(schedule);
  const remove = useChange(
    (rota, _, __, call) => unlessGone(rota.schedules.deleteSchedule({ scheduleId: schedule.id }, call)),
    () => {
      onClose();
      navigate("/schedules", { replace: true });
      report.done(`Deleted “${name}”.`);
    },
  );
  return (
    <Confirm title={`Delete “${name}”?`} verb="Delete" look="danger" change={remove} onClose={onClose}>
      <p>
        Its list of runs goes with it, and this cannot be undone. Its sessions stay, and turns that have
        started go on.
      </p>
    </Confirm>
  );
}
