/** Remembers where a list of sessions was left, by its entry in the browser's history, so that going back leads there. */
import { useEffect, useState } from "react";
import { v7 as uuid } from "uuid";
import { useConnection } from "../api/connection.js";

interface Place {
  /** Names the history entry, in whose state it is kept. */
  entry: string;
  search: string;
  top: number;
  /** The rows, in the order in which they were shown. */
  ids: string[];
}

const keptPlaces = 20;

function useStorageKey(): string {
  const { tenant, credentialId } = useConnection().caller;
  return `rota.places/${tenant}/${credentialId}`;
}

/** Returns the places, latest first. */
const placesAt = (key: string): Place[] => JSON.parse(sessionStorage.getItem(key) ?? "[]");

/** Returns the place where this list was left, if it is being returned to, and a function that records its place. */
export function usePlace() {
  const key = useStorageKey();
  const [{ entry, search, left }] = useState(() => {
    const entry: string = history.state?.entry ?? uuid();
    return { entry, search: location.search, left: placesAt(key).find((place) => place.entry === entry) };
  });
  useEffect(() => {
    if (history.state?.entry !== entry) history.replaceState({ entry }, "");
  });
  const record = (top: number, ids: string[]) => {
    const others = placesAt(key).filter((place) => place.entry !== entry);
    try {
      sessionStorage.setItem(
        key,
        JSON.stringify([{ entry, search, top, ids }, ...others].slice(0, keptPlaces)),
      );
    } catch {
      // The storage is full, so going back will lead to the top of the list.
    }
  };
  return { left, record };
}

/** Returns the props of a link to the list that was last looked at, as it was left. */
export function useLinkToList() {
  const [last] = placesAt(useStorageKey());
  return { href: `/sessions${last?.search ?? ""}`, state: last && { entry: last.entry } };
}
