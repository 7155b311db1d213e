import { useSearchParams } from "wouter";
import { Segments } from "../ui/segments.js";

/** Days in UTC, as YYYY-MM-DD. */
export interface Range {
  firstDay: string;
  lastDay: string;
}

const dayOf = (ms: number) => new Date(ms).toISOString().slice(0, 10);
export const today = () => dayOf(Date.now());

const dayFormat = new Intl.DateTimeFormat("en-GB", {
  weekday: "short",
  day: "numeric",
  month: "short",
  year: "numeric",
  timeZone: "UTC",
});
export const dayName = (day: string) => dayFormat.format(Date.parse(day));

function presets() {
  const now = new Date();
  const inMonth = (ahead: number, day: number) =>
    dayOf(Date.UTC(now.getUTCFullYear(), now.getUTCMonth() + ahead, day));
  return {
    "This month": { firstDay: inMonth(0, 1), lastDay: today() },
    "Last month": { firstDay: inMonth(-1, 1), lastDay: inMonth(0, 0) },
    Today: { firstDay: today(), lastDay: today() },
  };
}

export function rangeOf(params: URLSearchParams): Range {
  const { firstDay, lastDay } = presets()["This month"];
  return { firstDay: params.get("from") ?? firstDay, lastDay: params.get("to") ?? lastDay };
}

export function RangePicker() {
  const [params, setParams] = useSearchParams();
  const range = rangeOf(params);
  const choose = ({ firstDay, lastDay }: Range, replace = false) => {
    const by = params.get("by");
    setParams({ ...(by && { by }), from: firstDay, to: lastDay }, { replace });
  };
  const offered = new Map(Object.entries(presets()));
  const chosen = [...offered].find(
    ([, each]) => each.firstDay === range.firstDay && each.lastDay === range.lastDay,
  );
  const dayField = (end: keyof Range, label: string) => (
    <input
      type="date"
      aria-label={label}
      max="9999-12-31"
      value={range[end]}
      onChange={({ target }) => target.value && choose({ ...range, [end]: target.value }, true)}
    />
  );
  return (
    <div className="actions">
      <Segments
        label="Days"
        value={chosen?.[0] ?? ""}
        options={[...offered.keys()].map((name) => [name, name])}
        onChange={(name) => choose(offered.get(name) ?? range)}
      />
      <span className="actions">
        {dayField("firstDay", "First day, in UTC")} to {dayField("lastDay", "Last day, in UTC")}{" "}
        <small>UTC</small>
      </span>
    </div>
  );
}
