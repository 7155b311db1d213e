import {
  type Artifact,
  ArtifactService,
  CreateUploadRequestSchema,
  ErrorReason,
} from "../../../base/contract.js";
import { newId } from "../../../base/ids.js";
import { notFound } from "../../../base/not-found.js";
import { Refusal } from "../../../base/refusal.js";
import { checkContentType, checkId, checkName, invalid } from "../../../base/validate.js";
import type { Database } from "../../../engine/db/database.js";
import type { Committer } from "../../../engine/log/committer.js";
import { once } from "../../../engine/log/idempotency.js";
import { visibleSessions } from "../../../engine/log/queries/scope.js";
import { requestRecord } from "../../../engine/log/request-id.js";
import type { FromCaller } from "../../../engine/log/submission.js";
import { type FileChange, fileNotFound } from "../../../engine/session/commands/files.js";
import { type Handler, serve } from "../../../rpc/handler.js";
import { authorOf } from "../../access/authors.js";
import { checkSize } from "../blobs/blobs.js";
import { dropHolds } from "../blobs/queries.js";
import type { Files } from "../tree/files.js";
import { commitAsset } from "./assets.js";
import { checkHash, checkPath, sessionOf } from "./file-fields.js";
import { expiryOf, type SignedUrls } from "./signed-urls.js";
import { checkTokenUse } from "./token-files.js";
import { completionKey, getUpload, storeUpload } from "./upload-queries.js";

const access = {
  createUpload: { needs: "run", tokens: "any" },
  completeUpload: { needs: "run", tokens: "any" },
} as const;

interface Dependencies {
  readonly database: Database;
  readonly committer: Committer;
  readonly files: Files;
  readonly links: SignedUrls;
}

export function uploadHandlers({ database, committer, files, links }: Dependencies): Handler[] {
  const { queries } = database;
  return serve(ArtifactService, access, {
    async createUpload(request, call) {
      const { tenant } = call;
      const { asset, sizeBytes = 0n, replacesSha256 } = request;
      if (asset && (request.sessionId || request.turnId))
        throw invalid("asset", "cannot be given with a session or a turn");
      if (asset) checkName("path", request.path);
      if (sizeBytes < 0) throw invalid("size_bytes", "must not be negative");
      checkSize(Number(sizeBytes));
      checkContentType("content_type", request.contentType);
      const session = asset ? undefined : await sessionOf(queries, tenant, request);
      const spec = {
        ...request,
        path: asset ? request.path : checkPath("path", request.path),
        sha256: checkHash("sha256", request.sha256),
        replacesSha256: replacesSha256 && checkHash("replaces_sha256", replacesSha256),
        sessionId: session?.id ?? "",
      };
      if (session) await checkTokenUse(queries, call, session, spec.path, "change");
      const made = { id: newId(), tenant, spec, expireMs: expiryOf(request.lifetime) };
      const record = requestRecord(CreateUploadRequestSchema, request, made.id);
      const earlier = await once(database, tenant, record, (transaction) => storeUpload(transaction, made));
      const { id, expireMs } = earlier ? await getUpload(queries, earlier, tenant) : made;
      return {
        uploadId: id,
        ...links.make(call, "upload", id, expireMs),
      };
    },

    async completeUpload({ uploadId }, { tenant, caller }) {
      const { grant } = caller;
      const { id, spec, blob } = await getUpload(queries, checkId("upload", uploadId), tenant);
      // To a token, an upload outside its sessions does not exist.
      if (grant && (await visibleSessions(queries, tenant, grant, [spec.sessionId])).length === 0)
        throw notFound("upload", id);
      if (!blob)
        throw new Refusal(
          ErrorReason.UPLOAD_INCOMPLETE,
          "Nothing has been uploaded. PUT the bytes to the upload's URL first.",
        );
      const { sessionId, path, turnId, contentType, executable, replacesSha256: replaces } = spec;
      const request = { id: completionKey(id), digest: "upload", resourceId: blob.sha256 };
      const author = await authorOf(queries, caller);
      const change = () => ({
        ...files.writeChange(sessionId, path, blob, { contentType, executable, replaces }),
        author,
      });
      const made = spec.asset
        ? { asset: await commitAsset(database, tenant, request, { ...blob, name: path, contentType }) }
        : { artifact: await commitFile(committer, files, { tenant, sessionId, request }, change(), turnId) };
      await database.transaction((transaction) => dropHolds(transaction, id));
      return made;
    },
  });
}

/** Commits one file, and returns its new version or, for a repeated request, its current one. */
export async function commitFile(
  committer: Committer,
  files: Files,
  submission: Omit<FromCaller, "command">,
  change: FileChange,
  turnId: string,
): Promise<Artifact> {
  const receipt = await committer.submit({
    ...submission,
    command: { type: "changeFiles", changes: [change], turnId },
  });
  const written = "events" in receipt ? receipt.events[0]?.payload : undefined;
  const artifact =
    written?.case === "artifactWritten" ? written.value.artifact : await files.find(submission, change.path);
  if (!artifact) throw fileNotFound(change.path);
  return artifact;
}
