/**
 * Works out which turns a page has seen, so that a stale tab cannot drop one unawares. A client cuts its history short
 * before an edit, so the history cannot tell. Each protocol has the page carry a mark instead. A mark is no authority.
 */

import { timestampMs } from "@bufbuild/protobuf/wkt";
import { resultOf } from "../../base/parts.js";
import { Code, ConnectError, type Turn } from "../../client/index.js";
import { type Conversation, type Exchange, isFromFrontEnd } from "./conversation.js";

/** Names the page that submitted a turn. */
export const pageLabel = "rota.page";

export interface PageMark {
  /** Tells the page from the chat's other pages. */
  readonly id?: string | undefined;
  /** The page has been given every turn that had joined the chat by this time. */
  readonly seenMs?: number | undefined;
}

function joinMs(turn: Turn | undefined): number {
  const time = turn?.dueTime ?? turn?.createTime;
  return time ? timestampMs(time) : 0;
}

/** Returns the `seenMs` of a page that has been given these exchanges. */
export function seenMsOf(exchanges: readonly Exchange[]): number {
  return exchanges.reduce((latest, { turn }) => Math.max(latest, joinMs(turn)), 0);
}

interface Drop {
  /** The first exchange to be dropped. All later ones go with it. */
  readonly from: Exchange;
  /** True if the request has that exchange's own message. */
  readonly isNamed: boolean;
  /** True if the request has `branch`, by which a page that carries no mark vouches for itself. */
  readonly branches: boolean | undefined;
}

/** True if the page is known to have seen every turn that it would drop. */
export function mayDrop({ exchanges, turns }: Conversation, page: PageMark, drop: Drop): boolean {
  const { from, isNamed, branches } = drop;
  const isOwn = (turn: Turn) => page.id !== undefined && turn.labels[pageLabel] === page.id;
  const isMarked = page.seenMs !== undefined || turns.some(isOwn);
  if (!isMarked && branches) return true;
  // Another page may have edited the message or had it answered again, under the same id.
  const answers = turns.filter((turn) => isFromFrontEnd(turn) && turn.origin?.messageId === from.id);
  const knowsFirst = isNamed && (answers.length <= 1 || (!isMarked && !hasEffects(from)));
  return exchanges
    .slice(exchanges.indexOf(from) + (knowsFirst ? 1 : 0))
    .every(({ turn }) => !turn || isOwn(turn) || joinMs(turn) <= (page.seenMs ?? 0));
}

function hasEffects({ input, messages }: Exchange): boolean {
  const reports = input.flatMap(({ fromTool }) => fromTool ?? []);
  const results = messages.flatMap(({ parts }) => resultOf(parts) ?? []);
  return [...reports, ...results].some(({ noEffect }) => !noEffect);
}

export function outOfDate(): ConnectError {
  return new ConnectError(
    "This would drop messages that this page has not shown. Reload the chat, and try again.",
    Code.Aborted,
  );
}
