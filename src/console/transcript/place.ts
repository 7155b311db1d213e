import { useEffect, useState } from "react";
import type { Event } from "rota/client";
import type { Row } from "./rows.js";

/** A place in a transcript: a row, and how far its top is above the top of the view. */
export interface Place {
  rowKey: string;
  /** The sequence of the row's event, which says how far back the log must be read. */
  sequence: bigint;
  offsetPx: number;
}

/** Where the reader last was at each address. It is undefined for the end. */
const places = new Map<string, Place | undefined>();
const marginPx = 48;

/**
 * Says where a transcript opens: where the reader left it, or else at the `turn` or the `message` that the address
 * names. A link that names one always leads there; only going back to it returns to where the reader was.
 */
export function usePlace(sessionId: string, search: string) {
  const address = `${sessionId}?${search}`;
  const query = new URLSearchParams(search);
  const turnId = query.get("turn");
  const messageId = query.get("message");
  const isNamed = Boolean(turnId || messageId);
  const [{ left, seeks }] = useState(() => {
    const returns = places.has(address) && (!isNamed || history.state?.hasLanded === true);
    return { left: returns ? places.get(address) : undefined, seeks: isNamed && !returns };
  });
  useEffect(() => {
    if (isNamed) history.replaceState({ ...history.state, hasLanded: true }, "");
  }, [isNamed]);

  const isLinked = (id: string, ofTurn: string) => (messageId ? id === messageId : ofTurn === turnId);
  const isLinkedEvent = ({ payload }: Event) => {
    const message = payload.case === "messageCompleted" && payload.value.message;
    return message ? isLinked(message.id, message.turnId) : false;
  };
  const linkedIn = (rows: Row[]) => (isNamed ? rows.find((row) => isLinked(row.key, row.turnId)) : undefined);
  return {
    isNamed,
    linkedIn,
    isWanted: seeks ? isLinkedEvent : left && (({ sequence }: Event) => sequence >= left.sequence),
    startIn: (linked: Row | undefined): Place | undefined =>
      seeks && linked ? { rowKey: linked.key, sequence: linked.sequence, offsetPx: -marginPx } : left,
    remember: (place: Place | undefined) => void places.set(address, place),
  };
}
