import { hash } from "node:crypto";
import { fromJson, toJson } from "@bufbuild/protobuf";
import { readDefinition } from "../../agent/catalog/definition.js";
import { FoldedHistory, type History } from "../../agent/loop/context/history.js";
import { withFiles } from "../../agent/loop/steps/request.js";
import { requestFor, type StoredSetup } from "../../agent/loop/steps/step-request.js";
import type { Wire } from "../../agent/models/clients/wire.js";
import type { ModelRequest } from "../../agent/models/model.js";
import type { SessionFiles } from "../../agent/session-files.js";
import { make } from "../../base/codec/make.js";
import {
  EventSchema,
  type GetModelRequestRequest,
  type GetModelRequestResponse,
  type Memory,
  MessageSchema,
  Role,
  type SentRequest,
  type Turn,
} from "../../base/contract.js";
import { invalid } from "../../base/validate.js";
import { pacer } from "../../base/waiting.js";
import type { Queries } from "../../engine/db/database.js";
import { listEvents, readShownContext } from "../../engine/log/queries/events.js";
import { findRevision, readRevision } from "../../engine/log/queries/revisions.js";
import { getSession } from "../../engine/log/queries/sessions.js";
import { eventsOfTurn } from "../../engine/log/queries/turn-messages.js";
import type { Plain } from "../../engine/session/state/head.js";
import { instructionsInForce, readToolset } from "./configuration.js";

/** One model call of a turn, as its log has it. */
interface PastCall {
  /** Absent if a release that kept none made the call. */
  readonly sent?: SentRequest;
  readonly pin: { readonly agentId: string; readonly agentRevision: string; readonly isHandedOver?: true };
  readonly step: number;
  /** The sequence of the event that ended it. */
  readonly sequence: bigint;
  readonly throughSequence: number;
  readonly recallSequence: number;
  readonly reply?: { readonly model: string; readonly toolsetRevision: string };
}

type Asked = Pick<GetModelRequestRequest, "step" | "sequence">;

const caveats = {
  earlierRelease:
    "The release that ran this step kept no record of its request. This has the instructions, tools and messages that the log shows, without what Rota adds to the instructions.",
  noBody:
    "No body is on record: the model is scripted or an AG-UI agent, or the call ended before it was sent.",
  secrets: "Secrets in the model's settings are left out.",
  changed:
    "It does not have the hash that was recorded. A memory or a file in it has been erased, or this release encodes it differently.",
};

/** Rebuilds what models were sent. */
export class ModelRequests {
  constructor(
    private readonly queries: Queries,
    private readonly files: SessionFiles,
    private readonly describeMemories: (memories: readonly Memory[]) => string,
  ) {}

  async rebuild(tenant: string, turn: Turn, asked: Asked): Promise<Plain<GetModelRequestResponse>> {
    const call = pick(await callsOf(this.queries, turn), asked);
    const stored = call.sent && (await findRevision(this.queries, call.sent.setupRevision));
    const setup: StoredSetup = stored ? JSON.parse(stored) : await this.#likelySetup(tenant, turn, call);
    const toolset = new Map(
      (await readToolset(this.queries, setup.toolsetRevision)).map((tool) => [tool.name, tool]),
    );
    const tools = setup.offered.flatMap((name) => toolset.get(name) ?? []);
    const request = requestFor(setup, await this.#history(turn, call, setup), tools, {
      sessionId: turn.sessionId,
      turnId: turn.id,
    });
    const about = { step: call.step, model: setup.name };
    if (!setup.wire)
      return {
        ...about,
        bodyJson: inOwnTerms(request),
        exact: false,
        caveat: stored ? caveats.noBody : caveats.earlierRelease,
      };

