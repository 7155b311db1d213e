import { type RawBuilder, sql } from "kysely";
import type { Ddl } from "./database.js";

export interface OperationTables {
  nodes: NodeRow;
  usage_days: UsageDayRow;
}

/** A running node. Its id is the name under which it holds leases. */
export interface NodeRow {
  id: string;
  version: string;
  config_revision: string;
  slots: number;
  start_time: number;
  seen_time: number;
  /** When it counts as dead, unless it has reported again. */
  expire_time: number;
}

/** The sum of the lines that have left the usage outbox. Nothing deletes one. */
export interface UsageDayRow {
  /** YYYY-MM-DD in UTC. */
  day: string;
  tenant: string;
  agent_id: string;
  calls: number;
  estimated_calls: number;
  input_tokens: number;
  output_tokens: number;
  cached_input_tokens: number;
  reasoning_tokens: number;
  cost: number;
}

export function operationTables({
  key,
  clustered,
}: Pick<Ddl, "key" | "bytes" | "clustered">): RawBuilder<unknown>[] {
  return [
    sql`create table nodes (
      id ${key} not null primary key, version text not null, config_revision text not null, slots integer not null,
      start_time bigint not null, seen_time bigint not null, expire_time bigint not null
    ) ${clustered}`,

    sql`create table usage_days (
      day ${key} not null, tenant ${key} not null, agent_id ${key} not null, calls bigint not null,
      estimated_calls bigint not null, input_tokens bigint not null, output_tokens bigint not null,
      cached_input_tokens bigint not null, reasoning_tokens bigint not null, cost double precision not null,
      primary key (day, tenant, agent_id)
    ) ${clustered}`,
    sql`create index usage_days_by_tenant on usage_days (tenant, day, agent_id)`,
  ];
}
