import { createHash } from "node:crypto";
import { all, collect } from "./turns.js";

export const sha256Of = (content) => createHash("sha256").update(content).digest("hex");
export const bytesOf = async (stream) => Buffer.concat((await collect(stream)).map(({ chunk }) => chunk));

/** Has `sessionId`, as a turn does, so it can be given wherever these helpers take a session. */
export async function newSession(rota, request = {}) {
  const { session } = await rota.sessions.createSession(request);
  return { sessionId: session.id };
}

export async function put(rota, { sessionId }, path, content, rest = {}) {
  return (await rota.artifacts.putArtifact({ sessionId, path, content: Buffer.from(content), ...rest }))
    .artifact;
}

export const read = (rota, { sessionId }, path, rest = {}) =>
  bytesOf(rota.artifacts.readArtifact({ sessionId, key: { case: "path", value: path }, ...rest }));
export const readText = async (...args) => (await read(...args)).toString();

export const remove = (rota, { sessionId }, path, rest = {}) =>
  rota.artifacts.deleteArtifact({ sessionId, key: { case: "path", value: path }, ...rest });

export const filesOf = (rota, { sessionId }, rest = {}) =>
  all(rota.artifacts.listArtifacts, "artifacts", { sessionId, ...rest });
export const pathsOf = async (...args) => (await filesOf(...args)).map(({ path }) => path);
export const checkpointsOf = (rota, { sessionId }) =>
  all(rota.artifacts.listCheckpoints, "checkpoints", { sessionId });

/** Each path with its text. */
export async function treeOf(rota, session, rest = {}) {
  const paths = await pathsOf(rota, session, rest);
  return Object.fromEntries(
    await Promise.all(paths.map(async (path) => [path, await readText(rota, session, path, rest)])),
  );
}
