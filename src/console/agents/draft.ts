import { useDraft } from "../common/drafts.js";

/** What has been typed of a version that is not yet saved. */
export interface Draft {
  agentId: string;
  text: string;
  note: string;
  /** The version whose definition the editor opened with, if any. */
  fromId: string;
  /** The published version whose changes the text has, or empty if it began when none was published. */
  baseId: string;
}

/** Holds an agent's draft, or with an empty id a new agent's. It is `start` until something is typed. */
export function useAgentDraft(agentId: string, start: Draft) {
  const [stored, store] = useDraft(`agent/${agentId}`);
  const draft: Draft = stored ? JSON.parse(stored) : start;
  return {
    draft,
    isEdited: stored !== "",
    edit: (changes: Partial<Draft>) => store(JSON.stringify({ ...draft, ...changes })),
    forget: () => store(""),
  };
}

export type DraftHandle = ReturnType<typeof useAgentDraft>;
