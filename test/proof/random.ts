import { hash } from "node:crypto";

/** The same choices for the same seed. */
export function seeded(seed) {
  let count = 0;
  const fraction = () => hash("sha256", `${seed}:${count++}`, "buffer").readUInt32BE() / 2 ** 32;
  const below = (limit) => Math.floor(fraction() * limit);
  return { below, chance: (odds) => fraction() < odds, pick: (items) => items[below(items.length)] };
}
