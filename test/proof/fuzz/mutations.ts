/** Ways to damage a valid sample: in its bytes, in where it is cut into chunks, and in its JSON structure. */

const oddBytes = [
  ...[
    "\0",
    "\r",
    "\n",
    "\r\n",
    "\n\n",
    '"',
    "\\",
    ",",
    ":",
    " ",
    "{",
    "]",
    "\uFEFF",
    "\u2028",
    "😀",
    "\\ud800",
  ],
  ...[[0xff], [0x80], [0xc0, 0x80], [0xed, 0xa0, 0x80], [0xf0, 0x9f], Array(11).fill(0xff)],
].map((each) => Buffer.from(each));

export function mutateBytes({ below, pick }, bytes) {
  const at = below(bytes.length + 1);
  const from = below(bytes.length);
  const splice = (removed, added = []) =>
    Buffer.concat([bytes.subarray(0, at), Buffer.from(added), bytes.subarray(at + removed)]);
  return pick([
    () => splice(1, [bytes[at] ^ (1 << below(8))]),
    () => splice(1, [below(256)]),
    () => splice(1 + below(8)),
    () => splice(0, pick(oddBytes)),
    () => splice(0, pick(oddBytes)),
    () => splice(0, bytes.subarray(from, from + below(40))),
    () => bytes.subarray(0, at),
  ])();
}

/** Cuts bytes into chunks, which are as small as one byte unless that would make thousands. */
export function cut({ below, pick }, bytes) {
  const least = Math.ceil(bytes.length / 4000);
  const sizes = Array.from({ length: 5 }, () => least + below(pick([1, 1, 4, 30, 300])));
  const chunks = [];
  for (let at = 0; at < bytes.length; at += chunks.at(-1).length)
    chunks.push(bytes.subarray(at, at + sizes[chunks.length % sizes.length]));
  return chunks;
}

const nested = (depth, open, close) => `${open.repeat(depth)}1${close.repeat(depth)}`;

/** These are JSON text, since some have no JavaScript value that would be written so. */
const oddValues = [
  ...[
    "null",
    "null",
    "true",
    "false",
    "0",
    "7",
    "-1",
    "1.5",
    "-0",
    "2147483648",
    "9007199254740993",
    "1e999",
  ],
  ...['""', '"x"', "[]", "{}", "[null]", "[[]]", '["x"]', "[{}]", '{"length":1e9}', '{"toString":0}'],
  ...['{"__proto__":{"polluted":1}}', '{"a":1,"a":2}', `[${"0,".repeat(60_000)}0]`],
  ...[90, 200, 3000, 20_000].flatMap((depth) => [nested(depth, "[", "]"), nested(depth, '{"a":', "}")]),
];
const oddTexts = [
  ...[
    "",
    " ",
    "\0",
    "a\0b",
    "\ud800",
    "\udc00x",
    "\uFEFF",
    "\uFEFFx",
    "\u202E😀",
    "\r\n",
    "%",
    "../..",
    "{",
    "(",
  ],
  ...["__proto__", "constructor", "toString", "é".repeat(200), "x".repeat(5000), "y".repeat(300_000)],
];

/** Returns the text of a copy of `sample` with a few changes. */
export function mutateJson(random, sample) {
  const { pick, chance } = random;
  const root = { value: JSON.parse(JSON.stringify(sample)) };
  const oddValue = () => `<odd ${random.below(oddValues.length)}>`;
  do {
    const places = placesIn(root);
    if (places.length === 0) break;
    const [holder, key] = pick(places);
    const [otherHolder, otherKey] = pick(places);
    const old = holder[key];
    const other = structuredClone(otherHolder[otherKey]);
    const add = (name, value) =>
      Array.isArray(holder)
        ? holder.splice(Number(key), 0, value)
        : Object.defineProperty(holder, name, {
            value,
            enumerable: true,
            writable: true,
            configurable: true,
          });
    const set = (value) => {
      holder[key] = value;
    };
    pick([
      () => set(oddValue()),
      () => set(oddValue()),
      () => set(pick(oddTexts)),
      () => set(typeof old === "string" ? old + pick(oddTexts) : [old]),
      () => set(other),
      () => (Array.isArray(holder) ? holder.splice(Number(key), 1) : delete holder[key]),
      () => add(otherKey, chance(0.5) ? other : structuredClone(old)),
      () => add(pick(oddTexts), chance(0.5) ? oddValue() : "x"),
    ])();
  } while (chance(0.35));
  return JSON.stringify(root.value ?? null).replace(/"<odd (\d+)>"/g, (_, index) => oddValues[index]);
}

/** Lists every value within an object, as its holder and its key. */
function placesIn(holder) {
  if (typeof holder !== "object" || holder === null) return [];
  return Object.keys(holder).flatMap((key) => [[holder, key], ...placesIn(holder[key])]);
}

/** Returns a JSON body that is damaged in its structure or, less often, in its bytes. */
export function mutateBody(random, sample) {
  return random.chance(0.75)
    ? Buffer.from(mutateJson(random, sample))
    : mutateBytes(random, Buffer.from(JSON.stringify(sample)));
}
