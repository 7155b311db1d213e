/** Serves OpenAI's API under /v1, with each agent as a model. See docs/integrations/openai-api.md. */

import type { Model } from "openai/resources/models";
import type { Agent } from "../../client/index.js";
import type { BridgeHost, HttpBridge } from "../host.js";
import { createCompletion, createResponse } from "./create.js";
import { Exchange } from "./exchange.js";
import { clientOf } from "./protocol/client.js";
import { ApiError, invalid, responseNotFound } from "./protocol/errors.js";
import { parseId } from "./protocol/ids.js";
import { eventsOf, responseOf } from "./replies/responses.js";
import { followReply, readReplies } from "./replies/turn-replies.js";
import { findTurn } from "./turns/find.js";
import { Attempts } from "./turns/retries.js";

type Route = [method: string, path: RegExp, serve: (exchange: Exchange, id: string) => Promise<void>];

export function openAiOverHttp(host: BridgeHost): HttpBridge {
  const attempts = new Attempts();
  const routes: Route[] = [
    ["GET", /^\/v1\/models\/?$/, listModels],
    ["GET", /^\/v1\/models\/([^/]+)$/, getModel],
    ["POST", /^\/v1\/chat\/completions\/?$/, (exchange) => createCompletion(exchange, attempts)],
    ["POST", /^\/v1\/responses\/?$/, (exchange) => createResponse(exchange, attempts)],
    ["GET", /^\/v1\/responses\/(resp_[^/]+)$/, getResponse],
    ["POST", /^\/v1\/responses\/([^/]+)\/cancel$/, cancelResponse],
  ];
  return async (path, request, response) => {
    const exchange = new Exchange(host, request, response);
    try {
      await host.authenticate(request.headers.authorization ?? "");
      const atPath = routes.filter(([, pattern]) => pattern.test(path));
      const [, pattern, serve] = atPath.find(([method]) => method === request.method) ?? [];
      if (!pattern || !serve) throw noRoute(atPath);
      await serve(exchange, pattern.exec(path)?.[1] ?? "");
    } catch (error) {
      exchange.fail(error);
    }
  };
}

function noRoute(atPath: readonly Route[]): ApiError {
  const allow = atPath.map(([method]) => method).join(", ");
  if (allow)
    return new ApiError(405, "method_not_allowed", `This path takes only ${allow}.`, { headers: { allow } });
  const served = "/v1/models, /v1/chat/completions, /v1/responses, and a response's own path and its /cancel";
  return new ApiError(404, "unknown_url", `Of OpenAI's API, Rota serves ${served}.`);
}

/** An agent has no date. Open WebUI shows `name` and `description`. */
function modelOf({ id, description }: Agent): Model & { name: string; description: string } {
  return { id, object: "model", created: 0, owned_by: "rota", name: id, description };
}

async function listModels(exchange: Exchange): Promise<void> {
  const { requestHeader, url, signal } = exchange.incoming;
  const rota = exchange.host.clientFor(requestHeader, url);
  const data: Model[] = [];
  let pageToken = "";
  do {
    const page = await rota.agents.listAgents({ pageToken }, { signal });
    data.push(...page.agents.map(modelOf));
    pageToken = page.nextPageToken;
  } while (pageToken);
  exchange.send({ object: "list", data });
}

async function getModel(exchange: Exchange, agentId: string): Promise<void> {
  const { requestHeader, url, signal } = exchange.incoming;
  const { agent } = await exchange.host
    .clientFor(requestHeader, url)
    .agents.getAgent({ agentId }, { signal });
  exchange.send(modelOf(agent as Agent));
}

/** Reads a response as it stands. Throws alike for one that does not exist and for another user's. */
async function readResponse({ host, incoming }: Exchange, id: string) {
  const client = await clientOf(host, incoming);
  const ref = parseId(id);
  const { turn } = (ref && (await findTurn(client, ref.turnId, true))) ?? {};
  const reply = ref && turn && (await readReplies(client, turn)).replies[ref.number];
  if (!reply) throw responseNotFound();
  return { client, turn, reply };
}

async function getResponse(exchange: Exchange, id: string): Promise<void> {
  const after = exchange.query.get("starting_after");
  if (after !== null && !/^\d+$/.test(after))
    throw invalid("starting_after", "must be an event's sequence_number");
  const { client, turn, reply } = await readResponse(exchange, id);
  if (exchange.query.get("stream") !== "true") return exchange.send(responseOf(reply, { turn }));
  const events = eventsOf(followReply(client, turn, reply.ref.number), { turn });
  await exchange.stream(events, Number(after ?? -1));
}

/** A response that has ended is returned as it is, so its id cannot stop what its turn has done since. */
async function cancelResponse(exchange: Exchange, id: string): Promise<void> {
  const { client, turn, reply } = await readResponse(exchange, id);
  let last = reply;
  if (!reply.ending) {
    await client.rota.turns.cancelTurn(
      { turnId: turn.id, reason: "Its response was cancelled." },
      client.call,
    );
    for await (const [, each] of followReply(client, turn, reply.ref.number)) last = each;
  }
  exchange.send(responseOf(last, { turn }));
}
