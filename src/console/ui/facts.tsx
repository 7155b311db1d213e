import { Fragment, type ReactNode } from "react";

/** A list of named values, which leaves out the empty ones. */
export function FactList({ facts, className }: { facts: Record<string, ReactNode>; className: string }) {
  return (
    <dl className={`facts ${className}`}>
      {Object.entries(facts)
        .filter(([, value]) => value)
        .map(([name, value]) => (
          <Fragment key={name}>
            <dt>{name}</dt>
            <dd className="as-written">{value}</dd>
          </Fragment>
        ))}
    </dl>
  );
}
