/** A fork copies only messages. The rest of what is known of a copied turn is read from the session that ran it, while that exists. */
import { readPages, useRead } from "../api/calls.js";
import { CallView } from "./call-view.js";
import { type CallRecord, Rows } from "./rows.js";

const maxEvents = 5000;
/** A turn is copied only once it has ended, so it changes no more. */
const once = { staleTime: Number.POSITIVE_INFINITY, retryOnMount: false, refetchOnWindowFocus: false };

export const useCopiedTurn = (turnId: string, enabled: boolean) =>
  useRead(["copied-turn", turnId], (rota, call) => rota.turns.getTurn({ turnId }, call), { ...once, enabled })
    .data?.turn;

/** Shows a copied call as it ran, with its approval, its checks and its child. */
export function CopiedCall({
  sessionId,
  turnId,
  record,
}: {
  sessionId: string;
  turnId: string;
  record: CallRecord;
}) {
  const { data: records } = useRead(
    ["copied-calls", turnId],
    async (rota, call) => {
      const { items, hasMore } = await readPages(
        (pageToken) => rota.events.listEvents({ turnId, pageSize: 1000, pageToken }, call),
        (page) => page.events,
        (events) => events.length >= maxEvents,
      );
      const all = new Rows(items).rows.flatMap((row) => (row.is === "call" ? row.record : []));
      return hasMore ? all.filter(({ result }) => result) : all;
    },
    once,
  );
  const ran = records?.find(({ call }) => call.id === record.call.id);
  return <CallView sessionId={sessionId} record={{ ...record, ...ran }} />;
}
