/** What a tab holds of the person who is signed in: their name, their groups and what they have typed. */

import { useSyncExternalStore } from "react";
import type { GetCallerResponse } from "rota/client";
import { useConnection } from "../api/connection.js";
import { forgetDrafts } from "../common/drafts.js";
import {
  actorGroups,
  actorName,
  fileActorUnder,
  forgetActor,
  subscribeToActor,
} from "../common/preferences.js";
import { isRemembered } from "./credential.js";

const lastCredential = "rota.credentialId";

/** Gives the tab to a credential. What was typed under another is forgotten. */
export function admitPerson({ credentialId }: GetCallerResponse, secret: string): void {
  const last = sessionStorage.getItem(lastCredential);
  if (last !== null && last !== credentialId) forgetDrafts();
  sessionStorage.setItem(lastCredential, credentialId);
  fileActorUnder(credentialId, !credentialId || isRemembered(secret));
}

/** Leaves nothing for the next person, who may sign in with the same key. */
export function forgetPerson(): void {
  forgetDrafts();
  forgetActor();
  sessionStorage.removeItem(lastCredential);
}

/** Returns who a decision is recorded as. A token or a JWT says that itself, and a key leaves it to the person. */
export function useActor(): { actor: string; groups: string[] } {
  const { caller } = useConnection();
  useSyncExternalStore(subscribeToActor, () => JSON.stringify([actorName(), actorGroups()]));
  return caller.actor
    ? { actor: caller.actor, groups: caller.groups }
    : { actor: actorName(), groups: actorGroups() };
}
