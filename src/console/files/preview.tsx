/** A file is shown as text or through an `<img>`, so HTML and SVG never run. */
import { ArrowLeft, Download, FileArchive } from "lucide-react";
import { useState } from "react";
import type { Artifact } from "rota/client";
import { Link } from "wouter";
import { bytesOf, useChange, useRead } from "../api/calls.js";
import { Button } from "../ui/button.js";
import { dataUrlOf } from "../ui/data-url.js";
import { dotted, size } from "../ui/format.js";
import { escapeInvisible } from "../ui/json.js";
import { Markdown } from "../ui/markdown.js";
import { saveAs } from "../ui/save-as.js";
import { Segments } from "../ui/segments.js";
import { Empty, ErrorNotice, Loaded, Notice } from "../ui/states.js";
import { Time } from "../ui/time.js";
import { HistoryButton } from "./history.js";

const textBytes = 256 * 1024;
const imageBytes = 8 * 1024 * 1024;
const views = [
  ["rendered", "Rendered"],
  ["source", "Source"],
] as const;

/** Reads the file by the checkpoint that listed it, since the one that first had it may have expired. */
export function Preview({
  file,
  checkpointId,
  back,
}: {
  file: Artifact;
  checkpointId: string;
  back: string;
}) {
  const { sessionId, path, contentType, sizeBytes } = file;
  const [view, setView] = useState<"rendered" | "source">("rendered");
  const isImage = /^image\/(png|jpeg|gif|webp|avif|svg\+xml)$/.test(contentType) && sizeBytes <= imageBytes;
  const isMarkdown = contentType.startsWith("text/markdown");
  const content = useRead(
    ["preview", sessionId, path, file.sha256, contentType],
    async (rota, call) => {
      const request = {
        sessionId,
        checkpointId,
        key: { case: "path", value: path },
        length: BigInt(isImage ? 0 : textBytes),
      } as const;
      const bytes = await bytesOf(rota.artifacts.readArtifact(request, call));
      return isImage ? dataUrlOf(new Blob([bytes], { type: contentType })) : decodeText(bytes);
    },
    { staleTime: Number.POSITIVE_INFINITY, gcTime: 30_000 },
  );
  const download = useChange(
    (rota, _, __, call) => rota.artifacts.createArtifactLink({ sessionId, path, checkpointId }, call),
    ({ url }) => saveAs(url, ""),
  );

  const show = (text: string) => {
    if (isImage) return <img src={text} alt={path} />;
    if (text.includes("\0") || contentType === "application/pdf") {
      return (
        <Empty
          icon={FileArchive}
          title="No preview"
          hint="This file is not text or a small image. Download it to open it."
        />
      );
    }
    return (
      <>
        {sizeBytes > textBytes && (
          <Notice>This is the first {size(textBytes)}. Download the file for the rest.</Notice>
        )}
        {isMarkdown && view === "rendered" ? (
          <Markdown text={text} />
        ) : (
          <pre className="code">{text || "This file is empty."}</pre>
        )}
      </>
    );
  };
  return (
    <section className="column preview" aria-label="Preview">
      <Link href={back} className="back">
        <ArrowLeft /> All files
      </Link>
      <header className="actions">
        <div className="two-lines">
          <h2 className="as-written">{escapeInvisible(path)}</h2>
          <small>
            {dotted(contentType, size(sizeBytes))} · <Time at={file.createTime} />
          </small>
        </div>
        {isMarkdown && <Segments label="View" value={view} options={views} onChange={setView} />}
        <HistoryButton sessionId={sessionId} path={path} shown={file} />
        <Button icon={Download} busy={download.isPending} onClick={() => download.mutate()}>
          Download
        </Button>
      </header>
      <ErrorNotice error={download.error} />
      <Loaded query={content}>{show}</Loaded>
    </section>
  );
}

/** Decodes UTF-8, or UTF-16 if the file begins with its byte order mark, as some Windows programs save it. */
async function decodeText(blob: Blob): Promise<string> {
  const bytes = new Uint8Array(await blob.arrayBuffer());
  const mark = bytes.subarray(0, 2).join();
  return new TextDecoder({ "255,254": "utf-16le", "254,255": "utf-16be" }[mark]).decode(bytes);
}
