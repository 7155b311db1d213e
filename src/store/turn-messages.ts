import type { Message } from "../contract.js";
import type { Head } from "../session/head.js";
import type { Queries } from "./database.js";
import { readContext } from "./events.js";
import { getTurn } from "./turns.js";

/** One turn's messages so far. It costs nothing for the session's earlier turns. */
export async function turnMessages(
  queries: Queries,
  { tenant, sessionId, sequence: through }: Pick<Head, "tenant" | "sessionId" | "sequence">,
  turnId: string,
): Promise<Message[]> {
  const after = Number((await getTurn(queries, tenant, turnId)).firstSequence);
  const events = await readContext(queries, { sessionId, after, through });
  return events.flatMap(({ turnId: id, payload }) =>
    id === turnId && payload.case === "messageCompleted" ? (payload.value.message ?? []) : [],
  );
}
