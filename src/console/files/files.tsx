import "./files.css";
import { FileImage, FileQuestion, FileText, FolderOpen, Upload } from "lucide-react";
import { useRef } from "react";
import type { Artifact, Checkpoint } from "rota/client";
import { VList } from "virtua";
import { Link, useLocation, useSearchParams } from "wouter";
import { readPages, useRead } from "../api/calls.js";
import { useConnection } from "../api/connection.js";
import { dotted, plural, size } from "../ui/format.js";
import { escapeInvisible } from "../ui/json.js";
import { Empty, Loaded, Loading } from "../ui/states.js";
import { fullTime } from "../ui/time.js";
import { FilePath } from "./file-path.js";
import { FilePicker } from "./file-picker.js";
import { fileUrl } from "./file-url.js";
import { HistoryButton } from "./history.js";
import { Preview } from "./preview.js";
import { UploadResults, useUploads } from "./uploads.js";

export function Files({ sessionId }: { sessionId: string }) {
  const { caller } = useConnection();
  const [params] = useSearchParams();
  const [, navigate] = useLocation();
  // The server keeps paths with composed accents, and a link may have them as macOS does.
  const path = params.get("path")?.normalize("NFC") ?? "";
  const checkpoint = params.get("checkpoint") ?? "";
  const history = useRead(
    ["checkpoints", sessionId],
    (rota, call) => rota.artifacts.listCheckpoints({ sessionId, withPaths: true, pageSize: 150 }, call),
    { follows: sessionId },
  );
  const checkpoints = history.data?.checkpoints ?? [];
  const uploads = useUploads(sessionId);
  const toolbar = useRef<HTMLDivElement>(null);
  const upload = async (files: File[]) => {
    const from = location.href;
    const first = await uploads.start(files);
    await history.refetch();
    // Somebody who has gone elsewhere meanwhile is left there.
    if (first && toolbar.current && location.href === from)
      navigate(fileUrl(sessionId, { path: first.path }));
  };

  return (
    <>
      <div className="toolbar" ref={toolbar}>
        <select
          className="checkpoints"
          aria-label="Checkpoint"
          value={checkpoint}
          onChange={({ target }) => navigate(fileUrl(sessionId, { path, checkpoint: target.value }))}
        >
          <option value="">Latest checkpoint</option>
          {checkpoints.map((each) => (
            <option key={each.id} value={each.id}>
              {describe(each)}
            </option>
          ))}
          {checkpoint && !checkpoints.some(({ id }) => id === checkpoint) && (
            <option value={checkpoint}>An earlier checkpoint</option>
          )}
          {history.data?.nextPageToken && <option disabled>For older ones, see a file's history</option>}
        </select>
        <span className="spacer" />
        {caller.canRun && (
          <FilePicker icon={Upload} busy={uploads.isBusy} onPick={upload}>
            Upload
          </FilePicker>
        )}
      </div>
      <Loaded query={history}>
        {() => (
          // The key keeps one choice's files from standing in for another's while those load.
          <Tree key={checkpoint} {...{ sessionId, path, checkpoint }} latest={checkpoints[0]?.id ?? ""} />
        )}
      </Loaded>
      <UploadResults {...uploads} />
    </>
  );
}

function describe({ createTime, writtenPaths, fileCount }: Checkpoint): string {
  const names = writtenPaths.map((path) => escapeInvisible(path.slice(path.lastIndexOf("/") + 1)));
  const written = `Wrote ${names.slice(-2).join(", ")}${names.length > 2 ? " and more" : ""}`;
  return dotted(fullTime(createTime), names.length > 0 && written, plural(fileCount, "file"));
}

interface Address {
  sessionId: string;
  path: string;
  /** The checkpoint that was chosen, or empty to follow the latest. */
  checkpoint: string;
}

function Tree({ latest, ...address }: Address & { latest: string }) {
  const { sessionId, path, checkpoint } = address;
  const checkpointId = checkpoint || latest;
  // A checkpoint never changes, so the tree is read again only when there is a new one.
  const tree = useRead(
    ["files", sessionId, checkpointId],
    async (rota, call) => {
      const list = (pageToken: string) =>
        rota.artifacts.listArtifacts({ sessionId, checkpointId, pageSize: 1000, pageToken }, call);
      return { checkpointId, files: (await readPages(list, (page) => page.artifacts)).items };
    },
    { placeholderData: (previous) => previous },
  );
  return (
    <Loaded query={tree}>
      {({ files, checkpointId: shownId }) => {
        if (files.length === 0 && !path) return <NoFiles />;
        const open = path ? files.find((file) => file.path === path) : files[0];
        const back = fileUrl(sessionId, { checkpoint });
        return (
          <div className="split" data-open={path !== ""}>
            <FileList {...address} files={files} open={open} />
            <div className="split-detail">
              {open && <Preview key={open.path} file={open} checkpointId={shownId} back={back} />}
              {!open && (tree.isPlaceholderData ? <Loading /> : <Missing {...address} back={back} />)}
            </div>
          </div>
        );
      }}
    </Loaded>
  );
}

function FileList({ sessionId, checkpoint, files, open }: Address & { files: Artifact[]; open?: Artifact }) {
  return (
    <nav className="split-list" aria-label="Files">
      <VList data={files}>
        {(file) => (
          <Link
            key={file.path}
            href={fileUrl(sessionId, { path: file.path, checkpoint })}
            className="list-row file-row"
            data-row="opens"
            aria-current={file === open || undefined}
          >
            {file.contentType.startsWith("image/") ? <FileImage /> : <FileText />}
            <FilePath path={file.path} />
            <small>{size(file.sizeBytes)}</small>
          </Link>
        )}
      </VList>
    </nav>
  );
}

function NoFiles() {
  return (
    <Empty
      icon={FolderOpen}
      title="No files"
      hint="What the agent writes, and what is uploaded for it, appears here. Every change makes a checkpoint."
    />
  );
}

function Missing({ sessionId, path, back }: Address & { back: string }) {
  return (
    <Empty
      icon={FileQuestion}
      title="Not in this checkpoint"
      hint={`There is no ${escapeInvisible(path)} here. Its history shows when there was.`}
    >
      <HistoryButton sessionId={sessionId} path={path} />
      <Link href={back} className="button">
        All files
      </Link>
    </Empty>
  );
}