    const { rebuildBody, secretMark } = await import("../../agent/models/clients/wire.js");
    const body = await rebuildBody(setup.wire as Wire, {
      ...request,
      messages: await withFiles(request.messages, this.files, tenant, ""),
      outputSchema: setup.dropsSchema ? undefined : request.outputSchema,
    });
    const exact = hash("sha256", body) === call.sent?.sha256;
    const caveat = JSON.stringify(setup.wire).includes(secretMark) ? caveats.secrets : caveats.changed;
    return { ...about, bodyJson: body.toString(), exact, caveat: exact ? "" : caveat };
  }

  async #history({ id: turnId, sessionId }: Turn, call: PastCall, { edits }: StoredSetup): Promise<History> {
    const history = new FoldedHistory(0);
    const pace = pacer();
    for await (const events of readShownContext(
      this.queries,
      { sessionId, after: 0, through: call.throughSequence },
      0,
    )) {
      for (const { sequence, payload, size } of events) history.take(sequence, payload, size);
      await pace();
    }
    if (call.recallSequence) {
      const { items } = await listEvents(
        this.queries,
        { sessionId },
        { size: 1, after: call.recallSequence - 1 },
      );
      const { payload } = items[0] ?? {};
      const text = payload?.case === "memoriesRecalled" && this.describeMemories(payload.value.memories);
      if (text) history.preface = { turnId, text };
    }
    return FoldedHistory.after(
      history,
      edits.map((edit) => fromJson(EventSchema, edit).payload),
    );
  }

  /** Works out the setup of a call that has no record, from its agent's revision, its session and its turn. */
  async #likelySetup(tenant: string, turn: Turn, { pin, reply }: PastCall): Promise<StoredSetup> {
    const { session } = await getSession(this.queries, tenant, turn.sessionId);
    const definition = readDefinition(await readRevision(this.queries, pin.agentRevision));
    const override = pin.isHandedOver ? "" : turn.settings?.overrides?.instructions;
    const toolsetRevision = reply?.toolsetRevision ?? "";
    const toolset = await readToolset(this.queries, toolsetRevision);
    return {
      name: definition.models.find(({ model }) => model === reply?.model)?.name ?? "",
      model: reply?.model ?? "",
      instructions: instructionsInForce(definition.instructions, session, pin.agentId, override).instructions,
      window: undefined,
      isNudged: false,
      toolsetRevision,
      offered: toolset.flatMap(({ name, rule }) => (rule.approval === "deny" ? [] : name)),
      edits: [],
    };
  }
}

/** Finds a call by its event, or else the last call of a step, which is the one that was answered if any was. */
function pick(calls: readonly PastCall[], { step, sequence }: Asked): PastCall {
  if (sequence) {
    if (step) throw invalid("sequence", "cannot be given with step");
    const call = calls.find((each) => each.sequence === sequence);
    if (!call)
      throw invalid("sequence", "is not that of a reply, or of an event with a request, in this turn");
    return call;
  }
  const steps = calls.at(-1)?.step;
  if (!steps) throw invalid("step", "cannot be given: the turn has not called a model");
  const call = calls.findLast((each) => each.step === (step || steps));
  if (!call) throw invalid("step", `must be from 1 to ${steps}`);
  return call;
}

/** Returns the turn's calls in order, with those that had no reply. */
async function callsOf(queries: Queries, turn: Turn): Promise<PastCall[]> {
  const calls: PastCall[] = [];
  let step = 1;
  let pin: PastCall["pin"] = turn;
  let recallSequence = 0;
  const recorded = (sent: SentRequest) => ({
    sent,
    throughSequence: Number(sent.throughSequence),
    recallSequence: Number(sent.recallSequence),
  });
  for await (const { payload, sequence } of eventsOfTurn(queries, turn)) {
    const { case: kind, value } = payload;
    if (kind === "turnQueued" || kind === "agentUpdated") pin = value;
    if (kind === "agentChanged") {
      pin = { ...value, isHandedOver: true };
      recallSequence = 0;
    }
    if (kind === "memoriesRecalled") recallSequence = Number(sequence);
    if (value && "request" in value && value.request)
      calls.push({ step, sequence, pin, ...recorded(value.request) });
    // A reply that a stop cut short has no usage, and a turn that is one tool call asks no model.
    const reply = kind === "messageCompleted" ? value.message : undefined;
    if (reply?.role !== Role.ASSISTANT || !reply.usage) continue;
    calls.push({
      step: step++,
      sequence,
      pin,
      throughSequence: Number(sequence) - 1,
      recallSequence,
      ...(reply.request && recorded(reply.request)),
      reply,
    });
  }
  return calls;
}

function inOwnTerms({ model, instructions, tools, messages }: ModelRequest): string {
  return JSON.stringify({
    model,
    instructions,
    tools: tools.map(({ name, description, inputSchema }) => ({ name, description, inputSchema })),
    messages: messages.map(({ role, parts }) => toJson(MessageSchema, make(MessageSchema, { role, parts }))),
  });
}
