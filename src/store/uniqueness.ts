import { ErrorReason } from "../contract.js";
import { Refusal } from "../session/refusal.js";
import type { Queries } from "./database.js";
import type { FromCaller } from "./submission.js";
import type { RequestRow } from "./tables.js";

/**
 * The request ids and external ids that a batch's callers bring. If another node stores the same one at
 * the same moment a unique index stops one of the two commits, and that batch is run again.
 */
export class Uniqueness {
  readonly #requests = new Map<string, Pick<RequestRow, "digest" | "resource_id">>();
  readonly #externalIds = new Map<string, string>();

  async load(queries: Queries, submissions: readonly FromCaller[]): Promise<void> {
    const tenants = [...new Set(submissions.map(({ tenant }) => tenant))];
    const requestIds = submissions.flatMap(({ request }) => (request ? JSON.stringify(request.id) : []));
    const externalIds = submissions.flatMap(({ create }) => create?.externalId || []);
    // Sessions before requests: whoever sees a session must also see the request that made it.
    if (externalIds.length > 0) {
      const rows = await queries
        .selectFrom("sessions")
        .select(["id", "tenant", "external_id"])
        .where("tenant", "in", tenants)
        .where("external_id", "in", externalIds)
        .execute();
      for (const row of rows) this.#externalIds.set(key(row.tenant, row.external_id ?? ""), row.id);
    }
    if (requestIds.length > 0) {
      const rows = await queries
        .selectFrom("requests")
        .selectAll()
        .where("tenant", "in", tenants)
        .where("request_id", "in", requestIds)
        .execute();
      for (const row of rows) this.#requests.set(key(row.tenant, JSON.parse(row.request_id)), row);
    }
  }

  /** The resource that an earlier copy of this request made. Throws if one of its ids belongs to another. */
  check({ tenant, request, create }: FromCaller): string | undefined {
    const earlier = request && this.#requests.get(key(tenant, request.id));
    if (earlier) {
      if (earlier.digest === request.digest) return earlier.resource_id;
      const message =
        "This request_id was used for a different request. Send that one again, or use a new id.";
      throw new Refusal(ErrorReason.REQUEST_ID_REUSED, message, { request_id: request.id });
    }
    const holder = create?.externalId && this.#externalIds.get(key(tenant, create.externalId));
    if (!holder) return undefined;
    const message = `Session ${holder} already has this external_id. Continue that session, or use another id.`;
    throw new Refusal(ErrorReason.EXTERNAL_ID_TAKEN, message, { session_id: holder });
  }

  /** Marks an accepted submission's ids as used, and gives the row that records its request. */
  take(
    { tenant, sessionId, request, create }: FromCaller,
    nowMs: number,
    steeredTurnId?: string,
  ): RequestRow | undefined {
    if (create?.externalId) this.#externalIds.set(key(tenant, create.externalId), sessionId);
    if (!request) return undefined;
    const row = {
      tenant,
      request_id: JSON.stringify(request.id),
      digest: request.digest,
      resource_id: steeredTurnId ?? request.resourceId,
      create_time: nowMs,
    };
    this.#requests.set(key(tenant, request.id), row);
    return row;
  }
}

function key(tenant: string, id: string): string {
  return `${tenant}\n${id}`;
}
