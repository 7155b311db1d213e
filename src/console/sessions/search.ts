/**
 * Turns what is typed in the search box into ListSessions' filters. Text with `=` is ambiguous: `team=Customer Care` is
 * one label, `team=care ana` is a label and a user, and `dXNlcjE=` is only a user. So it has several readings, and the
 * first that finds a session is used.
 */
import type { CallOptions } from "@connectrpc/connect";
import { Code, ConnectError, type Rota, SessionOrder, SessionState } from "rota/client";

interface Reading {
  query: string;
  labels: Record<string, string>;
}

export const states = [
  ["running", "Running", SessionState.RUNNING],
  ["waiting", "Waiting", SessionState.WAITING],
  ["idle", "Idle", SessionState.IDLE],
] as const;

export const pageSize = 25;

const isLabel = (piece: string) => /^[^=\s]+=/.test(piece);

function labelOf(piece: string): [key: string, value: string] {
  const at = piece.indexOf("=");
  return [piece.slice(0, at).trim(), piece.slice(at + 1).trim()];
}

const readingOf = (pieces: string[]): Reading => ({
  query: pieces.filter((piece) => !isLabel(piece)).join(" "),
  labels: Object.fromEntries(pieces.filter(isLabel).map(labelOf)),
});

/** Returns the readings of a search, likeliest first. The last is the whole of it as plain text. */
function readingsOf(text: string): Reading[] {
  const plain = { query: text, labels: {} };
  if (!text.includes("=", 1)) return [plain];
  const pieces = text.split(/\s+(?=[^=\s]+=)/);
  const [first = "", ...rest] = pieces;
  const readings = [
    readingOf(pieces),
    readingOf(text.split(/\s+/)),
    { query: "", labels: Object.fromEntries([labelOf(text)]) },
    { query: first, labels: readingOf(rest).labels },
    plain,
  ];
  return [...new Map(readings.map((reading) => [JSON.stringify(reading), reading])).values()];
}

/** Reads the page of sessions that an address asks for. Its `page` is a reading's number, a dot and a page token. */
export async function findSessions(rota: Rota, params: URLSearchParams, call: CallOptions) {
  const filter = {
    agentId: params.get("agent") ?? "",
    parentSessionId: params.get("parent") ?? "",
    states: states.flatMap(([name, , state]) => (name === params.get("show") ? [state] : [])),
    order: SessionOrder.ACTIVITY,
    pageSize,
  };
  const readings = readingsOf(params.get("q")?.trim() ?? "");
  const [, paged = "0", pageToken = ""] = /^(\d)\.(.+)/.exec(params.get("page") ?? "") ?? [];
  for (let index = Number(paged); ; index++) {
    const reading = readings[index];
    const isFinal = pageToken !== "" || index >= readings.length - 1;
    try {
      const request = { ...filter, ...reading, pageToken };
      const { sessions, nextPageToken } = await rota.sessions.listSessions(request, call);
      if (isFinal || sessions.length > 0 || nextPageToken)
        return { sessions, reading, nextPage: nextPageToken && `${index}.${nextPageToken}` };
    } catch (error) {
      // Text that is too long for a label may still be found as text.
      if (isFinal || ConnectError.from(error).code !== Code.InvalidArgument) throw error;
    }
  }
}

export function describeReading({ query, labels }: Reading = { query: "", labels: {} }): string {
  const terms = Object.entries(labels).map(([key, value]) => `the label “${key}=${value}”`);
  if (query) terms.unshift(`“${query}”`);
  return terms.length > 0 ? `With ${terms.join(" and ")}, latest activity first` : "Latest activity first";
}

export const searchUrl = (q: string) => `/sessions?${new URLSearchParams({ q })}`;
