/** For each guarantee, an edit to the source that takes its mechanism out: one for each, if it has several. */
export const mutants = {
  G1: {
    without: "reading the outcome of a commit in doubt",
    file: "src/engine/log/committer.ts",
    edit: ["if (committed && outcome) return outcome;", "if (outcome) return outcome;"],
  },
  G2: {
    without: "checking that buffered events follow the cursor",
    file: "src/engine/streams/subscription.ts",
    edit: ["gap < 0 ? ahead.length : gap", "ahead.length"],
  },
  G3: {
    without: "queueing behind the active turn",
    file: "src/engine/session/state/apply.ts",
    edit: ["if (head.turn) return { ...head, queued: head.queued + 1 };", ""],
  },
  G4: {
    without: "the retry rule",
    file: "src/agent/loop/calls/unanswered.ts",
    edit: ["if (rule.retrySafe) return true;", "return true;"],
  },
  G5: {
    without: "asking before a gated call",
    file: "src/engine/session/commands/calls.ts",
    edit: ["if (approved || granted) return undefined;", "return undefined;"],
  },
  G6: {
    without: "closing open calls when a turn ends",
    file: "src/engine/session/commands/endings.ts",
    edit: ["for (const call of transition.turn.calls)", "for (const call of [])"],
  },
  G7: {
    without: "recording request ids",
    file: "src/engine/log/request-id.ts",
    edit: ["if (!id) return undefined;", "return undefined;"],
  },
  G8: {
    without: "comparing epochs",
    likelySeed: 17,
    file: "src/engine/session/commands/leases.ts",
    edit: ["head.epoch === epoch &&", ""],
  },
  G9: {
    without: "forgetting a session that nobody follows",
    file: "src/engine/streams/feed.ts",
    edit: ["this.#bySession.delete(sessionId)", "undefined"],
  },
  G10: {
    without: "redacting what a tool's server says",
    file: "src/agent/tools/mcp/result.ts",
    edit: ["text: redact(", "text: ("],
  },
  G11: {
    without: "keeping the sequence at which a draft began",
    file: "src/engine/session/state/apply-to-turn.ts",
    edit: ["if (turn.draft?.messageId === value.messageId) return {};", ""],
    // Otherwise most deltas would not reach that line.
    also: ["if (isDelta(event) && turn.draft && nowMs - turn.clockMs < tickMs) return turn;", ""],
  },
  G12: {
    without: "the lines about effects",
    file: "src/agent/loop/context/effects.ts",
    edit: ["result && !result.noEffect &&", "false &&"],
  },
  G13: {
    without: "waiting out an outage",
    likelySeed: 4,
    file: "src/agent/loop/steps/model-gates.ts",
    edit: ["retries === undefined && patience > 0", "false"],
  },
  "G13-server": {
    without: "waiting for an MCP server",
    file: "src/agent/tools/mcp/server.ts",
    edit: ["(!settings.optional || call.isTask)", "call.isTask"],
  },
  "G14-handoff": {
    without: "the rules of the agent that handed over",
    likelySeed: 6,
    file: "src/agent/tools/policy.ts",
    edit: ["this.#rules.filter(({ matches }) => names.some(matches)).map((each) => each.rule)", "[]"],
  },
  "G14-grant": {
    without: "askWhen's precedence over a grant",
    file: "src/agent/tools/policy.ts",
    edit: ["grantable: !ask", "grantable: true"],
  },
  "G14-steer": {
    without: "comparing a steer's context with its turn's",
    likelySeed: 5,
    file: "src/engine/session/commands/submission.ts",
    edit: ["mayJoin(transition, settings)", "true"],
  },
  "G14-regenerate": {
    without: "asking before an effect is repeated",
    likelySeed: 17,
    file: "src/agent/loop/calls/judge.ts",
    edit: ["replacedEffects.has(callKey(call, rule.idempotencyArg))", "false"],
  },
  "G15-key": {
    without: "filling in the idempotency argument",
    file: "src/base/json/with-argument.ts",
    edit: ["applyEdits(text, modify(text, [name], value, {}))", "text"],
  },
  "G15-late": {
    without: "a second check, for a late write",
    file: "src/agent/loop/calls/unanswered.ts",
    edit: ["&& checks > 1", ""],
  },
  "G16-compare": {
    without: "comparing the preview with the approved one",
    file: "src/engine/session/commands/calls.ts",
    edit: ["call.preview?.digest !== call.approvedPreview.digest", "false"],
  },
  "G17-decision": {
    without: "refusing a decision that approveWhen does not allow",
    file: "src/rpc/services/who-may-decide.ts",
    edit: ["if (problem) throw", "if (false) throw"],
  },
  "G17-forSession": {
    without: "refusing a grant that the rule forbids",
    file: "src/engine/session/commands/approvals.ts",
    edit: ["if (forbidsGrant &&", "if (false &&"],
  },
  "G17-grant": {
    without: "holding a grant's giver to approveWhen",
    file: "src/agent/loop/calls/judge.ts",
    edit: ["&& !approverProblem(approveWhen, grant.approver, facts)", ""],
  },
  G18: {
    without: "keeping a check's end out of the transcript",
    file: "src/engine/session/commands/results.ts",
    edit: ["if (call.check) return finishCheck(transition, call.id, failedReading(text));", ""],
  },
  G19: {
    without: "comparing a booking's time with the clock",
    likelySeed: 5,
    file: "src/engine/session/commands/bookings.ts",
    edit: ["dueMs <= transition.context.nowMs", "true"],
  },
  "G20-once": {
    without: "forgetting a signal that has been taken",
    file: "src/engine/session/state/apply-later.ts",
    edit: ["sequence !== taken", "true"],
  },
  "G20-early": {
    without: "giving a call a signal that came before it",
    file: "src/engine/session/commands/sleeping.ts",
    edit: ["({ name }) => name === signal", "({ name, timeMs }) => name === signal && timeMs === nowMs"],
  },
  "G21-wake": {
    without: "waking a sleeper for a queued turn",
    file: "src/engine/session/commands/sleeping.ts",
    edit: ["if (head.queued === 0) return undefined;", "return undefined;"],
  },
  "G21-time": {
    without: "stopping the clock of a turn that sleeps",
    likelySeed: 11,
    file: "src/engine/session/state/apply-to-turn.ts",
    edit: [
      "const ran = isInSlot(turn)",
      "const ran = (isInSlot(turn) || turn.waitReason === WaitReason.SLEEP)",
    ],
  },
  G22: {
    without: "forgetting a background call that has been reported",
    file: "src/engine/session/state/apply-later.ts",
    edit: ["callId !== cause.id", "true"],
  },
  G23: {
    without: "the limit on wakes",
    file: "src/engine/session/commands/bookings.ts",
    edit: ["wakes < maxWakes", "true"],
  },
  G24: {
    without: "refusing an occurrence if its schedule has moved on",
    test: "schedules",
    file: "src/features/schedules/advance.ts",
    edit: ["row.job_id === planned.from.job_id && row.last_run === planned.from.last_run", "true"],
  },
};

/** Applies one mutant to the source as the test runner loads it. */
export function mutantPlugin(name) {
  const { file, edit, also = ["", ""] } = mutants[name] ?? {};
  const isMutated = (id) => name && id.endsWith(file);
  // The plugin is there even with no mutant, so that all runs share the cache of every other file's transform.
  return {
    name: "mutant",
    enforce: "pre",
    configureVitest: ({ experimental_defineCacheKeyGenerator: keyBy }) =>
      keyBy(({ id }) => (isMutated(id) ? name : "")),
    transform(source, id) {
      if (!isMutated(id)) return undefined;
      if (!source.includes(edit[0]) || !source.includes(also[0]))
        throw new Error(`${file} no longer has the code that mutant ${name} edits`);
      return source.replace(...edit).replace(...also);
    },
  };
}
