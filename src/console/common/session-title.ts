import type { CallOptions } from "@connectrpc/connect";
import { Role, type Rota, type Session, textOf } from "rota/client";
import { useRead } from "../api/calls.js";
import { hidesContent, useConnection } from "../api/connection.js";
import { titleOf } from "../api/sessions.js";
import { excerpt } from "../ui/excerpt.js";

const goesByWords = ({ title, externalId, messageCount }: Session) =>
  !title && !externalId && messageCount > 0;

/** Returns a session's title or, if it was given no name, its first words. */
export async function readTitle(rota: Rota, session: Session, call: CallOptions): Promise<string> {
  if (!goesByWords(session)) return titleOf(session);
  const [first] = (await rota.sessions.listMessages({ sessionId: session.id, pageSize: 1 }, call)).messages;
  // A later part may be Rota's own, such as the time that a schedule adds.
  const words = first?.role === Role.USER && first.parts.map((part) => textOf([part])).find(Boolean);
  return (words && excerpt(words, 60)) || titleOf(session);
}

/** Returns what `readTitle` does. First words do not change, so they are read once. */
export function useTitle(session: Session | undefined): string | undefined {
  const { caller } = useConnection();
  const enabled = session !== undefined && goesByWords(session) && !hidesContent(caller, session);
  const { data } = useRead(
    ["first words", session?.id],
    async (rota, call) => session && readTitle(rota, session, call),
    { enabled, staleTime: Infinity },
  );
  return (enabled && data) || (session && titleOf(session));
}
