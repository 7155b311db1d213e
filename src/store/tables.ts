/** The rows, as both databases hold them. Times are milliseconds since 1970 on the database's clock. */
export interface Tables {
  sessions: SessionRow;
  runnable: RunnableRow;
  events: EventRow;
  turns: TurnRow;
  approvals: ApprovalRow;
  offered_calls: OfferedCallRow;
  labels: LabelRow;
  requests: RequestRow;
  agent_revisions: { id: string; definition: string };
  /** Each running node's latest transaction, from which it learns whether one in doubt was committed. */
  commit_marks: { id: string; mark: string; write_time: number };
  migrations: { version: number; oldest_reader: number };
}

export interface SessionRow {
  id: string;
  tenant: string;
  agent_id: string;
  user_id: string;
  project_id: string;
  external_id: string | null;
  entry_agent_id: string;
  /** For a child, the session that delegated. */
  parent_id: string | null;
  /** A `Session` that has only its tools and origin. */
  spec: Uint8Array;
  state_json: string;
  title: string;
  /** A JSON object. */
  labels: string;
  create_time: number;
  update_time: number;
  /** `update_time` in coarse steps, so that its index is seldom written. */
  update_period: number;
  /** The counts and preview that lists show, as JSON. */
  overview: string;
  last_sequence: number;
  /** Where a reader of the transcript picks up the stream: before the draft's first delta, if there is one. */
  resume_sequence: number;
  active_turn_id: string;
  epoch: number;
  /** The rest of the head, as JSON. */
  head: string;
}

/** One for each session that needs a node, has one, or has a deadline. Its id is the session's. */
export interface RunnableRow {
  id: string;
  tenant: string;
  priority: number;
  turn_id: string;
  /** 1 if it needs a slot. */
  ready: 0 | 1;
  /** Its earliest deadline, which any node may see to. */
  timer_time: number | null;
  /** The node that holds the lease. */
  owner: string | null;
  /** When the lease expires. */
  wake_time: number | null;
  /** The head's format, so that a node does not claim what it cannot read. */
  format: number;
}

export interface EventRow {
  session_id: string;
  sequence: number;
  tenant: string;
  turn_id: string;
  create_time: number;
  /** 1 for a message, 2 for another event that shapes what a model is sent, and 0 for the rest. */
  context: number;
  /** An `Event` that has only its payload. */
  body: Uint8Array;
}

export interface TurnRow {
  id: string;
  tenant: string;
  session_id: string;
  agent_id: string;
  queue_order: number;
  state: number;
  /** Two halves of a `Turn`, so that a change of state needs no read: what was submitted, and the rest. */
  spec: Uint8Array;
  status: Uint8Array;
}

export interface ApprovalRow {
  id: string;
  tenant: string;
  session_id: string;
  turn_id: string;
  state: number;
  /** An `Approval`. */
  body: Uint8Array;
}

/** A call to a caller's tool that no worker has claimed. */
export interface OfferedCallRow {
  id: string;
  tenant: string;
  session_id: string;
  name: string;
}

/** One label of the session or turn `id`. A child's approval has one, with an empty key, for each ancestor. */
export interface LabelRow {
  id: string;
  tenant: string;
  /** The key and value as a JSON array. */
  label: string;
}

export interface RequestRow {
  tenant: string;
  /** The caller's id as a JSON string, which any text column can hold. */
  request_id: string;
  digest: string;
  resource_id: string;
  create_time: number;
}
