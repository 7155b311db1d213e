declare module "../../engine/db/tables.js" {
  interface Tables {
    usage_outbox: UsageRow;
    usage_days: UsageDayRow;
    usage_version_days: UsageVersionDayRow;
    usage_user_days: UsageUserDayRow;
    spending_caps: CapsRow;
    spending_totals: TotalRow;
    spending_alerts: AlertRow;
  }
}

export const counts = [
  "input_tokens",
  "output_tokens",
  "cached_input_tokens",
  "cache_write_tokens",
  "reasoning_tokens",
  "cost",
] as const;

type Counts = Record<(typeof counts)[number], number>;

/** A model call that is not yet in a chunk. Its id sorts by time, so that a commit writes to one database page. */
export interface UsageRow extends Counts {
  id: string;
  tenant: string;
  /** ISO 8601 in UTC, which begins with its day. */
  call_time: string;
  session_id: string | null;
  turn_id: string | null;
  sequence: number | null;
  agent_id: string | null;
  /** Null for an agent as rota.yaml has it. */
  agent_version_id: string | null;
  user_id: string | null;
  purpose: string;
  model: string | null;
  estimated: 0 | 1;
  tally: (typeof tallyStates)[keyof typeof tallyStates];
}

/** Whether a call's cost is in `spending_totals`. Only a capped tenant's calls are `due`, and so in an index. */
export const tallyStates = { atSweep: 0, due: 1, done: 2 } as const;

/** A day's total of the calls that have left the outbox. These rows are never deleted. */
export interface UsageDayRow extends Counts {
  /** YYYY-MM-DD in UTC. */
  day: string;
  tenant: string;
  agent_id: string;
  calls: number;
  estimated_calls: number;
  /** The calls that used tokens and cost nothing. */
  unpriced_calls: number;
}

/** The part of a day's total that one stored version of the agent spent. The rest is the agent's as rota.yaml has it. */
export interface UsageVersionDayRow extends UsageDayRow {
  agent_version_id: string;
}

/** The part of a tenant's day that one user spent. */
export interface UsageUserDayRow extends Omit<UsageDayRow, "agent_id"> {
  user_id: string;
}

/** The caps of a tenant that has any. 0 means that it lacks that one. */
export interface CapsRow {
  tenant: string;
  monthly: number;
  user_daily: number;
}

/** The cost of the tallied calls of a user's day or, if `user_id` is empty, of a tenant's month. */
export interface TotalRow {
  tenant: string;
  /** YYYY-MM-DD or YYYY-MM, in UTC. */
  period: string;
  user_id: string;
  cost: number;
  /** When the period ends. It is 0 in a month that a migration filled in, until a call is added to that. */
  reset_time: number;
}

/** Says that the webhooks of this `type` have been sent for a period and a cap. */
export interface AlertRow extends Omit<TotalRow, "cost"> {
  cap: number;
  type: string;
}
