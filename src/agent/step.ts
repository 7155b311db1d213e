import { ToolOutcome } from "../contract.js";
import type { ModelRequest, Reply } from "../models/model.js";
import { callsOf } from "../parts.js";
import type { Lease } from "../scheduler/lease.js";
import { unlessAborted } from "../waiting.js";
import type { Calls } from "./calls.js";
import type { Agent } from "./catalog.js";
import { Draft } from "./draft.js";
import { judge, refuse } from "./judge.js";
import { acceptParts, estimateUsage, partsOfRuns } from "./reply.js";
import type { Tools } from "./toolbox.js";
import type { Transcript } from "./transcript.js";

/** One model call: streams it, commits its message, and starts the calls that need nobody's approval. */
export async function takeStep(
  lease: Lease,
  agent: Agent,
  transcript: Transcript,
  calls: Calls,
): Promise<void> {
  const { provider, model, contextTokens } = agent.model;
  const tools = await unlessAborted(lease.signal, agent.toolbox.tools());
  const request: ModelRequest = {
    model,
    instructions: instructionsFor(agent, tools),
    messages: await transcript.messages(contextTokens),
    tools: tools.offered,
  };

  const draft = new Draft(lease);
  let reply: Reply;
  let parts: Reply["parts"];
  try {
    reply = await stream(agent, request, draft, lease.signal);
    parts = acceptParts(reply.parts);
  } catch (error) {
    draft.close();
    await draft.committed();
    throw error;
  }

  const halfWritten = reply.truncated ? callsOf(parts).at(-1) : undefined;
  const judgements = callsOf(parts).map((call) =>
    call === halfWritten
      ? refuse(call, ToolOutcome.INVALID, "the reply reached its token limit inside the call's arguments.")
      : judge(call, tools),
  );
  const usage = reply.usage ?? estimateUsage(request, parts);
  const events = await lease.send({
    type: "completeStep",
    deltas: draft.close(),
    message: { id: draft.messageId, parts, incomplete: reply.truncated, provider, model, usage },
    // A node that is stopping leaves the calls for the next, which has time to see them through.
    verdicts: lease.draining ? [] : judgements.map(({ verdict }) => verdict),
  });
  await calls.launch(events, judgements);
}

/** A reply whose text reaches Rota's own limit is ended there, as if the provider had ended it. */
async function stream(
  agent: Agent,
  request: ModelRequest,
  draft: Draft,
  signal: AbortSignal,
): Promise<Reply> {
  signal.throwIfAborted();
  const stop = new AbortController();
  const abort = () => stop.abort(signal.reason);
  signal.addEventListener("abort", abort);
  try {
    const reply = agent.model.client.reply(
      request,
      (kind, text) => {
        draft.add(kind, text);
        if (draft.full) stop.abort();
      },
      stop.signal,
    );
    return await unlessAborted(stop.signal, reply);
  } catch (error) {
    if (draft.full) return { parts: partsOfRuns(draft.runs), truncated: true };
    throw error;
  } finally {
    signal.removeEventListener("abort", abort);
  }
}

/** A model that is not told would pretend to use the tools that its instructions mention. */
function instructionsFor({ definition }: Agent, { unreachable }: Tools): string {
  if (unreachable.size === 0) return definition.instructions;
  const servers = [...unreachable.keys()].join(", ");
  return `${definition.instructions}\n\nThese tool servers cannot be reached just now, so their tools are missing: ${servers}. Say so if you need them.`;
}
