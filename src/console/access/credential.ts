/** Keeps a pasted key or token. A tab's own comes before the one that is remembered for all tabs. */

const name = "rota.credential";

export const storedCredential = () => sessionStorage.getItem(name) ?? localStorage.getItem(name) ?? "";

/** True if the secret is the one that outlives the tab. */
export const isRemembered = (secret: string) => localStorage.getItem(name) === secret;

/** Stores the credential for as long as the tab is open or, with `remember`, until sign-out. */
export function storeCredential(secret: string, remember: boolean): void {
  sessionStorage.removeItem(name);
  if (!remember) forgetCredential(secret);
  (remember ? localStorage : sessionStorage).setItem(name, secret);
}

/** Forgets this secret and no other, which another tab may be using. */
export function forgetCredential(secret: string): void {
  for (const storage of [sessionStorage, localStorage])
    if (storage.getItem(name) === secret) storage.removeItem(name);
}

/** Calls back when another tab forgets this secret, unless this tab has a copy of its own. */
export function onForgotten(secret: string, listener: () => void): () => void {
  const hear = ({ key, oldValue, newValue }: StorageEvent) =>
    key === name && oldValue === secret && !newValue && storedCredential() !== secret && listener();
  addEventListener("storage", hear);
  return () => removeEventListener("storage", hear);
}
