/**
 * Full-text recall. Ranking every memory that shares a word with the query would cost as much as its commonest word
 * is common, so the index is only asked for a bounded list per word. The lists say how rare each word is and which
 * memories are worth loading, and those are then scored by BM25's weights.
 */
import type { Database } from "../store/database.js";
import { keyOf, type Space } from "../store/memories.js";
import { type Found, loadFound, lookUp } from "../store/memory-search.js";
import { type Word, wordsOf } from "./words.js";

const listLength = 500;
const mostWords = 32;
const mostPairs = 15;
const leastLoaded = 64;
/** Of a long query, this much of each end is read. */
const endCharacters = 2000;
const looseWeight = 0.5;
const lengthWeight = 0.25;

/** Each term begins with its space's key, so a search never touches another space's lists. */
export function termsOf(space: Space, content: string): string {
  const key = keyOf(space);
  return [...new Set(wordsOf(content).flatMap(formsOf))].map((form) => key + form).join(" ") || key;
}

/** Best first. */
export async function searchText(
  database: Database,
  spaces: readonly Space[],
  query: string,
  limit: number,
): Promise<Found[]> {
  const words = queryWords(query);
  const keys = spaces.map(keyOf);
  const anyOf = words.map((word) => keys.flatMap((key) => formsOf(word).map((form) => key + form)));
  const lists = await lookUp(
    database,
    anyOf.map((terms) => [terms]),
    listLength,
  );
  // A list that was cut short may have lost the one memory that has two common words together.
  const common = anyOf.filter((_, index) => lists[index]?.length === listLength);
  const pairs = common.flatMap((first, index) => common.slice(index + 1).map((second) => [first, second]));
  const pairLists = await lookUp(database, pairs.slice(0, mostPairs), listLength);

  const total = new Set(lists.flat()).size;
  const weightOf = ({ length }: readonly number[]) => Math.log(1 + (total - length + 0.5) / (length + 0.5));
  const promise = new Map<number, number>();
  for (const list of [...lists, ...pairLists]) {
    const weight = weightOf(list);
    for (const serial of list) promise.set(serial, (promise.get(serial) ?? 0) + weight);
  }
  const promising = [...promise]
    .sort(([a, x], [b, y]) => y - x || b - a)
    .slice(0, Math.max(leastLoaded, 2 * limit));
  const found = await loadFound(
    database.queries,
    spaces,
    promising.map(([serial]) => serial),
  );
  return rank(found, words, lists.map(weightOf));
}

function rank(found: readonly Found[], words: readonly Word[], weights: readonly number[]): Found[] {
  const meanLength = found.reduce((sum, { terms }) => sum + terms.length, 0) / found.length;
  const scoreOf = (row: Found) => {
    const [key, terms] = [keyOf({ ...row, scopeId: row.scope_id }), new Set(row.terms.split(" "))];
    const fit = ({ exact, loose }: Word) =>
      terms.has(key + exact) ? 1 : loose && terms.has(key + loose) ? looseWeight : 0;
    const sum = words.reduce((score, word, index) => score + fit(word) * (weights[index] ?? 0), 0);
    return sum / (1 - lengthWeight + (lengthWeight * row.terms.length) / meanLength);
  };
  const scored = found.map((row) => ({ row, score: scoreOf(row) }));
  return scored.sort((a, b) => b.score - a.score || b.row.serial - a.row.serial).map(({ row }) => row);
}

/** The start and the end of a text, where people put what they want. */
export function gistOf(query: string): string {
  if (query.length <= 2 * endCharacters) return query;
  return `${query.slice(0, endCharacters)}\n${query.slice(-endCharacters)}`.toWellFormed();
}

/** With too many, the longest, which tend to be the rarest. */
function queryWords(query: string): Word[] {
  const words = wordsOf(gistOf(query));
  return words.length > mostWords
    ? words.sort((a, b) => b.exact.length - a.exact.length).slice(0, mostWords)
    : words;
}

function formsOf({ exact, loose }: Word): string[] {
  return loose ? [exact, loose] : [exact];
}
