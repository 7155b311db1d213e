import { z } from "zod";
import { blobOf } from "../../../base/blob.js";
import {
  type Artifact,
  ArtifactService,
  ErrorReason,
  type ListArtifactVersionsRequest,
  type ListCheckpointsRequest,
  PutArtifactRequestSchema,
  type ReadArtifactRequest,
  SessionService,
} from "../../../base/contract.js";
import { tidyPath } from "../../../base/paths.js";
import { Refusal } from "../../../base/refusal.js";
import { checkContentType, checkId, checkName, invalid } from "../../../base/validate.js";
import type { Queries } from "../../../engine/db/database.js";
import type { Committer } from "../../../engine/log/committer.js";
import { getSession } from "../../../engine/log/queries/sessions.js";
import { requestRecord } from "../../../engine/log/request-id.js";
import { fileNotFound } from "../../../engine/session/commands/files.js";
import type { Call } from "../../../rpc/call.js";
import { chunksOf } from "../../../rpc/chunks.js";
import { hidesContent } from "../../../rpc/gate/token-responses.js";
import { type Handler, serve } from "../../../rpc/handler.js";
import { paging } from "../../../rpc/paging.js";
import { authorOf } from "../../access/authors.js";
import type { Blobs } from "../blobs/blobs.js";
import { blobNotFound, isHeld } from "../blobs/queries.js";
import { listCheckpoints, sequenceOfCheckpoint } from "../tree/checkpoints.js";
import type { Files } from "../tree/files.js";
import { addWrittenPaths, listVersions } from "../tree/history.js";
import { findFile, listFiles, versionId } from "../tree/queries.js";
import { checkHash, checkPath, sessionOf } from "./file-fields.js";
import { expiryOf, type SignedUrls } from "./signed-urls.js";
import { checkTokenReads, checkTokenUse } from "./token-files.js";
import { commitFile } from "./uploads.js";

/** A page token: the sequence that the list is as of, and the last path and version returned. */
const treePosition = z.tuple([z.int(), z.string().regex(/^[^\0]*$/), z.int()]);

/** So many checkpoints fit a page even if all their paths are of the greatest length. */
const checkpointsWithPaths = 150;

const access = {
  putArtifact: { needs: "run", tokens: "any" },
  listArtifacts: { needs: "read", tokens: "any" },
  readArtifact: { needs: "read", tokens: "any" },
  deleteArtifact: { needs: "run", tokens: "any" },
  listArtifactVersions: { needs: "read", tokens: "any" },
  listCheckpoints: { needs: "read", tokens: "any" },
  createArtifactLink: { needs: "read", tokens: "any" },
} as const;

interface Dependencies {
  readonly queries: Queries;
  readonly committer: Committer;
  readonly files: Files;
  readonly links: SignedUrls;
}

export function artifactHandlers({ queries, committer, files, links }: Dependencies): Handler[] {
  return serve(ArtifactService, access, {
    async putArtifact(request, call) {
      const { tenant } = call;
      const { content, contentType, executable, turnId, replacesSha256 } = request;
      const path = checkPath("path", request.path);
      checkContentType("content_type", contentType);
      const replaces = replacesSha256 && checkHash("replaces_sha256", replacesSha256);
      const digested = request.requestId
        ? { ...request, content: Buffer.from(blobOf(content).sha256) }
        : request;
      const session = await sessionOf(queries, tenant, request);
      const record = requestRecord(PutArtifactRequestSchema, digested, session.id);
      await checkTokenUse(queries, call, session, path, "change");
      const sessionId = session.id;
      const blob = await files.blobs.put(tenant, content);
      const author = await authorOf(queries, call.caller);
      const change = {
        ...files.writeChange(sessionId, path, blob, { contentType, executable, replaces }),
        author,
      };
      return {
        artifact: await commitFile(committer, files, { tenant, sessionId, request: record }, change, turnId),
      };
    },

    async listArtifacts(request, call) {
      const { tenant } = call;
      const { turnId, checkpointId } = request;
      const folder = tidyPath(request.folder) && checkPath("folder", request.folder);
      const page = paging(tenant, request, treePosition);
      const session = await sessionOf(queries, tenant, request);
      if (hidesContent(call.caller.grant, session)) return {};
      const { id: sessionId, lastSequence } = session;
      const pinned = () => throughOf(queries, sessionId, checkpointId);
      const through = page.after?.[0] ?? (await pinned()) ?? Number(lastSequence);
      const { items, next } = await listFiles(
        queries,
        { tenant, sessionId, through },
        { turnId, folder, withReplaced: turnId !== "" && !checkpointId },
        { size: page.size, after: page.after && [page.after[1], page.after[2]] },
      );
      // Check again, since the page is incomplete if the checkpoint expired during the read.
      await pinned();
      return { artifacts: items, nextPageToken: page.tokenFor(next && [through, ...next]) };
    },

    async *readArtifact(request, call) {
      const artifact = await locate(queries, call, request);
      const range = rangeOf(request, artifact);
      const content = await files.blobs.open(call.tenant, artifact.sha256, range);
      let first: Artifact | undefined = artifact;
      for await (const { chunk } of chunksOf(content, call)) {
        yield { chunk, artifact: first };
        first = undefined;
      }
      if (first) yield { artifact };
    },

    async deleteArtifact(request, call) {
      const { tenant } = call;
      const replaces = checkHash("replaces_sha256", request.replacesSha256) || undefined;
      const { sessionId, path } = await locate(queries, call, request, "change");
      const author = await authorOf(queries, call.caller);
      await committer.submit({
        tenant,
        sessionId,
        command: { type: "changeFiles", changes: [{ path, replaces, author }], turnId: "" },
      });
      return {};
    },

    listArtifactVersions: (request, call) => versionsPage(queries, request, call),
    listCheckpoints: (request, call) => checkpointsPage(queries, request, call),

    async createArtifactLink(request, call) {
      const expireMs = expiryOf(request.lifetime);
      const artifact = await locate(queries, call, {
        ...request,
        key: { case: "path", value: request.path },
      });
      return { artifact, ...links.make(call, "download", versionId(artifact), expireMs) };
    },
  });
}

