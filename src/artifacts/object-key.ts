import { digest } from "../digest.js";

/**
 * Where a tenant's blob is kept, or undefined if `sha256` is not a hash. The tenant is digested, so that any
 * name is safe in a path and two that differ only in case stay apart.
 */
export function objectKey(tenant: string, sha256: string): string | undefined {
  if (!/^[0-9a-f]{64}$/.test(sha256)) return undefined;
  return `${digest(tenant)}/${sha256.slice(0, 2)}/${sha256}`;
}
