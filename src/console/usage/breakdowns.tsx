import { ChartColumn } from "lucide-react";
import type { DailyUsage } from "rota/client";
import { useRead } from "../api/calls.js";
import { polled } from "../api/upkeep.js";
import { Pager, usePageToken } from "../ui/pager.js";
import { Empty, Loaded } from "../ui/states.js";
import { Table } from "../ui/table.js";
import { amount, CapShare, type Figures, figureColumns, Share, sumOf, sumsBy } from "./figures.js";
import { dayName, type Range, today } from "./range.js";

/** Each read of usage goes through all the calls since the last sweep. */
export const slowlyPolled = { ...polled, refetchInterval: 30_000 };

const none = (
  <Empty
    icon={ChartColumn}
    title="No usage on these days"
    hint="Each model call is counted as soon as it ends."
  />
);

export const ByDay = ({ days }: { days: DailyUsage[] }) => (
  <Sums heading="Day (UTC)" rows={sumsBy(days, "day").reverse()} nameOf={dayName} />
);

export const ByAgent = ({ days }: { days: DailyUsage[] }) => (
  <Sums
    heading="Agent"
    rows={sumsBy(days, "agentId").sort((a, b) => b.cost - a.cost)}
    nameOf={(id) => id || "No agent"}
  />
);

function Sums({ heading, rows, nameOf }: { heading: string; rows: Figures[]; nameOf(name: string): string }) {
  const highest = Math.max(...rows.map((row) => row.cost));
  const cell = (row: Figures) => (
    <span className="usage-name">
      {nameOf(row.name)} <Share share={row.cost / highest} />
    </span>
  );
  return (
    <Table
      label="Usage"
      rows={rows}
      keyOf={({ name }) => name}
      empty={none}
      columns={[{ name: heading, cell }, ...figureColumns]}
    />
  );
}

export function ByUser({ range, dailyCap }: { range: Range; dailyCap: number }) {
  const request = { ...range, pageSize: 25, pageToken: usePageToken() };
  const query = useRead(
    ["user usage", request],
    (rota, call) => rota.operator.listUserUsage(request, call),
    slowlyPolled,
  );
  const nobody = (
    <span className="two-lines">
      No user <small>Also erased users, and usage that is no longer kept by user</small>
    </span>
  );
  return (
    <Loaded query={query}>
      {({ users, nextPageToken }) => (
        <>
          <Table<Figures & { spent: number }>
            label="Usage"
            rows={users.map((user) => ({ ...sumOf(user.userId, [user]), spent: user.lastDayCost }))}
            keyOf={({ name }) => name}
            empty={none}
            columns={[
              { name: "User", cell: ({ name }) => name || nobody },
              ...figureColumns,
              dailyCap > 0 &&
                range.lastDay === today() && {
                  name: "Today's cap",
                  kind: "figure",
                  cell: ({ name, spent }) =>
                    name ? (
                      <span className="usage-cost">
                        {amount(spent)} of {amount(dailyCap)} <CapShare spent={spent} cap={dailyCap} />
                      </span>
                    ) : null,
                },
            ]}
          />
          <Pager next={nextPageToken} />
        </>
      )}
    </Loaded>
  );
}
