import { createHash } from "node:crypto";

/**
 * `<server>__<tool>`, in the form that every provider accepts. A name that has to be changed ends in a
 * digest of the original, so it depends on no other tool, and stored calls and grants keep their meaning.
 */
export function qualifiedName(server: string, tool: string): string {
  const name = `${server}__${tool}`;
  if (/^[\w-]{1,64}$/.test(name)) return name;
  const digest = createHash("sha256").update(name).digest("hex").slice(0, 8);
  return `${name.replace(/[^\w-]/gu, "_").slice(0, 55)}_${digest}`;
}
