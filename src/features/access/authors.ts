import { limits } from "../../base/limits.js";
import { clip } from "../../base/text.js";
import type { Queries } from "../../engine/db/database.js";
import type { Caller } from "../../rpc/caller.js";
import { credentialById } from "./queries.js";

/** Returns the name to record with a caller's change. An operator's key is not named, because a tenant cannot list those keys. */
export async function authorOf(
  queries: Queries,
  { subject, grant, credentialId, permissions }: Caller,
): Promise<string> {
  if (subject) return clip(subject.displayName || subject.id, limits.titleCharacters);
  if (grant) return grant.actor || grant.userId;
  if (!credentialId) return "";
  if (permissions.has("operate")) return "operator";
  return (await credentialById(queries, credentialId))?.name ?? "";
}
