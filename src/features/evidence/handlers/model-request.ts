import { TurnService } from "../../../base/contract.js";
import { checkId } from "../../../base/validate.js";
import type { Queries } from "../../../engine/db/database.js";
import { getTurn } from "../../../engine/log/queries/turns.js";
import { type Handler, serve } from "../../../rpc/handler.js";
import type { ModelRequests } from "../model-request.js";

/** A body holds instructions, memories and tools' payloads, so no token may read one. */
const access = { getModelRequest: { needs: "read" } } as const;

export function modelRequestHandlers(queries: Queries, requests: ModelRequests): Handler[] {
  return serve(TurnService, access, {
    getModelRequest: async ({ turnId, step, sequence }, { tenant }) =>
      requests.rebuild(tenant, await getTurn(queries, tenant, checkId("turn", turnId)), { step, sequence }),
  });
}
