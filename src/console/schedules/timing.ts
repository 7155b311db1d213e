import type { Timestamp } from "@bufbuild/protobuf/wkt";
import type { Schedule } from "rota/client";
import { lengthMs, msOf, period, plural } from "../ui/format.js";

const weekdays = ["Sunday", "Monday", "Tuesday", "Wednesday", "Thursday", "Friday", "Saturday"];
const named: Record<string, string> = {
  "@hourly": "0 * * * *",
  "@daily": "0 0 * * *",
  "@weekly": "0 0 * * 0",
  "@monthly": "0 0 1 * *",
};
const list = new Intl.ListFormat("en-GB");

export const zoneOf = ({ timeZone }: Schedule) => timeZone || "UTC";

export function describeTiming({ timing }: Schedule): string {
  if (timing.case === "cron") return describeCron(timing.value) ?? `Cron ${timing.value}`;
  return `Every ${period(lengthMs(timing.value)).replace(/^1 /, "")}`;
}

/** Puts the common expressions into words. It leaves the others alone, since a rough reading would mislead. */
function describeCron(cron: string): string | undefined {
  const [minute = "", hour = "", day = "", month, weekday = ""] = (named[cron] ?? cron).trim().split(/\s+/);
  if (month !== "*") return undefined;
  if (hour === "*" && day === "*" && weekday === "*") return describeHourly(minute);
  if (!/^\d+$/.test(minute) || !/^\d+(,\d+)*$/.test(hour)) return undefined;
  const times = list.format(
    hour.split(",").map((each) => `${each.padStart(2, "0")}:${minute.padStart(2, "0")}`),
  );
  if (weekday !== "*") {
    const days = day === "*" && describeWeekdays(weekday);
    return days ? `${days} at ${times}` : undefined;
  }
  if (day === "*") return `Every day at ${times}`;
  if (day === "L") return `The last day of each month at ${times}`;
  return Number(day) <= 28 ? `Day ${day} of each month at ${times}` : undefined;
}

function describeHourly(minute: string): string | undefined {
  if (minute === "*") return "Every minute";
  if (/^\d+$/.test(minute)) return `Every hour at :${minute.padStart(2, "0")}`;
  const step = Number(/^\*\/(\d+)$/.exec(minute)?.[1]);
  return 60 % step === 0 ? `Every ${plural(step, "minute")}` : undefined;
}

function describeWeekdays(field: string): string | undefined {
  const nameOf = (day: string) =>
    /^[0-7]$/.test(day)
      ? weekdays[Number(day) % 7]
      : weekdays.find((name) => name.slice(0, 3).toUpperCase() === day);
  const ranges = field
    .toUpperCase()
    .split(",")
    .map((range) => range.split("-").map(nameOf));
  // 0-7 is the whole week, and would read "Sunday to Sunday".
  if (ranges.some((ends) => ends.includes(undefined) || ends[0] === ends[1])) return undefined;
  return list.format(ranges.map((ends) => ends.join(" to ")));
}

/** Writes a time as the clocks of the schedule's zone show it. */
export function zonedTime(time: Timestamp | undefined, schedule: Schedule): string {
  const date = new Date(msOf(time));
  const options: Intl.DateTimeFormatOptions = {
    weekday: "short",
    day: "numeric",
    month: "short",
    year: "numeric",
    hour: "2-digit",
    minute: "2-digit",
    second: date.getUTCSeconds() === 0 ? undefined : "2-digit",
  };
  try {
    return date.toLocaleString("en-GB", { ...options, timeZone: zoneOf(schedule) });
  } catch {
    // The zone is newer than this browser.
    return `${date.toLocaleString("en-GB", { ...options, timeZone: "UTC" })} UTC`;
  }
}
