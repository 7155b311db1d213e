import type { CallOptions } from "@connectrpc/connect";
import type { Rota, Session } from "rota/client";
import { readTitle } from "../common/session-title.js";

export type Cut = { throughTurnId: string } | { beforeSequence?: bigint };

const maxTitleCharacters = 100;
const when = new Intl.DateTimeFormat("en", {
  month: "short",
  day: "numeric",
  hour: "2-digit",
  minute: "2-digit",
  hourCycle: "h23",
});

/** Forks a session and returns the fork's id. The fork is titled so that it can be told from its source in a list. */
export async function forkOf(
  rota: Rota,
  source: Session,
  cut: Cut,
  requestId: string,
  call: CallOptions,
): Promise<string> {
  const title = await readTitle(rota, source, call);
  const { session } = await rota.sessions.forkSession({ requestId, sessionId: source.id, ...cut }, call);
  const sessionId = session?.id ?? "";
  const stem = [...title.replace(/ \(fork, [^()]*\)$/, "")].slice(0, maxTitleCharacters).join("");
  await rota.sessions.updateSession({ sessionId, title: `${stem} (fork, ${when.format(Date.now())})` }, call);
  return sessionId;
}
