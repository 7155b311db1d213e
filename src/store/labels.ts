import { type Expression, type SqlBool, sql } from "kysely";
import type { LabelRow } from "./tables.js";

export function labelRows(tenant: string, id: string, labels: Record<string, string>): LabelRow[] {
  return Object.entries(labels).map((label) => ({ id, tenant, label: JSON.stringify(label) }));
}

/** True where each label is on the session or turn that one of `columns` names. */
export function hasLabels(
  tenant: string,
  labels: Record<string, string>,
  ...columns: ("id" | "session_id" | "turn_id")[]
): Expression<SqlBool> {
  const conditions = labelRows(tenant, "", labels).map(({ label }) => {
    const owners = sql`(select labels.id from labels where labels.tenant = ${tenant} and label = ${label})`;
    const matches = columns.map((column) => sql`${sql.ref(column)} in ${owners}`);
    return sql`(${sql.join(matches, sql` or `)})`;
  });
  return sql`${sql.join([sql`true`, ...conditions], sql` and `)}`;
}

/** Marks an approval as coming from a descendant of this session or turn. No caller's label has an empty key. */
export function ancestorLabel(id: string): string {
  return JSON.stringify(["", id]);
}
