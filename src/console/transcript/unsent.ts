import { create } from "@bufbuild/protobuf";
import { useSyncExternalStore } from "react";
import { type Part, PartSchema, textPart } from "rota/client";
import { subscribeToDrafts, useDraft, useDrafts } from "../common/drafts.js";

export interface Unsent {
  text: string;
  files: readonly File[];
}

/** Holds the text and files that are not yet sent to a session. A reload keeps the text, and the files' names. */
export function useUnsent(sessionId: string) {
  const draftOf = useDrafts();
  const [text, setText] = useDraft(`message/${sessionId}`);
  const [fileNames] = useDraft(`files/${sessionId}`);
  const draft = draftOf(`message/${sessionId}`);
  const files = useSyncExternalStore(subscribeToDrafts, draft.files);
  const keepFiles = (id: string, kept: readonly File[]) => {
    draftOf(`message/${id}`).setFiles(kept);
    draftOf(`files/${id}`).setText(kept.map(({ name }) => name).join(", "));
  };
  return {
    text,
    files,
    /** The names of the files that were attached before a reload. */
    lostFiles: files.length === 0 ? fileNames : "",
    setText,
    setFiles: (kept: readonly File[]) => keepFiles(sessionId, kept),
    giveBack: (earlier: string) => setText([earlier, draft.text()].filter(Boolean).join("\n\n")),
    /** Removes what was sent. Whatever was added while it was under way is kept, for the session that took it. */
    remove(sent: Unsent, toSessionId: string) {
      const typed = draft.text();
      const added = draft.files().filter((file) => !sent.files.includes(file));
      setText("");
      keepFiles(sessionId, []);
      const rest = typed.startsWith(sent.text) ? typed.slice(sent.text.length) : typed;
      draftOf(`message/${toSessionId}`).setText(rest);
      keepFiles(toSessionId, added);
    },
  };
}

export async function partsOf({ text, files }: Unsent): Promise<Part[]> {
  const attached = files.map(async (file) => {
    const data = new Uint8Array(await file.arrayBuffer());
    const contentType = contentTypeOf(file, data);
    const value = { name: file.name, contentType, content: { case: "data", value: data } } as const;
    return create(PartSchema, { kind: { case: "file", value } });
  });
  return [...(text.trim() ? [textPart(text)] : []), ...(await Promise.all(attached))];
}

/** Detects text from its bytes, because a browser gives a log file no type and calls a `.ts` file a video. */
function contentTypeOf({ type }: File, data: Uint8Array): string {
  if (/^(text\/|application\/(json|pdf)$)/.test(type)) return type;
  return isText(data) ? "text/plain" : type || "application/octet-stream";
}

function isText(data: Uint8Array): boolean {
  try {
    return !new TextDecoder("utf-8", { fatal: true }).decode(data).includes("\0");
  } catch {
    return false;
  }
}
