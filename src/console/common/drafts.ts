/**
 * Keeps what has been typed and not yet sent. It is in the tab's own storage, so it survives a reload and ends with the
 * tab, and it is filed under the credential, so nobody else who signs in there is shown it.
 */
import { useSyncExternalStore } from "react";
import { useConnection } from "../api/connection.js";

const prefix = "rota.draft/";
const texts = new Map<string, string>();
/** A draft's files, which are too large for the storage. */
const attached = new Map<string, readonly File[]>();
const noFiles: readonly File[] = [];
const listeners = new Set<() => void>();

export function subscribeToDrafts(listener: () => void): () => void {
  listeners.add(listener);
  return () => listeners.delete(listener);
}

function announce(): void {
  for (const listener of listeners) listener();
}

function draftAt(key: string) {
  return {
    text: () => texts.get(key) ?? sessionStorage.getItem(key) ?? "",
    files: () => attached.get(key) ?? noFiles,
    setText(text: string) {
      texts.set(key, text);
      sessionStorage.removeItem(key);
      try {
        if (text) sessionStorage.setItem(key, text);
      } catch {
        // The storage is full, so this text lasts only as long as the page.
      }
      announce();
    },
    setFiles(files: readonly File[]) {
      attached.set(key, files);
      announce();
    },
  };
}

/** Returns a function that finds the caller's draft of a name, such as `feedback/<approval id>`. */
export function useDrafts() {
  const { tenant, credentialId } = useConnection().caller;
  return (name: string) => draftAt(`${prefix}${tenant}/${credentialId}/${name}`);
}

/** Holds the text of a field. Set it to "" once it has been sent. */
export function useDraft(name: string) {
  const draft = useDrafts()(name);
  return [useSyncExternalStore(subscribeToDrafts, draft.text), draft.setText] as const;
}

/** Forgets every draft, since the next person at this tab may sign in with the same key. */
export function forgetDrafts(): void {
  texts.clear();
  attached.clear();
  for (const key of Object.keys(sessionStorage)) if (key.startsWith(prefix)) sessionStorage.removeItem(key);
  announce();
}
