import type { Head } from "../session/head.js";
import type { Profile } from "./changes.js";
import type { Write } from "./database.js";
import type { SizedEvent } from "./events.js";
import { headToRow, runnableRow } from "./heads.js";
import type { FromCaller } from "./submission.js";
import type { RunnableRow, SessionRow } from "./tables.js";

/** A session within a batch. */
export interface OpenSession {
  head: Head;
  /** The head that the database holds. */
  readonly stored?: Head;
  readonly created?: FromCaller["create"];
  readonly events: SizedEvent[];
  claimed: boolean;
}

/** What must be written to the sessions' own rows and to their places in the schedule. */
export function sessionWrites(
  sessions: Iterable<OpenSession>,
  profiles: ReadonlyMap<string, Profile>,
  nowMs: number,
): Write[] {
  const inserts: SessionRow[] = [];
  const updates = new Map<string, Partial<SessionRow>[]>();
  const scheduled: RunnableRow[] = [];
  const unscheduled: { id: string }[] = [];
  for (const { head, stored, created, events } of sessions) {
    if (head === stored) continue;
    if (created) {
      inserts.push(newRow(head, created, nowMs));
    } else {
      const row = { ...headToRow(head), ...profiles.get(head.sessionId) };
      if (events.length > 0) Object.assign(row, { update_time: nowMs });
      // The rows of one write have the same columns.
      const columns = Object.keys(row).join();
      updates.set(columns, [...(updates.get(columns) ?? []), row]);
    }
    const place = runnableRow(head);
    const before = stored && runnableRow(stored);
    if (place && !(before && isSamePlace(place, before))) scheduled.push(place);
    if (!place && !created && (before || !stored)) unscheduled.push({ id: head.sessionId });
  }
  return [
    { action: "insert", table: "sessions", rows: inserts },
    ...[...updates.values()].map((rows): Write => ({ action: "update", table: "sessions", rows })),
    { action: "upsert", table: "runnable", rows: scheduled },
    { action: "delete", table: "runnable", rows: unscheduled },
  ];
}

function newRow(head: Head, created: NonNullable<FromCaller["create"]>, nowMs: number): SessionRow {
  return {
    ...headToRow(head),
    tenant: head.tenant,
    agent_id: head.agentId,
    user_id: head.userId,
    project_id: created.projectId,
    external_id: created.externalId || null,
    title: created.title,
    labels: JSON.stringify(created.labels),
    create_time: nowMs,
    update_time: nowMs,
  };
}

function isSamePlace(a: RunnableRow, b: RunnableRow): boolean {
  return a.turn_id === b.turn_id && a.owner === b.owner && a.wake_time === b.wake_time;
}
