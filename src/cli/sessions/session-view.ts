import {
  MatchField,
  MatchFieldSchema,
  OriginKindSchema,
  RoleSchema,
  type Session,
  SessionSchema,
  SessionStateSchema,
  TurnOutcome,
  TurnOutcomeSchema,
} from "../../client/index.js";
import { rotaCommand } from "../common/invocation.js";
import { commaList } from "../output/describe.js";
import { enumName, labelsOf, timeOf, type View } from "../output/print.js";
import { excerpt, visible } from "../output/printable.js";

export const sessionView: View<typeof SessionSchema> = {
  schema: SessionSchema,
  plural: "sessions",
  row: (session) => ({
    id: session.id,
    agent: session.agentId,
    state: describeState(session),
    turns: String(session.turnCount),
    msgs: String(session.messageCount),
    pending: String(session.pendingApprovalCount || ""),
    updated: timeOf(session.updateTime ?? session.createTime).slice(0, -3),
    title: excerpt(session.title, 24),
    "last message": session.lastMessagePreview,
  }),
  fields: (session) => ({
    id: session.id,
    title: session.title,
    agent: session.agentId,
    "entry agent": session.entryAgentId === session.agentId ? "" : session.entryAgentId,
    origin: describeOrigin(session),
    status: describeState(session),
    "active turn": session.activeTurnId,
    "last turn":
      session.lastTurnId && `${session.lastTurnId} (${enumName(TurnOutcomeSchema, session.lastTurnOutcome)})`,
    "pending approvals": String(session.pendingApprovalCount || ""),
    "background calls": session.backgroundCalls
      .map(({ name, turnId }) => `${visible(name)}; to cancel it: ${rotaCommand} turns cancel ${turnId}`)
      .join("\n"),
    user: session.userId,
    project: session.projectId,
    "external id": session.externalId,
    labels: labelsOf(session.labels),
    tools: session.tools.map(({ name }) => name).join(", "),
    config: describeConfig(session),
    state: session.stateJson,
    turns: String(session.turnCount),
    messages: String(session.messageCount),
    events: String(session.lastSequence),
    created: timeOf(session.createTime),
    updated: timeOf(session.updateTime),
    "last message": session.lastMessagePreview,
  }),
};

/** A search's results, which show what matched in place of the last message. */
export const matchView: typeof sessionView = {
  ...sessionView,
  row(session) {
    const { "last message": _, ...row } = sessionView.row(session);
    const { field = MatchField.UNSPECIFIED, role = 0, snippet = "" } = session.match ?? {};
    const place =
      field === MatchField.MESSAGE ? enumName(RoleSchema, role) : enumName(MatchFieldSchema, field);
    return { ...row, match: `${place}: ${snippet}` };
  },
};

function describeState({ state, awaitsApproval, lastTurnOutcome }: Session): string {
  const name = enumName(SessionStateSchema, state);
  if (awaitsApproval) return `${name} (approval)`;
  const endedBadly = lastTurnOutcome === TurnOutcome.FAILED || lastTurnOutcome === TurnOutcome.CANCELLED;
  return endedBadly ? `${name} (${enumName(TurnOutcomeSchema, lastTurnOutcome)})` : name;
}

/** Shows one truncated line for each key. `--json` prints the full config. */
function describeConfig({ config = {} }: Session): string {
  return Object.entries(config)
    .map(([key, value]) => excerpt(visible(`${key}: ${JSON.stringify(value)}`), 200))
    .join("\n");
}

function describeOrigin({ origin }: Session): string {
  if (!origin) return "";
  const { kind, sessionId, turnId } = origin;
  const source = `${enumName(OriginKindSchema, kind)} from session ${sessionId}`;
  return commaList(source, turnId && `turn ${turnId}`);
}
