import { basename } from "node:path";
import { type Duration, durationFromMs } from "@bufbuild/protobuf/wkt";
import { type Command, Option } from "commander";
import { limits } from "../../base/limits.js";
import {
  ArtifactSchema,
  ArtifactVersionSchema,
  CheckpointSchema,
  CreateArtifactLinkResponseSchema,
  download,
} from "../../client/index.js";
import { duration, nonEmpty, sha256 } from "../common/arguments.js";
import { clientCommand, connect, deadline } from "../common/connect.js";
import { collect, limitOption, listCommand } from "../common/listing.js";
import { outputHelp, saveFile } from "../io/save-file.js";
import { localFile, sendFile, standardInput } from "../io/send-file.js";
import { describeSize } from "../output/describe.js";
import { printDone, printJson, printList, printRecord, timeOf, type View } from "../output/print.js";
import { visible } from "../output/printable.js";

const artifactView: View<typeof ArtifactSchema> = {
  schema: ArtifactSchema,
  plural: "artifacts",
  row: (artifact) => ({
    size: describeSize(artifact.sizeBytes),
    mode: artifact.executable ? "755" : "644",
    written: timeOf(artifact.createTime),
    path: visible(artifact.path),
  }),
  fields: (artifact) => ({
    path: visible(artifact.path),
    size: describeSize(artifact.sizeBytes),
    type: artifact.contentType,
    executable: artifact.executable ? "yes" : "",
    sha256: artifact.sha256,
    checkpoint: artifact.checkpointId,
  }),
};

/** Shows the files that a turn wrote, each with its checkpoint, since it may have been replaced later. */
const writtenView: View<typeof ArtifactSchema> = {
  ...artifactView,
  row: (artifact) => ({ checkpoint: artifact.checkpointId, ...artifactView.row(artifact) }),
};

const versionView: Omit<View<typeof ArtifactVersionSchema>, "fields"> = {
  schema: ArtifactVersionSchema,
  plural: "versions",
  row: ({ artifact, checkpointId, author, deleteTime }) => ({
    checkpoint: checkpointId,
    size: describeSize(artifact?.sizeBytes ?? 0n),
    written: timeOf(artifact?.createTime),
    turn: artifact?.turnId ?? "",
    author,
    removed: timeOf(deleteTime),
  }),
};

const checkpointView: Omit<View<typeof CheckpointSchema>, "fields"> = {
  schema: CheckpointSchema,
  plural: "checkpoints",
  row: (checkpoint) => ({
    id: checkpoint.id,
    through: String(checkpoint.throughSequence),
    files: String(checkpoint.fileCount),
    size: describeSize(checkpoint.totalBytes),
    created: timeOf(checkpoint.createTime),
    turn: checkpoint.turnId,
  }),
};

interface ListFlags {
  session?: string;
  turn?: string;
  checkpoint?: string;
  folder?: string;
  limit?: number;
}

interface PutFlags {
  contentType?: string;
  executable?: boolean;
  ifMatch?: string;
  ifAbsent?: true;
}

const checkpointHelp = "as of this checkpoint (default: the latest)";
const ifMatchHelp = "only if the file now has this hash";

