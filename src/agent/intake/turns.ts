import { create } from "@bufbuild/protobuf";
import { timestampMs } from "@bufbuild/protobuf/wkt";
import {
  BusyPolicy,
  BusyPolicySchema,
  ErrorReason,
  NewSessionSchema,
  type Replay,
  type Session,
  SessionSchema,
  type SubmitTurnRequest,
  SubmitTurnRequestSchema,
  type Turn,
} from "../../base/contract.js";
import { newId } from "../../base/ids.js";
import { laterLimits } from "../../base/limits.js";
import { textPart } from "../../base/parts.js";
import { Refusal } from "../../base/refusal.js";
import { checkEnum, checkId, checkLabels, checkName, invalid } from "../../base/validate.js";
import type { Queries } from "../../engine/db/database.js";
import { readHead } from "../../engine/log/queries/heads.js";
import { getSession } from "../../engine/log/queries/sessions.js";
import { getTurn } from "../../engine/log/queries/turns.js";
import { requestRecord } from "../../engine/log/request-id.js";
import type { SubmitTurn } from "../../engine/session/commands/submission.js";
import type { Plain } from "../../engine/session/state/head.js";
import { queuedTurn } from "../../engine/session/state/views.js";
import type { Catalog } from "../catalog/catalog.js";
import type { Catalogs } from "../catalog/catalogs.js";
import type { Guardrails } from "./guardrails.js";
import { checkInput, checkOrigin, inputToStore, withCallAsInput } from "./input.js";
import { turnsLeft } from "./leaving.js";
import { checkRepeatable, replacedTurn, rerunRequest, steersOf } from "./replacing.js";
import type { Router } from "./routing.js";
import type { SessionSetups } from "./session-setup.js";
import { type Setup, withoutSecrets } from "./session-setup.js";
import { settingsOf } from "./settings.js";
import type { Queueing, Requester, TurnQueue } from "./turn-queue.js";

export type TurnSubmission = Queueing & { command: SubmitTurn };

const unknownSession = create(SessionSchema);
const noSettings = create(NewSessionSchema);

/** The session to restart: in place or, with a `setup`, as a new session. */
interface Restart {
  readonly session: Session;
  readonly setup?: Setup;
}

/** Accepts turns: checks and routes their input, and queues them. */
export class TurnIntake {
  constructor(
    private readonly catalogs: Catalogs,
    private readonly queries: Queries,
    private readonly router: Router,
    private readonly guardrails: Guardrails,
    private readonly setups: SessionSetups,
    private readonly queue: TurnQueue,
  ) {}

  /** Returns the checked and routed submission for a turn. Nothing is stored until it is passed to `submit`. */
  async prepare(
    { tenant, token, traceparent }: Requester,
    given: Plain<SubmitTurnRequest> & { replay?: Replay; cause?: SubmitTurn["cause"] },
    restart?: Restart,
  ): Promise<TurnSubmission> {
    const { router, guardrails, queries } = this;
    const { catalog, agentId: triedAgentId } = await this.#catalogFor(tenant, given);
    const replaced = given.replaceTurnId ? await replacedTurn(queries, tenant, given) : undefined;
    const regenerates = replaced !== undefined && given.input.length === 0 && !given.toolCall;
    if (regenerates && token) checkRepeatable(replaced);
    const request = regenerates ? rerunRequest(replaced, given) : withCallAsInput(given);
    const requestedAgentId = triedAgentId ?? request.agentId;
    const { labels, priority, ifBusy, replaceTurnId, newSession } = request;
    checkFields(request);
    if (ifBusy === BusyPolicy.STEER && request.sessionId)
      await checkSteerable(queries, tenant, request.sessionId);
    const { leaveSessionIds } = request;
    const left =
      leaveSessionIds.length > 0
        ? await turnsLeft(queries, tenant, leaveSessionIds, request.sessionId)
        : undefined;
    // A turn that replaces a replay is a replay too. Otherwise re-running a replayed refund would really refund.
    const settings = await settingsOf(catalog, {
      ...request,
      replay: given.replay ?? replaced?.settings?.replay,
      leftTurnIds: left?.map(({ turnId }) => turnId) ?? [],
    });
    if (!regenerates) checkInput(request.input);
    const turnId = newId();
    const digested = { ...given, newSession: newSession && withoutSecrets("new_session.", newSession) };
    const record = requestRecord(
      SubmitTurnRequestSchema,
      { ...digested, $typeName: SubmitTurnRequestSchema.typeName },
      turnId,
    );

    const existingId = replaced?.sessionId ?? request.sessionId;
    const setup = existingId
      ? undefined
      : (restart?.setup ??
        (await this.setups.fromRequest(tenant, "new_session.", newSession ?? noSettings, record)));
    const sessionId = setup?.submission.sessionId ?? checkId("session", existingId);
    // If no route or guardrail needs the session, skip the read: the commit looks up the session's agent.
    const session =
      restart?.session ??
      setup?.submission.create ??
      (router.hasRules ? (await getSession(queries, tenant, sessionId)).session : unknownSession);
    // A steer goes to the active turn's agent or, should that turn end first, to the routed one.
    const steers = ifBusy === BusyPolicy.STEER && session.activeTurnId;
    const active = steers ? await getTurn(queries, tenant, session.activeTurnId) : undefined;
    const facts = { tenant, requestedAgentId, input: request.input, labels, session };
    const routing = await guardrails.admit(facts, active?.agentId);

    const { parts: input, unstored } = regenerates
      ? { parts: request.input, unstored: [] }
      : await inputToStore(request.input);
    await guardrails.checkFiles(facts, input, [active?.agentId, routing.agentId]);
    if (setup?.history?.length)
      await this.checkHistory({ tenant, token }, setup, [routing.agentId, session.agentId]);
    const kept = replaced && (await steersOf(queries, replaced));
    await guardrails.checkSteers(facts, kept ?? [], routing.agentId);
    const model = catalog.models.get(settings?.overrides?.model ?? "");
    const command: SubmitTurn = {
      type: "submitTurn",
      turnId,
      agents: catalog.agents,
      triesVersionId: given.agentVersionId,
      traceparent,
      origin: request.origin,
      routing,
      input,
      labels,
      priority,
      ifBusy,
      settings,
      unpricedModel: model !== undefined && !model.prices,
      replaceTurnId,
      startMs: startOf(request),
      cause: given.cause,
      steers: kept,
      left,
      restart: restart !== undefined,
      changes: setup?.changes,
      history: setup?.history,
    };
    const rest = { token, unstored: [...(setup?.unstored ?? []), ...unstored] };
    return { ...setup?.submission, ...rest, tenant, sessionId, command, request: record };
  }

