/**
 * Text as the words that it is found by. This is done here and not by the databases, so that both agree, no
 * character of a query can be syntax, and no language has to be named.
 */
import { stemmer } from "stemmer";

export interface Word {
  readonly exact: string;
  /** Its first letters, which stand in for a stemmer in the languages that inflect at the end. */
  readonly loose?: string;
}

const looseLetters = 5;
const longestWord = 40;

/** Written without spaces, or with particles joined on. */
const unspaced =
  "\\p{scx=Han}\\p{scx=Hiragana}\\p{scx=Katakana}\\p{sc=Hangul}\\p{sc=Thai}\\p{sc=Lao}\\p{sc=Khmer}\\p{sc=Myanmar}";
const letter = "[\\p{L}\\p{N}\\p{M}]";
const runs = new RegExp(
  `((?:(?=${letter})[${unspaced}])+)|\\p{Extended_Pictographic}|(?:(?![${unspaced}])${letter})+`,
  "gu",
);
const wordByItself = /[\p{sc=Han}\p{sc=Hangul}]/u;
/** In other scripts a mark is a vowel, or makes another letter. */
const accents =
  /(?<=[\p{sc=Latin}\p{sc=Greek}\p{sc=Cyrillic}\p{sc=Arabic}\p{sc=Hebrew}])\p{M}+|\u00AD|\u0640|\uFE0F/gu;
const arabicArticle = /^ال(?=...)/u;

/** Other languages' are outweighed by rarer words, as these would be; leaving them out also saves their lookups. */
const englishFillers = new Set(
  `a about am an and any are as at be been but by can could d did do does for from had has have he her him his how i if in
  is it its ll m me my of on or our please re s she should so t that the their them there they this to us ve was we
  were what when where which who why will with would you your`.split(/\s+/),
);

/** Each once, in the order that they first appear. */
export function wordsOf(text: string): Word[] {
  const folded = text.normalize("NFKD").toUpperCase().toLowerCase().replace(accents, "").normalize("NFC");
  const found = [...folded.matchAll(runs)];
  const telling = found.filter(([run]) => !englishFillers.has(run));
  const words = (telling.length > 0 ? telling : found).flatMap(([run, isUnspaced]) =>
    isUnspaced ? piecesOf(run) : spacedWord(run),
  );
  return [...new Map(words.map((word) => [word.exact, word])).values()];
}

function spacedWord(run: string): Word {
  const letters = [...run.replace(arabicArticle, "")].slice(0, longestWord);
  const word = letters.join("");
  const exact = /^[a-z]+$/.test(word) ? stemmer(word) : word;
  if (letters.length < looseLetters || /\p{N}/u.test(word)) return { exact };
  // The ellipsis keeps it apart from a whole word, and neither database takes it for a separator.
  return { exact, loose: `${letters.slice(0, looseLetters).join("")}…` };
}

/** Every pair of neighbouring characters, since where a word ends cannot be known. */
function piecesOf(run: string): Word[] {
  const characters = [...run];
  const pairs = characters.slice(1).map((second, index) => characters[index] + second);
  const singles = characters.filter((character) => pairs.length === 0 || wordByItself.test(character));
  return [...pairs, ...singles].map((exact) => ({ exact }));
}
