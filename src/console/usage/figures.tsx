import type { DailyUsage, UserUsage } from "rota/client";
import { cost, count, plural } from "../ui/format.js";
import type { Column } from "../ui/table.js";

/** What was spent on a day, by an agent or by a user. */
export interface Figures {
  name: string;
  calls: bigint;
  unpricedCalls: bigint;
  inputTokens: bigint;
  outputTokens: bigint;
  cost: number;
  isEstimated: boolean;
}

export function sumOf(name: string, rows: readonly (DailyUsage | UserUsage)[]): Figures {
  const sum = {
    name,
    calls: 0n,
    unpricedCalls: 0n,
    inputTokens: 0n,
    outputTokens: 0n,
    cost: 0,
    isEstimated: false,
  };
  for (const { modelCalls, unpricedCalls, usage } of rows) {
    sum.calls += modelCalls;
    sum.unpricedCalls += unpricedCalls;
    sum.inputTokens += usage?.inputTokens ?? 0n;
    sum.outputTokens += usage?.outputTokens ?? 0n;
    sum.cost += usage?.cost ?? 0;
    sum.isEstimated ||= usage?.estimated ?? false;
  }
  return sum;
}

export function sumsBy(days: readonly DailyUsage[], field: "day" | "agentId"): Figures[] {
  const groups = new Map<string, DailyUsage[]>(days.map((row) => [row[field], []]));
  for (const row of days) groups.get(row[field])?.push(row);
  return [...groups].map(([name, rows]) => sumOf(name, rows));
}

/** Writes a cost with at least two decimals, so that a column of them lines up. */
export function amount(value: number): string {
  const [whole, decimals = ""] = cost(value).split(".");
  return `${whole}.${decimals.padEnd(2, "0")}`;
}

/** Tokens with no cost have no price. A count of unpriced calls would miss those that 0.1.0 summed. */
const hasNoPrice = (sum: Figures) => sum.cost === 0 && sum.inputTokens + sum.outputTokens > 0n;

export const costText = (sum: Figures) =>
  hasNoPrice(sum) ? "No price" : `${sum.isEstimated ? "~" : ""}${amount(sum.cost)}`;

export const unpricedText = (sum: Figures) =>
  sum.unpricedCalls > 0n && !hasNoPrice(sum) ? `+ ${plural(sum.unpricedCalls, "unpriced call")}` : "";

export const figureColumns: Column<Figures>[] = [
  { name: "Calls", kind: "figure", cell: ({ calls }) => count(calls) },
  { name: "Tokens in", kind: "figure", cell: ({ inputTokens }) => <Exact value={inputTokens} /> },
  { name: "Tokens out", kind: "figure", cell: ({ outputTokens }) => <Exact value={outputTokens} /> },
  {
    name: "Cost",
    kind: "figure",
    cell: (sum) => (
      <span className="usage-cost">
        <b>{costText(sum)}</b>
        <small>{unpricedText(sum)}</small>
      </span>
    ),
  },
];

const Exact = ({ value }: { value: bigint }) => value.toLocaleString("en");

/** A bar that is filled to a share of its length. The figure is always written beside it. */
export function Share({ share, kind = "main" }: { share: number; kind?: "main" | "wait" | "failed" }) {
  return (
    <span className="usage-share" data-kind={kind}>
      <i style={{ width: `${Math.min(share || 0, 1) * 100}%` }} />
    </span>
  );
}

/** The server sends its webhook at the same 80%, and forgives a sum of floats the same shortfall. */
/** Says whether spending has reached a cap, or the share of it at which the server warns. A cap of 0 is none. */
export function capLevel(spent: number, cap: number): "under" | "near" | "reached" {
  const share = cap > 0 ? spent / cap : 0;
  return share >= 1 - 1e-9 ? "reached" : share >= 0.8 ? "near" : "under";
}

const capKinds = { under: "main", near: "wait", reached: "failed" } as const;

export function CapShare({ spent, cap }: { spent: number; cap: number }) {
  return <Share share={spent / cap} kind={capKinds[capLevel(spent, cap)]} />;
}
