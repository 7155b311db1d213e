import "./table.css";
import { type ReactNode, useState } from "react";
import { useSearch } from "wouter";

export interface Column<Row> {
  name: string;
  cell(row: Row): ReactNode;
  /** A figure is set to the right. Actions are too, and their column shows no name. */
  kind?: "figure" | "actions";
}

interface Props<Row> {
  label: string;
  rows: readonly Row[];
  keyOf(row: Row): string;
  /** The first names the row. A `false` is left out. */
  columns: readonly (Column<Row> | false)[];
  /** Shown in place of a table with no rows. */
  empty: ReactNode;
}

/**
 * A table whose rows become small cards on a narrow page. While the pointer is over it, the rows keep their places:
 * one that has gone is dimmed, and a new one joins the end.
 */
export function Table<Row>(props: Props<Row>) {
  // Another page or filter is another list, of which no row is held.
  return <HeldTable key={useSearch()} {...props} />;
}

function HeldTable<Row>({ label, rows, keyOf, columns, empty }: Props<Row>) {
  const [held, setHeld] = useState<readonly Row[]>();
  const current = new Map(rows.map((row) => [keyOf(row), row]));
  const shown = new Map([...(held ?? []).map((row) => [keyOf(row), row] as const), ...current]);
  if (held && shown.size > held.length) setHeld([...shown.values()]);
  if (shown.size === 0) return empty;
  const used = columns.filter((column) => column !== false);
  return (
    <div
      className="card data-table"
      onPointerEnter={() => setHeld(rows)}
      onPointerLeave={() => setHeld(undefined)}
    >
      <table aria-label={label}>
        <thead>
          <tr>
            {used.map(({ name, kind }) => (
              <th key={name} scope="col" data-column={kind}>
                <span>{name}</span>
              </th>
            ))}
          </tr>
        </thead>
        <tbody>
          {[...shown].map(([key, row]) => (
            <tr key={key} inert={!current.has(key)}>
              {used.map(({ name, kind, cell }) => (
                <td key={name} data-column={kind} data-name={name}>
                  {cell(row)}
                </td>
              ))}
            </tr>
          ))}
        </tbody>
      </table>
    </div>
  );
}
