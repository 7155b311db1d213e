import { toBinary } from "@bufbuild/protobuf";
import { ApprovalSchema, type Event, type SessionUpdated, type Turn, TurnSchema } from "../contract.js";
import type { Decision } from "../session/decide.js";
import { turnSpec } from "../session/views.js";
import type { Write } from "./database.js";
import { eventToRow, type SizedEvent, sized } from "./events.js";
import { labelRows } from "./labels.js";
import type { ApprovalRow, EventRow, LabelRow, RequestRow, SessionRow, TurnRow } from "./tables.js";

export type Profile = Partial<Pick<SessionRow, "title" | "labels">>;

/** The rows that follow from a batch's events. A row changed twice is written once. */
export class Changes {
  readonly requests: RequestRow[] = [];
  readonly profiles = new Map<string, Profile>();
  readonly #events: EventRow[] = [];
  readonly #turns = new Map<string, { spec?: Turn; status: Turn; tenant: string }>();
  readonly #approvals = new Map<string, ApprovalRow>();
  readonly #labels = new Map<string, LabelRow[]>();
  readonly #relabelled = new Set<string>();

  record({ head, events, status }: Decision): SizedEvent[] {
    const { tenant } = head;
    const turnId = events[0]?.turnId ?? "";
    if (status) this.#turns.set(turnId, { spec: this.#turns.get(turnId)?.spec, status, tenant });
    return events.map((event) => {
      const row = eventToRow(tenant, event);
      this.#events.push(row);
      this.#project(tenant, event);
      return sized(event, row);
    });
  }

  label(tenant: string, id: string, labels: Record<string, string>): void {
    this.#labels.set(id, labelRows(tenant, id, labels));
  }

  /** The changes to turns so far, which are then forgotten. */
  takeTurns(): Write[] {
    const inserts: TurnRow[] = [];
    const updates: Partial<TurnRow>[] = [];
    for (const [id, { spec, status, tenant }] of this.#turns) {
      const row = { id, state: status.state, status: toBinary(TurnSchema, status) };
      if (!spec) {
        updates.push(row);
        continue;
      }
      inserts.push({
        ...row,
        tenant,
        session_id: spec.sessionId,
        agent_id: spec.agentId,
        first_sequence: Number(spec.firstSequence),
        spec: toBinary(TurnSchema, spec),
      });
    }
    this.#turns.clear();
    return [
      { action: "insert", table: "turns", rows: inserts },
      { action: "update", table: "turns", rows: updates },
    ];
  }

  writes(): Write[] {
    return [
      ...this.takeTurns(),
      { action: "insert", table: "events", rows: this.#events },
      { action: "upsert", table: "approvals", rows: [...this.#approvals.values()] },
      { action: "delete", table: "labels", rows: [...this.#relabelled].map((id) => ({ id })) },
      { action: "insert", table: "labels", rows: [...this.#labels.values()].flat() },
      { action: "insert", table: "requests", rows: this.requests },
    ];
  }

  #project(tenant: string, event: Event): void {
    const { payload, sessionId, turnId } = event;
    if (payload.case === "turnQueued") {
      const turn = this.#turns.get(turnId);
      if (turn) turn.spec = turnSpec(event);
      this.label(tenant, turnId, payload.value.labels);
    } else if (payload.case === "approvalRequested" || payload.case === "approvalResolved") {
      const { approval } = payload.value;
      if (!approval) return;
      const { id, state } = approval;
      const body = toBinary(ApprovalSchema, approval);
      this.#approvals.set(id, { id, tenant, session_id: sessionId, turn_id: turnId, state, body });
    } else if (payload.case === "sessionUpdated") {
      this.#updateProfile(tenant, sessionId, payload.value);
    }
  }

  #updateProfile(tenant: string, id: string, { title, labels, updateMask }: SessionUpdated): void {
    const profile = this.profiles.get(id) ?? {};
    if (updateMask?.paths.includes("title")) profile.title = title;
    if (updateMask?.paths.includes("labels")) {
      profile.labels = JSON.stringify(labels);
      this.#relabelled.add(id);
      this.label(tenant, id, labels);
    }
    this.profiles.set(id, profile);
  }
}