  /** Returns the tenant's catalog or, for a request that names a version, one with that version and its agent's id. */
  async #catalogFor(
    tenant: string,
    { agentId, agentVersionId }: Plain<SubmitTurnRequest>,
  ): Promise<{ catalog: Catalog; agentId?: string }> {
    if (!agentVersionId) return { catalog: await this.catalogs.of(tenant) };
    const tried = await this.catalogs.trying(tenant, agentVersionId);
    if (agentId && agentId !== tried.agentId)
      throw invalid(
        "agent_version_id",
        `is a version of ${tried.agentId}, and not of the agent that agent_id names`,
      );
    return tried;
  }

  /** Commits a submission. Returns the new turn, the turn that it steered, or for a retry the original turn. */
  async submit(submission: TurnSubmission): Promise<Turn> {
    const { queries } = this;
    const receipt = await this.queue.enqueue(1, submission);
    if ("repeatOf" in receipt) return getTurn(queries, submission.tenant, receipt.repeatOf);
    const [first] = receipt.events;
    if (first?.payload.case === "turnSteered") return getTurn(queries, submission.tenant, first.turnId);
    return queuedTurn(receipt.events);
  }

  /** Applies the guardrails of the agents that may read a new session's imported messages. */
  checkHistory(
    { tenant, token }: Requester,
    { submission, history = [], unstored }: Setup,
    agentIds: readonly string[],
  ): Promise<void> {
    const facts = { tenant, requestedAgentId: "", input: [], labels: {}, session: submission.create };
    return this.guardrails.checkHistory(
      facts,
      { history, unstored, isFromPerson: token !== undefined },
      agentIds,
    );
  }

  /** Returns the commands for a new session's prompts, which all go to the agent that the first is routed to. */
  async promptTurns(
    { tenant, traceparent }: Requester,
    { submission: { create: session }, prompts }: Setup,
  ): Promise<SubmitTurn[]> {
    const shared = { agents: (await this.catalogs.of(tenant)).agents, traceparent };
    let { agentId } = session;
    const turns: SubmitTurn[] = [];
    for (const prompt of prompts) {
      const input = [textPart(prompt)];
      const routing = await this.guardrails.admit({
        tenant,
        requestedAgentId: "",
        input,
        labels: {},
        session: { ...session, agentId },
      });
      agentId = routing.agentId;
      const plain = { labels: {}, priority: 0, ifBusy: BusyPolicy.ENQUEUE, replaceTurnId: "" };
      turns.push({ type: "submitTurn", turnId: newId(), routing, input, ...shared, ...plain });
    }
    return turns;
  }
}

function startOf({
  startTime,
  ifBusy,
  replaceTurnId,
  agentVersionId,
}: Plain<SubmitTurnRequest>): number | undefined {
  if (!startTime) return undefined;
  if (replaceTurnId || (ifBusy !== BusyPolicy.UNSPECIFIED && ifBusy !== BusyPolicy.ENQUEUE))
    throw invalid(
      "start_time",
      "cannot be given with replace_turn_id, or with an if_busy other than ENQUEUE",
    );
  if (agentVersionId)
    throw invalid(
      "start_time",
      "cannot be given with agent_version_id: a booked turn runs the version that is published when it starts",
    );
  const startMs = timestampMs(startTime);
  if (startMs > Date.now() + laterLimits.aheadMs) throw invalid("start_time", "must be within the next year");
  return startMs;
}

function checkFields({
  agentId,
  labels,
  ifBusy,
  origin,
  sessionId,
  newSession,
  leaveSessionIds,
  startTime,
}: Plain<SubmitTurnRequest>): void {
  checkName("agent_id", agentId);
  checkLabels("labels", labels);
  checkEnum("if_busy", BusyPolicySchema, [ifBusy]);
  if (origin) checkOrigin(origin);
  if (leaveSessionIds.length > 0 && (startTime || ifBusy === BusyPolicy.STEER))
    throw invalid("leave_session_ids", "cannot be given with start_time or BUSY_POLICY_STEER");
  if (sessionId && newSession) throw invalid("new_session", "cannot be given with session_id");
  if (newSession?.config?.prompt)
    throw invalid("new_session.config.prompt", "is for CreateSession; give it as input");
}

/** Throws if the active turn replays a recording, because a replay's report is valid only for its bundle's input. */
async function checkSteerable(queries: Queries, tenant: string, sessionId: string): Promise<void> {
  const { turn } = await readHead(queries, tenant, checkId("session", sessionId));
  const replay = turn?.hasSettings && (await getTurn(queries, tenant, turn.id)).settings?.replay;
  if (!replay || replay.liveTools) return;
  const message = "The active turn replays a recording, and cannot be steered. Put the input in its bundle.";
  throw new Refusal(ErrorReason.WRONG_TURN_STATE, message, { active_turn_id: turn.id });
}
