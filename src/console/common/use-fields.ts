import type { ChangeEvent } from "react";
import { useDraft } from "./drafts.js";

/**
 * Holds a form's fields in a draft. Only what differs from `initial` is kept, so that saving `changed` leaves alone a
 * field that somebody else has changed meanwhile.
 */
export function useFields<Name extends string>(draftName: string, initial: Record<Name, string>) {
  const [draft, setDraft] = useDraft(draftName);
  const changed: Partial<Record<Name, string>> = JSON.parse(draft || "{}");
  const values: Record<Name, string> = { ...initial, ...changed };
  const set = (name: Name, value: string) =>
    setDraft(JSON.stringify({ ...changed, [name]: value === initial[name] ? undefined : value }));
  return {
    values,
    changed,
    set,
    bind: (name: Name) => ({
      value: values[name],
      onChange: ({ target }: ChangeEvent<{ value: string }>) => set(name, target.value),
    }),
    discard: () => setDraft(""),
  };
}

/** Splits a list that was typed with commas between its items. */
export const splitList = (text: string) => text.split(",").flatMap((item) => item.trim() || []);
