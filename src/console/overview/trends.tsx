import { useSearchParams } from "wouter";
import { readPages, useRead } from "../api/calls.js";
import { useConnection } from "../api/connection.js";
import { count, dotted, duration, msOf, plural } from "../ui/format.js";
import { Segments } from "../ui/segments.js";
import { Loaded } from "../ui/states.js";
import { bucketsOf, statsOf } from "./buckets.js";
import { Chart } from "./chart.js";

const ranges = [
  ["5", "5 min"],
  ["60", "1 hour"],
  ["1440", "24 hours"],
] as const;

/** The API has no time series, so the charts are computed from the newest turns, up to about this many. */
const maxTurns = 2000;

function useRecentTurns(minutes: number) {
  return useRead(
    ["recent turns", minutes],
    async (rota, call) => {
      const toMs = Date.now();
      const sinceMs = toMs - minutes * 60_000;
      let pages = 0;
      const { items, hasMore } = await readPages(
        (pageToken) => rota.turns.listTurns({ pageSize: 500, pageToken }, call),
        (page) => page.turns,
        (turns) => ++pages >= 8 || turns.length >= maxTurns || msOf(turns.at(-1)?.createTime) < sinceMs,
      );
      const fromMs = hasMore
        ? Math.max(sinceMs, Math.min(msOf(items.at(-1)?.createTime), toMs - 1000))
        : sinceMs;
      const turns = items.filter(({ createTime }) => msOf(createTime) >= fromMs);
      return {
        buckets: bucketsOf(turns, fromMs, toMs),
        total: statsOf(turns),
        cutMs: fromMs > sinceMs && toMs - fromMs,
      };
    },
    { refetchInterval: 15_000, placeholderData: (previous) => previous },
  );
}

export function Trends() {
  const { caller } = useConnection();
  const [search, setSearch] = useSearchParams();
  const [minutes] = ranges.find(([each]) => each === search.get("minutes")) ?? ranges[1];
  const setMinutes = (next: string) => setSearch({ minutes: next }, { replace: true });
  const query = useRecentTurns(Number(minutes));
  return (
    <>
      <div className="actions">
        <h2 className="eyebrow spacer">Recently, in {caller.tenant}</h2>
        <Segments label="Range" value={minutes} options={ranges} onChange={setMinutes} />
      </div>
      <Loaded query={query}>
        {({ buckets, total, cutMs }) => (
          <>
            <div className="charts">
              <Chart
                name="Throughput"
                buckets={buckets}
                total={total}
                headline={({ turns, failed }) => [plural(turns, "turn"), `${count(failed)} failed`]}
                series={[
                  { name: "Turns", kind: "main", of: ({ turns }) => turns },
                  { name: "Failed", kind: "failed", of: ({ failed }) => failed },
                ]}
                format={count}
              />
              <Chart
                name="Latency, waits included"
                buckets={buckets}
                total={total}
                headline={({ medianMs, p95Ms = 0 }) =>
                  medianMs === undefined
                    ? ["–", "none completed"]
                    : [duration(medianMs), dotted("median", `p95 ${duration(p95Ms)}`)]
                }
                series={[
                  { name: "p95", kind: "faint", of: ({ p95Ms = 0 }) => p95Ms },
                  { name: "Median", kind: "main", of: ({ medianMs = 0 }) => medianMs },
                ]}
                format={duration}
              />
            </div>
            {cutMs && (
              <small>
                The charts hold the newest {plural(total.turns, "turn")}, which go back {duration(cutMs)}. For
                more, scrape /metrics.
              </small>
            )}
          </>
        )}
      </Loaded>
    </>
  );
}