export function addArtifacts(program: Command): void {
  const artifacts = clientCommand(program, "artifacts", "list, read, write and link to a session's files");

  listCommand(artifacts, "list files, by path")
    .option("--session <id>", "this session's files", nonEmpty)
    .option("--turn <id>", "what this turn wrote", nonEmpty)
    .addOption(new Option("--checkpoint <id>", checkpointHelp).argParser(nonEmpty).conflicts("turn"))
    .option("--folder <path>", "only those under this folder", nonEmpty)
    .action(list);

  artifacts
    .command("get <session> <path>")
    .description("download a file, and check its hash")
    .option("-o, --output <file>", outputHelp, nonEmpty)
    .option("--checkpoint <id>", checkpointHelp, nonEmpty)
    .action(get);

  artifacts
    .command("put <session> <file> [path]")
    .description("upload a file, by default under its own name; - stands for standard input")
    .option("--content-type <type>", "the file's media type (default: by the path's extension)", nonEmpty)
    .option("--executable", "let a command run it (default: as the local file)")
    .option("--no-executable", "do not let a command run it")
    .option("--if-match <sha256>", ifMatchHelp, sha256)
    .addOption(new Option("--if-absent", "only if there is no such file").conflicts("ifMatch"))
    .action(put);

  artifacts
    .command("delete <session> <path>")
    .description("remove a file; earlier checkpoints keep it")
    .option("--if-match <sha256>", ifMatchHelp, sha256)
    .action(async (sessionId: string, value: string, { ifMatch }: { ifMatch?: string }) => {
      const { rota, json } = connect(artifacts);
      const key = { case: "path", value } as const;
      await rota.artifacts.deleteArtifact({ sessionId, key, replacesSha256: ifMatch }, deadline);
      printDone(`Deleted ${value}.`, json);
    });

  artifacts
    .command("link <session> <path>")
    .description("print a short-lived URL from which anyone can download a file")
    .option("--checkpoint <id>", checkpointHelp, nonEmpty)
    .option("--lifetime <duration>", "how long it lasts, up to a day (default: 15m)", duration)
    .action(link);

  artifacts
    .command("history <session> <path>")
    .description("list a file's versions, newest first")
    .addOption(limitOption())
    .action(history);

  artifacts
    .command("checkpoints <session>")
    .description("list a session's checkpoints, newest first")
    .addOption(limitOption())
    .action(async (sessionId: string, { limit }: { limit?: number }) => {
      const { rota, json } = connect(artifacts);
      const found = await collect(
        "checkpoints",
        (page) => rota.artifacts.listCheckpoints({ sessionId, ...page }, deadline),
        limit,
      );
      printList(checkpointView, found, json);
    });
}

async function list(
  { session, turn, checkpoint, folder, limit }: ListFlags,
  command: Command,
): Promise<void> {
  if (!session && !turn) command.error("error: name a --session or a --turn");
  const { rota, json } = connect(command);
  const filter = { sessionId: session, turnId: turn, checkpointId: checkpoint, folder };
  const found = await collect(
    "artifacts",
    (page) => rota.artifacts.listArtifacts({ ...filter, ...page }, deadline),
    limit,
  );
  printList(turn ? writtenView : artifactView, found, json);
}

async function history(
  sessionId: string,
  path: string,
  { limit }: { limit?: number },
  command: Command,
): Promise<void> {
  const { rota, json } = connect(command);
  const found = await collect(
    "versions",
    (page) => rota.artifacts.listArtifactVersions({ sessionId, path, ...page }, deadline),
    limit,
  );
  printList(versionView, found, json);
}

async function get(
  sessionId: string,
  path: string,
  flags: { output?: string; checkpoint?: string },
  command: Command,
): Promise<void> {
  const { rota, patienceMs } = connect(command);
  // The link must outlast the download, which reuses it to resume.
  const lifetime = durationFromMs(limits.transferMs);
  const request = { sessionId, path, checkpointId: flags.checkpoint, lifetime };
  await saveFile(path, flags.output, async (shown) => {
    const { artifact, content } = await download(rota, request, { ...shown, patienceMs });
    return { ...artifact, content };
  });
}

async function put(
  sessionId: string,
  file: string,
  given: string | undefined,
  { contentType, executable, ifMatch, ifAbsent }: PutFlags,
  command: Command,
): Promise<void> {
  const isNamed = given !== undefined && !given.endsWith("/");
  if (file === "-" && !isNamed) command.error("error: give the path that standard input is to have");
  const connection = connect(command);
  const path = isNamed ? given : (given ?? "") + basename(file);
  const request = { sessionId, path, contentType, executable, replacesSha256: ifAbsent ? "" : ifMatch };
  const { artifact } = await sendFile(
    connection,
    file === "-" ? standardInput() : await localFile(file),
    request,
  );
  printRecord(artifactView, artifact, connection.json);
}

async function link(
  sessionId: string,
  path: string,
  { checkpoint, lifetime }: { checkpoint?: string; lifetime?: Duration },
  command: Command,
): Promise<void> {
  const { rota, json } = connect(command);
  const request = { sessionId, path, checkpointId: checkpoint, lifetime };
  const made = await rota.artifacts.createArtifactLink(request, deadline);
  if (json) return printJson(CreateArtifactLinkResponseSchema, made);
  console.log(visible(made.url));
  console.error(`Anyone who has this link can use it until ${timeOf(made.expireTime)}.`);
}
