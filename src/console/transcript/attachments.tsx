import type { CallOptions } from "@connectrpc/connect";
import { Paperclip } from "lucide-react";
import { useId, useState } from "react";
import type { File as FilePart, Part, Rota } from "rota/client";
import { bytesOf, useChange, useRead } from "../api/calls.js";
import { dataUrlOf } from "../ui/data-url.js";
import { Dialog } from "../ui/dialog.js";
import { size } from "../ui/format.js";
import { saveAs } from "../ui/save-as.js";
import { ErrorNotice } from "../ui/states.js";

const maxImageBytes = 8 * 1024 * 1024;

const isImage = ({ contentType, sizeBytes }: FilePart) =>
  /^image\/(png|jpeg|gif|webp|avif)$/.test(contentType) && sizeBytes <= maxImageBytes;

export async function readFile(
  rota: Rota,
  sessionId: string,
  { content }: FilePart,
  call: CallOptions,
): Promise<Blob> {
  if (content.case === "data") return new Blob([content.value.slice()]);
  return bytesOf(rota.sessions.readBlob({ sessionId, sha256: content.value }, call));
}

/** Lists the files in a message. An image is shown, and a click saves any other; none is ever opened as a page. */
export function Attachments({ sessionId, parts }: { sessionId: string; parts: Part[] }) {
  const files = parts.flatMap(({ kind }, index) => (kind.case === "file" ? { index, file: kind.value } : []));
  if (files.length === 0) return null;
  return (
    <div className="actions">
      {files.map(({ index, file }) =>
        isImage(file) ? (
          <Picture key={index} sessionId={sessionId} file={file} />
        ) : (
          <Attachment key={index} sessionId={sessionId} file={file} />
        ),
      )}
    </div>
  );
}

function Attachment({ sessionId, file }: { sessionId: string; file: FilePart }) {
  const { name, contentType, sizeBytes } = file;
  const save = useChange(
    (rota, _, __, call) => readFile(rota, sessionId, file, call),
    (bytes) => {
      const url = URL.createObjectURL(new Blob([bytes], { type: "application/octet-stream" }));
      saveAs(url, name);
      setTimeout(() => URL.revokeObjectURL(url), 60_000);
    },
  );
  return (
    <>
      <button
        type="button"
        className="chip"
        title="Download"
        disabled={save.isPending}
        onClick={() => save.mutate()}
      >
        <Paperclip /> <span className="clip">{name || contentType}</span> <small>{size(sizeBytes)}</small>
      </button>
      <ErrorNotice error={save.error} />
    </>
  );
}

/** Shows an image in a frame of a fixed size, so that nothing moves when it has loaded. A click enlarges it. */
function Picture({ sessionId, file }: { sessionId: string; file: FilePart }) {
  const { content, contentType } = file;
  const name = file.name || "Image";
  const [isOpen, setIsOpen] = useState(false);
  const [isBroken, setIsBroken] = useState(false);
  const instance = useId();
  const { data: url, isError } = useRead(
    ["picture", content.case === "sha256" ? content.value : instance, contentType],
    async (rota, call) =>
      dataUrlOf(new Blob([await readFile(rota, sessionId, file, call)], { type: contentType })),
    { staleTime: Number.POSITIVE_INFINITY, gcTime: 30_000 },
  );
  if (isBroken || isError) return <Attachment sessionId={sessionId} file={file} />;
  return (
    <>
      <button
        type="button"
        className="picture"
        aria-label={`Enlarge ${name}`}
        onClick={() => setIsOpen(true)}
      >
        {url && <img src={url} alt={name} onError={() => setIsBroken(true)} />}
      </button>
      {isOpen && (
        <Dialog title={name} onClose={() => setIsOpen(false)}>
          <img className="enlarged" src={url} alt={name} />
          <div>
            <Attachment sessionId={sessionId} file={file} />
          </div>
        </Dialog>
      )}
    </>
  );
}