async function versionsPage(queries: Queries, request: ListArtifactVersionsRequest, call: Call) {
  const { tenant } = call;
  const path = checkPath("path", request.path);
  const page = paging(tenant, request, z.int());
  const session = await sessionOf(queries, tenant, request);
  await checkTokenUse(queries, call, session, path, "read");
  const { items, next } = await listVersions(queries, session.id, path, page);
  return { versions: items, nextPageToken: page.tokenFor(next) };
}

async function checkpointsPage(queries: Queries, request: ListCheckpointsRequest, { tenant, caller }: Call) {
  const { withPaths, ...plain } = request;
  const page = paging(tenant, plain, z.int());
  const session = await sessionOf(queries, tenant, request);
  const size = withPaths ? Math.min(page.size, checkpointsWithPaths) : page.size;
  const { items, next } = await listCheckpoints(queries, session.id, { ...page, size });
  if (withPaths && !hidesContent(caller.grant, session)) await addWrittenPaths(queries, items);
  return { checkpoints: items, nextPageToken: page.tokenFor(next) };
}

async function throughOf(
  queries: Queries,
  sessionId: string,
  checkpointId?: string,
): Promise<number | undefined> {
  return checkpointId
    ? sequenceOfCheckpoint(queries, sessionId, checkId("checkpoint", checkpointId))
    : undefined;
}

async function locate(
  queries: Queries,
  call: Call,
  request: Pick<ReadArtifactRequest, "sessionId" | "key"> & { checkpointId?: string },
  use: "read" | "change" = "read",
): Promise<Artifact> {
  const { tenant } = call;
  const { case: kind, value = "" } = request.key;
  if (!kind) throw invalid("path", "or artifact_id is required");
  if (kind === "artifactId") checkName("artifact_id", value);
  const key = kind === "path" ? checkPath("path", value) : value;
  const session = await sessionOf(queries, tenant, request);
  checkTokenReads(call, session);
  const sessionId = session.id;
  const tree = { tenant, sessionId, through: await throughOf(queries, sessionId, request.checkpointId) };
  const artifact = await findFile(queries, tree, kind === "path" ? "path" : "artifact_id", key);
  if (!artifact) throw fileNotFound(key);
  await checkTokenUse(queries, call, session, artifact.path, use);
  return artifact;
}

function rangeOf({ offset, length }: ReadArtifactRequest, { sizeBytes }: Artifact) {
  if (offset < 0) throw invalid("offset", "must not be negative");
  if (length < 0) throw invalid("length", "must not be negative");
  if (offset > sizeBytes) {
    const message = `offset is ${offset}, and the file is ${sizeBytes} bytes.`;
    throw new Refusal(ErrorReason.CURSOR_OUT_OF_RANGE, message, { size_bytes: String(sizeBytes) });
  }
  return { offset: Number(offset), length: Math.min(Number(length) || Infinity, Number(sizeBytes - offset)) };
}

/** Serves `SessionService.ReadBlob`, which reads a message's attachment by its hash. */
export function attachmentHandlers(queries: Queries, blobs: Blobs): Handler[] {
  return serve(
    SessionService,
    { readBlob: { needs: "read", tokens: "any" } },
    {
      async *readBlob({ sessionId, sha256 }, call) {
        if (!sha256) throw invalid("sha256", "is required");
        checkName("sha256", sha256);
        if (!(await isHeld(queries, call.tenant, checkId("session", sessionId), sha256)))
          throw blobNotFound();
        if (call.caller.grant)
          checkTokenReads(call, (await getSession(queries, call.tenant, sessionId)).session);
        yield* chunksOf(await blobs.open(call.tenant, sha256), call);
      },
    },
  );
}
