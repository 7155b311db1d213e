import { create } from "@bufbuild/protobuf";
import { v7 as newId } from "uuid";
import {
  BusyPolicy,
  BusyPolicySchema,
  NewSessionSchema,
  type Session,
  SessionSchema,
  type SubmitTurnRequest,
  SubmitTurnRequestSchema,
  type Turn,
} from "../contract.js";
import type { Plain } from "../session/head.js";
import type { SubmitTurn } from "../session/submission.js";
import { queuedTurn } from "../session/views.js";
import { notFound } from "../store/not-found.js";
import { getSession } from "../store/sessions.js";
import type { FromCaller } from "../store/submission.js";
import { getTurn } from "../store/turns.js";
import type { Backend } from "./backend.js";
import { checkInput, storeInput } from "./input.js";
import { requestRecord } from "./request-id.js";
import { sessionToCreate, settingsOf } from "./settings.js";
import { checkEnum, checkId, checkLabels, checkName, invalid } from "./validate.js";

export type TurnSubmission = FromCaller & { command: SubmitTurn };

const unknownSession = create(SessionSchema);

/** The checked and routed submission for a turn. For a restart, `restarted` is the session as it begins again. */
export async function turnSubmission(
  backend: Backend,
  tenant: string,
  given: Plain<SubmitTurnRequest>,
  restarted?: Session,
): Promise<TurnSubmission> {
  const { catalog, router, queries, blobs } = backend;
  const replaced = given.replaceTurnId ? await replacedTurn(backend, tenant, given) : undefined;
  const regenerates = replaced !== undefined && given.input.length === 0;
  const request = regenerates ? repeating(replaced, given) : given;
  const { agentId: requestedAgentId, labels, priority, ifBusy, replaceTurnId } = request;
  checkName("agent_id", requestedAgentId);
  checkLabels("labels", labels);
  checkEnum("if_busy", BusyPolicySchema, [ifBusy]);
  if (request.sessionId && request.newSession)
    throw invalid("new_session", "cannot be given with session_id");
  const settings = settingsOf(catalog, request);
  if (!regenerates) checkInput(request.input);

  const existingId = replaced?.sessionId ?? request.sessionId;
  const toCreate = existingId
    ? undefined
    : (restarted ?? sessionToCreate("new_session.", request.newSession ?? create(NewSessionSchema)));
  const sessionId = toCreate ? newId() : checkId("session", existingId);
  // With no rules to read it, the session's own agent is left for the commit to look up.
  const session =
    restarted ??
    toCreate ??
    (router.hasRules ? (await getSession(queries, tenant, sessionId)).session : unknownSession);
  const facts = { requestedAgentId, input: request.input, labels, session };
  const { routing } = router.route(facts);
  // A steer goes to the active turn's agent or, should that turn end first, to the routed one.
  const steered =
    ifBusy === BusyPolicy.STEER && session.activeTurnId
      ? [await getTurn(queries, tenant, session.activeTurnId)]
      : [];
  for (const { agentId } of [...steered, routing]) {
    const refusal = router.refusal(facts, agentId);
    if (refusal) throw refusal;
  }

  const turnId = newId();
  const record = requestRecord(
    SubmitTurnRequestSchema,
    { ...given, $typeName: SubmitTurnRequestSchema.typeName },
    turnId,
  );
  const input = regenerates ? request.input : await storeInput(blobs, tenant, request.input);
  const model = catalog.models.get(settings?.overrides?.model ?? "");
  const unpricedModel = model !== undefined && !model.prices;
  const agents = catalog.current;
  return {
    tenant,
    sessionId,
    create: toCreate,
    command: {
      type: "submitTurn",
      turnId,
      agents,
      routing,
      input,
      labels,
      priority,
      ifBusy,
      settings,
      unpricedModel,
      replaceTurnId,
      restart: restarted !== undefined,
    },
    request: record,
  };
}

/** Commits a submission, and gives its turn: the new one, the one that it steered, or the one that it repeats. */
export async function submit({ committer, queries }: Backend, submission: TurnSubmission): Promise<Turn> {
  const receipt = await committer.submit(submission);
  if ("repeatOf" in receipt) return getTurn(queries, submission.tenant, receipt.repeatOf);
  const [first] = receipt.events;
  if (first?.payload.case === "turnSteered") return getTurn(queries, submission.tenant, first.turnId);
  return queuedTurn(receipt.events);
}

/** A request to run a turn again is that turn's own request, but for what it sets. */
function repeating(
  { input, routing, settings, labels, priority }: Turn,
  given: Plain<SubmitTurnRequest>,
): Plain<SubmitTurnRequest> {
  return {
    ...given,
    input,
    agentId: given.agentId || (routing?.requestedAgentId ?? ""),
    labels: { ...labels, ...given.labels },
    priority: given.priority || priority,
    contextJson: given.contextJson || (settings?.contextJson ?? ""),
    outputSchemaJson: given.outputSchemaJson || (settings?.outputSchemaJson ?? ""),
    overrides: given.overrides ?? settings?.overrides,
  };
}

async function replacedTurn(
  { queries }: Backend,
  tenant: string,
  request: Plain<SubmitTurnRequest>,
): Promise<Turn> {
  if (request.newSession || request.ifBusy === BusyPolicy.STEER) {
    throw invalid("replace_turn_id", "cannot be given with new_session or BUSY_POLICY_STEER");
  }
  const turn = await getTurn(queries, tenant, checkId("turn", request.replaceTurnId));
  if (request.sessionId && turn.sessionId !== request.sessionId) throw notFound("turn", turn.id);
  return turn;
}
