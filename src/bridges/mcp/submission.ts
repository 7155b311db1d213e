import { v7 as uuid } from "uuid";
import { turnFrom } from "../../client/follower.js";
import { type Part, type Turn, TurnState } from "../../client/index.js";
import { digest } from "../../digest.js";
import { earlierRound, foreignState } from "./asking.js";
import { readTurn } from "./standing.js";
import type { Exchange } from "./tool.js";

/** What a host asks for. */
interface Work {
  readonly agentId?: string;
  readonly sessionId?: string;
  readonly input?: Part[];
  readonly toolCall?: { name: string; argumentsJson: string };
}

interface Particulars {
  /** The host's own id for the request, the same on a repeat. */
  readonly requestId?: string;
  readonly contextId?: string;
  readonly labels?: Record<string, string>;
}

/** Holds a digest of the work and of who asked, by which a later request is matched to the turn. */
const workLabel = "mcp.request";

/** The same for all of one user's tokens, which come and go. */
export function principalOf({ caller }: Exchange): string {
  return caller.grant?.userId || caller.credentialId;
}

function fingerprint(exchange: Exchange, work: Work): string {
  const { toolCall } = work;
  // Parsed, so that the order of the arguments makes no difference.
  const call = toolCall && [toolCall.name, JSON.parse(toolCall.argumentsJson)];
  return digest([principalOf(exchange), { ...work, toolCall: call }]);
}

/** The turn for this work: a new one, unless the request is a repeat or brings answers to forms. */
export async function submit(exchange: Exchange, work: Work, particulars: Particulars): Promise<Turn> {
  const { rota, request, call } = exchange;
  const { requestId, contextId, labels } = particulars;
  const mark = fingerprint(exchange, work);
  const earlier = earlierRound(exchange);
  if (earlier) {
    const turn = await readTurn(exchange, earlier.turnId);
    if (turn.labels[workLabel] !== mark) throw foreignState();
    return turn;
  }
  const submission = {
    ...work,
    // A model's idea of a fresh id must not use up one of another caller's.
    requestId: requestId ? digest(["mcp", principalOf(exchange), requestId]) : uuid(),
    labels: { ...labels, [workLabel]: mark },
    origin: { protocol: "mcp", contextId, messageId: requestId || String(request.id) },
  };
  return turnFrom(rota, (options) => rota.turns.submitTurn(submission, options), call);
}

/** A turn that this caller began for the very same work, and that is still under way. */
export async function unfinishedTwin(exchange: Exchange, work: Work): Promise<Turn | undefined> {
  if (earlierRound(exchange)) return undefined;
  const filter = {
    labels: { [workLabel]: fingerprint(exchange, work) },
    states: [TurnState.QUEUED, TurnState.RUNNING, TurnState.WAITING],
    pageSize: 1,
  };
  return (await exchange.rota.turns.listTurns(filter, exchange.call)).turns[0];
}
