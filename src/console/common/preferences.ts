export const themes = ["system", "light", "dark"] as const;

export const chosenTheme = () => localStorage.getItem("rota.theme") ?? "system";

export function applyTheme(theme?: string): void {
  if (theme) localStorage.setItem("rota.theme", theme);
  document.documentElement.dataset.theme = chosenTheme();
}

/** The name and groups are filed under the credential, and are kept for as long as it is. */
let actorHome = { credentialId: "", storage: sessionStorage };
const actorListeners = new Set<() => void>();

export function fileActorUnder(credentialId: string, outlivesTab: boolean): void {
  actorHome = { credentialId, storage: outlivesTab ? localStorage : sessionStorage };
}

const keyOf = (field: "actor" | "groups") => `rota.${field}/${actorHome.credentialId}`;

function setActorField(field: "actor" | "groups", text: string): void {
  if (text) actorHome.storage.setItem(keyOf(field), text);
  else actorHome.storage.removeItem(keyOf(field));
  for (const listener of actorListeners) listener();
}

/** The name that is recorded, beside the credential, as having decided an approval. */
export const actorName = () => actorHome.storage.getItem(keyOf("actor"))?.trim() ?? "";
export const setActorName = (name: string) => setActorField("actor", name);

/** That person's groups, which a rule's `approveWhen` can read. They are typed with commas between them. */
export const actorGroups = () =>
  (actorHome.storage.getItem(keyOf("groups")) ?? "").split(",").flatMap((group) => group.trim() || []);
export const setActorGroups = (groups: string) => setActorField("groups", groups);

export function forgetActor(): void {
  setActorName("");
  setActorGroups("");
}

/** Calls back when the name or the groups may have changed, in this tab or another. */
export function subscribeToActor(listener: () => void): () => void {
  actorListeners.add(listener);
  addEventListener("storage", listener);
  return () => {
    actorListeners.delete(listener);
    removeEventListener("storage", listener);
  };
}
