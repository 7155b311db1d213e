import "./usage.css";
import { useState } from "react";
import type { DailyUsage } from "rota/client";
import { useSearchParams } from "wouter";
import { readPages, useRead } from "../api/calls.js";
import { useConnection } from "../api/connection.js";
import { PageHeader } from "../common/page-header.js";
import { Button } from "../ui/button.js";
import { count } from "../ui/format.js";
import { useOutcome } from "../ui/outcome.js";
import { Segments } from "../ui/segments.js";
import { Stat } from "../ui/stat.js";
import { Loaded, Notice } from "../ui/states.js";
import { ByAgent, ByDay, ByUser, slowlyPolled } from "./breakdowns.js";
import { Caps, SetCaps } from "./caps.js";
import { costText, sumOf, unpricedText } from "./figures.js";
import { type Range, RangePicker, rangeOf } from "./range.js";

const groupings = [
  ["day", "By day"],
  ["agent", "By agent"],
  ["user", "By user"],
] as const;

/** The API has a row for each day and agent, and a range is summed from at most this many. */
const maxRows = 20_000;

export function Usage() {
  const { caller } = useConnection();
  const [outcome, report] = useOutcome();
  const [isSetting, setIsSetting] = useState(false);
  const range = rangeOf(useSearchParams()[0]);
  const query = useRead(["tenant"], (rota, call) => rota.operator.getTenant({}, call), slowlyPolled);
  const tenant = query.data?.tenant;
  return (
    <>
      <PageHeader title="Usage">
        <span className="spacer" />
        {caller.canOperate && tenant && <Button onClick={() => setIsSetting(true)}>Set caps</Button>}
      </PageHeader>
      <div className="page">
        <div className="column wide">
          <Loaded query={query}>{() => tenant && <Caps tenant={tenant} />}</Loaded>
          <RangePicker />
          {range.lastDay < range.firstDay ? (
            <Notice tone="warn">The last day is before the first.</Notice>
          ) : (
            <Spent range={range} dailyCap={tenant?.userDailyCostLimit ?? 0} />
          )}
        </div>
      </div>
      {outcome}
      {isSetting && tenant && <SetCaps tenant={tenant} report={report} onClose={() => setIsSetting(false)} />}
    </>
  );
}

function Spent({ range, dailyCap }: { range: Range; dailyCap: number }) {
  const { tenant } = useConnection().caller;
  const [params, setParams] = useSearchParams();
  const by = groupings.find(([each]) => each === params.get("by"))?.[0] ?? "day";
  const group = (next: string) =>
    setParams(
      new URLSearchParams([
        ...[...params].filter(([name]) => name === "from" || name === "to"),
        ["by", next],
      ]),
    );
  const query = useRead(
    ["usage", range],
    (rota, call) =>
      readPages(
        // Without the tenant, an operator would be given every tenant's usage.
        (pageToken) => rota.operator.listUsage({ tenant, ...range, pageSize: 1000, pageToken }, call),
        (page) => page.days,
        (days) => days.length >= maxRows,
      ),
    slowlyPolled,
  );
  return (
    <Loaded query={query}>
      {({ items: days, hasMore }) =>
        hasMore ? (
          <Notice tone="warn">
            This range is too long to add up here. Choose fewer days, or use <code>rota usage</code>.
          </Notice>
        ) : (
          <>
            <Totals days={days} />
            <Segments label="Grouping" value={by} options={groupings} onChange={group} />
            {by === "day" && <ByDay days={days} />}
            {by === "agent" && <ByAgent days={days} />}
            {by === "user" && <ByUser range={range} dailyCap={dailyCap} />}
            <small>
              Costs are in the currency of the server's prices; list prices are in US dollars. A call is
              unpriced if its model has no prices, or prices of 0, and what its provider may charge is not
              counted. A ~ marks an estimate.
            </small>
          </>
        )
      }
    </Loaded>
  );
}

function Totals({ days }: { days: DailyUsage[] }) {
  const total = sumOf("", days);
  return (
    <dl className="card stats" aria-label="Totals">
      <Stat name="Cost" value={costText(total)}>
        {unpricedText(total)}
      </Stat>
      <Stat name="Model calls" value={count(total.calls)} />
      <Stat name="Tokens in" value={count(total.inputTokens)} />
      <Stat name="Tokens out" value={count(total.outputTokens)} />
    </dl>
  );
}
