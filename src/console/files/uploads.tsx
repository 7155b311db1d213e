import { X } from "lucide-react";
import { useState } from "react";
import type { Artifact } from "rota/client";
import { Link } from "wouter";
import { useChange } from "../api/calls.js";
import { Badge } from "../ui/badge.js";
import { Button } from "../ui/button.js";
import { plural, size } from "../ui/format.js";
import { escapeInvisible } from "../ui/json.js";
import { messageOf } from "../ui/states.js";
import { maxUploadBytes } from "./file-picker.js";
import { fileUrl } from "./file-url.js";

/** One picked file. It is still being sent until it has an `artifact` or a `problem`. */
interface Upload {
  position: number;
  name: string;
  artifact?: Artifact;
  problem?: string;
}

const isUnderWay = ({ artifact, problem }: Upload) => !artifact && problem === undefined;

/** Uploads files one after another. One that fails does not stop the rest. */
export function useUploads(sessionId: string) {
  const [uploads, setUploads] = useState<Upload[]>([]);
  const put = useChange(async (rota, file: File, requestId, call) => {
    if (file.size > maxUploadBytes)
      throw new Error(`It is over ${size(maxUploadBytes)}. Upload it with "rota artifacts put".`);
    const content = new Uint8Array(await file.arrayBuffer());
    return rota.artifacts.putArtifact({ requestId, sessionId, path: file.name, content }, call);
  });
  /** Resolves with the first file that was stored, under the path that the server gave it. */
  const start = async (files: File[]) => {
    setUploads(files.map(({ name }, position) => ({ position, name })));
    let first: Artifact | undefined;
    for (const [position, file] of files.entries()) {
      const result: Pick<Upload, "artifact" | "problem"> = await put.mutateAsync(file).then(
        ({ artifact }) => ({ artifact }),
        (error: unknown) => ({ problem: messageOf(error) }),
      );
      first ??= result.artifact;
      setUploads((all) => all.with(position, { position, name: file.name, ...result }));
    }
    return first;
  };
  return { uploads, isBusy: uploads.some(isUnderWay), start, dismiss: () => setUploads([]) };
}

/** Says what became of each file. It goes below the files, where its coming moves nothing. */
export function UploadResults({ uploads, isBusy, dismiss }: ReturnType<typeof useUploads>) {
  if (uploads.length === 0) return null;
  const stored = uploads.filter(({ artifact }) => artifact).length;
  return (
    <section className="uploads" aria-label="Uploads">
      <header className="actions">
        <strong className="spacer" role="status">
          Uploaded {stored} of {plural(uploads.length, "file")}
        </strong>
        <Button look="quiet" icon={X} label="Dismiss" disabled={isBusy} onClick={dismiss} />
      </header>
      <ul>
        {uploads.map(({ position, name, artifact, problem }) => (
          <li key={position}>
            {artifact ? (
              <>
                <Badge tone="good">Uploaded</Badge>
                <Link href={fileUrl(artifact.sessionId, { path: artifact.path })} className="link">
                  {escapeInvisible(artifact.path)}
                </Link>
              </>
            ) : (
              <>
                {problem === undefined ? (
                  <Badge tone="busy">Sending</Badge>
                ) : (
                  <Badge tone="bad">Failed</Badge>
                )}
                <span className="two-lines">
                  {escapeInvisible(name)} <small>{problem}</small>
                </span>
              </>
            )}
          </li>
        ))}
      </ul>
    </section>
  );
}
