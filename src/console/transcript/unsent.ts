import { create } from "@bufbuild/protobuf";
import { useState } from "react";
import { type Part, PartSchema, textPart } from "rota/client";

export interface Unsent {
  text: string;
  files: File[];
}

export const nothing: Unsent = { text: "", files: [] };

const bySession = new Map<string, Unsent>();

/** What has been typed for a session. It outlasts a look at another page. */
export function useUnsent(sessionId: string) {
  const [unsent, setUnsent] = useState(bySession.get(sessionId) ?? nothing);
  const keep = (next: Unsent) => {
    bySession.set(sessionId, next);
    setUnsent(next);
  };
  return [unsent, keep] as const;
}

export async function partsOf({ text, files }: Unsent): Promise<Part[]> {
  const attached = files.map(async (file) => {
    const data = new Uint8Array(await file.arrayBuffer());
    // A browser has no type for much that is plainly text, such as a log or source code.
    const contentType = file.type || (data.includes(0) ? "application/octet-stream" : "text/plain");
    const value = { name: file.name, contentType, content: { case: "data", value: data } } as const;
    return create(PartSchema, { kind: { case: "file", value } });
  });
  return [...(text.trim() ? [textPart(text)] : []), ...(await Promise.all(attached))];
}
