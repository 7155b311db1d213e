import type { Session } from "rota/client";
import { useRead } from "../api/calls.js";
import { isChild } from "../api/sessions.js";

/** Reads the conversation that an approval arose in: its own session or, for a child's, the one at the top. */
export function useConversation(sessionId: string, enabled = true): Session | undefined {
  return useRead(
    ["conversation", sessionId],
    async (rota, call) => {
      const read = async (value: string) =>
        (await rota.sessions.getSession({ key: { case: "sessionId", value } }, call)).session;
      let session = await read(sessionId);
      while (session?.origin && isChild(session)) {
        // A token for a child alone cannot read its parent.
        const parent = await read(session.origin.sessionId).catch(() => undefined);
        if (!parent) break;
        session = parent;
      }
      return session;
    },
    { enabled, staleTime: 60_000 },
  ).data;
}
