import type { ReactNode } from "react";

/** One figure, within a `<dl className="card stats">`. */
export function Stat({ name, value, children }: { name: string; value: ReactNode; children?: ReactNode }) {
  return (
    <div>
      <dt>{name}</dt>
      <dd className="figure">{value}</dd>
      {children && <dd className="footnote">{children}</dd>}
    </div>
  );
}
