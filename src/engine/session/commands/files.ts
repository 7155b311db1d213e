import { create } from "@bufbuild/protobuf";
import { type Artifact, ArtifactSchema, ErrorReason, RetentionClass } from "../../../base/contract.js";
import { limits } from "../../../base/limits.js";
import { Refusal } from "../../../base/refusal.js";
import type { Transition } from "./transition.js";

export interface FileChange {
  readonly path: string;
  /** The hash that the file must currently have, or empty if it must not exist. If absent, there is no check. */
  readonly replaces?: string;
  /** The new version, whose blob is already stored. If absent, the file is deleted. */
  readonly file?: Pick<Artifact, "id" | "sha256" | "sizeBytes" | "contentType" | "executable" | "skill">;
  /** The caller who asked for the change, if one did. */
  readonly author?: string;
}

export interface ChangeFiles {
  type: "changeFiles";
  changes: readonly FileChange[];
  /** The turn to record as the writer. It may have ended already. */
  turnId: string;
}

/** Makes all the changes and one checkpoint, or refuses them all. */
export function changeFiles(transition: Transition, changes: readonly FileChange[] = [], turnId = ""): void {
  const refusal = refusalOf(transition, changes);
  if (refusal) throw refusal;
  if (changes.length === 0) return;

  const { sessionId, turn, files } = transition.head;
  const emitAs = turn?.id === turnId ? turnId : "";
  const tree = new Map(transition.context.tree);
  const common = { sessionId, turnId, createTime: transition.now };
  const checkpoint = {
    ...common,
    id: transition.context.newId(),
    fileCount: files?.count ?? 0,
    totalBytes: BigInt(files?.bytes ?? 0),
  };
  const nextSequence = () => BigInt(transition.head.sequence + 1);
  for (const { path, file, author } of changes) {
    const before = tree.get(path);
    checkpoint.fileCount += (file ? 1 : 0) - (before ? 1 : 0);
    checkpoint.totalBytes += (file?.sizeBytes ?? 0n) - (before?.sizeBytes ?? 0n);
    if (!file) {
      tree.delete(path);
      transition.emit({ case: "artifactDeleted", value: { artifact: before, author } }, emitAs);
      continue;
    }
    const artifact = create(ArtifactSchema, {
      ...file,
      ...common,
      path,
      skill: file.skill ?? before?.skill,
      checkpointId: checkpoint.id,
      sequence: nextSequence(),
      retentionClass: RetentionClass.CURRENT_FILE,
    });
    tree.set(path, artifact);
    transition.emit(
      { case: "artifactWritten", value: { artifact, replacedSequence: before?.sequence, author } },
      emitAs,
    );
  }
  const value = { checkpoint: { ...checkpoint, throughSequence: nextSequence() } };
  transition.emit({ case: "checkpointCreated", value }, emitAs);
}

/** Returns the reason why the changes cannot be made, or undefined if they can. */
export function refusalOf(
  { head, context }: Transition,
  changes: readonly FileChange[],
): Refusal | undefined {
  if (changes.length === 0) return undefined;
  const hashes = new Map([...(context.tree ?? [])].map(([path, { sha256 }]) => [path, sha256]));
  const untouched = (head.files?.count ?? 0) - hashes.size;
  for (const { path, replaces, file } of changes) {
    const present = hashes.get(path) ?? "";
    if (replaces !== undefined && replaces !== present) {
      const what = present
        ? replaces
          ? "has changed since it was read"
          : "already exists"
        : "no longer exists";
      return conflict(path, `${JSON.stringify(path)} ${what}.`);
    }
    if (file) hashes.set(path, file.sha256);
    else if (!hashes.delete(path)) return fileNotFound(path);
  }
  for (const path of hashes.keys()) {
    const folder = foldersOf(path).find((each) => hashes.has(each));
    if (folder) return conflict(folder, `${JSON.stringify(folder)} cannot be both a file and a folder.`);
  }
  if (untouched + hashes.size <= limits.sessionFiles) return undefined;
  const message = `A session may have ${limits.sessionFiles} files. Delete some, or pack them into one.`;
  return new Refusal(ErrorReason.LIMIT_EXCEEDED, message, {
    field: "path",
    limit: String(limits.sessionFiles),
  });
}

/** Returns the path of each folder that contains `path`, outermost first. */
export function foldersOf(path: string): string[] {
  return [...path.matchAll(/\//g)].map(({ index }) => path.slice(0, index));
}

export function fileNotFound(pathOrId: string): Refusal {
  return new Refusal(ErrorReason.ARTIFACT_NOT_FOUND, `There is no file ${JSON.stringify(pathOrId)}.`);
}

function conflict(path: string, message: string): Refusal {
  return new Refusal(ErrorReason.FILE_CONFLICT, message, { path });
}
