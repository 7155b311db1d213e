import { Counter, Gauge, Histogram, type Registry } from "prom-client";

const quick = [0.001, 0.0025, 0.005, 0.01, 0.025, 0.05, 0.1, 0.25, 0.5, 1, 2.5, 10, 60];
const slow = [0.01, 0.05, 0.1, 0.25, 0.5, 1, 2.5, 5, 10, 30, 60, 120, 300, 1800];
const human = [1, 10, 30, 60, 300, 900, 3600, 14_400, 86_400, 604_800];

/** Registers every metric of one server. No label takes a value that a client or a model chose. */
export function instrumentsIn(registry: Registry) {
  const about = <Label extends string>(name: string, help: string, labelNames: Label[]) => ({
    name: `rota_${name}`,
    help,
    labelNames,
    registers: [registry],
  });
  const counter = <Label extends string>(name: string, help: string, labels: Label[]) =>
    new Counter(about(`${name}_total`, help, labels));
  const seconds = <Label extends string>(name: string, help: string, labels: Label[], buckets = slow) =>
    new Histogram({ ...about(`${name}_seconds`, help, labels), buckets });
  const gauge = (name: string, help: string) => new Gauge(about(name, help, []));

  return {
    rpcs: counter("rpcs", "RPCs that have ended.", ["method", "code"]),
    rpcDuration: seconds("rpc_duration", "How long an RPC took, or a stream was open.", ["method"], quick),

    turnsSubmitted: counter("turns_submitted", "Turns that were accepted.", ["agent"]),
    turnsStarted: counter("turns_started", "Turns that got their first slot.", ["agent"]),
    turnsEnded: counter("turns_ended", "Turns that ended.", ["agent", "outcome"]),
    turnFailures: counter("turn_failures", "Turns that failed, by cause.", ["agent", "reason"]),
    turnRecoveries: counter("turn_recoveries", "Turns taken over after a lost lease.", ["agent"]),
    turnDuration: seconds("turn_duration", "From accepting a turn to its end, waits included.", ["agent"]),
    queueWait: seconds("queue_wait", "From accepting a turn to its first slot.", ["agent"]),
    guardrailRefusals: counter("guardrail_refusals", "Input that a guardrail refused.", [
      "guardrail",
      "source",
    ]),

    webhookDeliveries: counter("webhook_deliveries", "Attempts at webhook deliveries, and those dropped.", [
      "outcome",
    ]),

    approvalsRequested: counter("approvals_requested", "Approvals that were opened.", ["kind"]),
    approvalsResolved: counter("approvals_resolved", "Approvals that were closed.", ["kind", "state"]),
    approvalWait: seconds("approval_wait", "How long an approval was pending.", ["kind"], human),

    modelCalls: counter("model_calls", "Calls to models, each retry included.", ["model", "outcome"]),
    modelDuration: seconds("model_call_duration", "How long a call to a model took.", ["model"]),
    modelTokens: counter("model_tokens", "Tokens, each under one type.", ["agent", "model", "type"]),
    modelCost: counter("model_cost", "Cost, in the currency of the models' prices.", ["agent", "model"]),

    toolCalls: counter("tool_calls", "Tool calls that got their result, run or not.", ["agent", "outcome"]),
    toolDuration: seconds("tool_run_duration", "How long an attempt at a call ran on this node.", [
      "tool",
      "outcome",
    ]),
    checks: counter("checks", "Previews and verifications that ended.", ["agent", "kind", "outcome"]),
    checkDuration: seconds("check_run_duration", "How long an attempt at a check ran on this node.", [
      "tool",
      "outcome",
    ]),
    unknownOutcomes: counter("unknown_outcomes", "Attempts that got no answer, by how they were settled.", [
      "agent",
      "settled",
    ]),

    slots: gauge("slots", "Turns that this node can run at once."),
    slotsInUse: gauge("slots_in_use", "Turns that this node is running."),
    databaseUp: gauge("database_up", "1 if this scrape could read the database."),
    queuedTurns: gauge("turns_queued", "Turns in the cluster that are queued."),
    readyTurns: gauge("turns_ready", "Queued turns in the cluster that lack only a slot."),
    queueAge: gauge("queue_age_seconds", "The longest present wait for a slot in the cluster."),
    pendingApprovals: gauge("approvals_pending", "Approvals in the cluster that await a person."),
  };
}
