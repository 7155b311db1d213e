import { randomBytes } from "node:crypto";
import { Code } from "@connectrpc/connect";
import fc from "fast-check";
import { expect, test } from "vitest";
import { KeyRole, RetentionClass } from "../../../src/base/contract.js";
import { limits } from "../../../src/base/limits.js";
import {
  bytesOf,
  checkpointsOf,
  filesOf,
  newSession,
  pathsOf,
  put,
  read,
  readText,
  remove,
  sha256Of,
  treeOf,
} from "../../support/files.js";
import { holding, lock } from "../../support/keys.js";
import { call } from "../../support/model-double.js";
import { plainGrpc } from "../../support/plain-grpc.js";
import { startRota } from "../../support/rota.js";
import { openShop } from "../../support/shop.js";
import { inStore, objectsIn } from "../../support/storage.js";
import { all, ask, collect, kinds, logOf, payloads, refusal } from "../../support/turns.js";

async function open() {
  const rota = await startRota();
  return { rota, session: await newSession(rota) };
}

/** An agent that takes an input such as `a=1 b=2` for files to write. */
const openWriter = () =>
  openShop(
    ({ input, step }) => {
      const writes = input.split(" ").map((pair) => pair.split("="));
      return step > 0
        ? ["done"]
        : writes.map(([path, content]) =>
            call(content ? "write_file" : "shop__refund", content ? { path, content } : { order: 1 }),
          );
    },
    { agent: { builtins: ["files"] } },
  );

test("a file is put, listed and read back, over gRPC too, and after a restart", async () => {
  const { rota, session } = await open();
  const content = randomBytes(5 * 1024 * 1024);
  const artifact = await put(rota, session, "reports/q3.pdf", content);
  expect(artifact).toMatchObject({
    path: "reports/q3.pdf",
    sizeBytes: BigInt(content.length),
    sha256: sha256Of(content),
    contentType: "application/pdf",
    retentionClass: RetentionClass.CURRENT_FILE,
  });
  await rota.restart();
  expect(await filesOf(rota, session)).toEqual([artifact]);
  const frames = await collect(
    plainGrpc(rota.grpcAddress).artifacts.readArtifact({
      ...session,
      key: { case: "artifactId", value: artifact.id },
    }),
  );
  expect(frames.flatMap((frame) => frame.artifact ?? [])).toEqual([artifact]);
  expect(sha256Of(Buffer.concat(frames.map(({ chunk }) => chunk)))).toBe(artifact.sha256);
  expect(kinds(await logOf(rota, session))).toEqual(["artifactWritten", "checkpointCreated"]);
});

test("a range is read as far as the file goes, and an empty file still says what it is", async () => {
  const { rota, session } = await open();
  await put(rota, session, "digits", "0123456789");
  const range = (offset, length = 0n) => readText(rota, session, "digits", { offset, length });
  expect([await range(2n, 3n), await range(7n), await range(8n, 2n ** 62n), await range(10n)]).toEqual([
    "234",
    "789",
    "89",
    "",
  ]);
  expect(await refusal(range(11n))).toMatchObject({ code: Code.OutOfRange, metadata: { size_bytes: "10" } });
  expect((await refusal(range(-1n))).metadata.field).toBe("offset");
  const artifact = await put(rota, session, "empty", "");
  const frames = await collect(
    rota.artifacts.readArtifact({ ...session, key: { case: "path", value: "empty" } }),
  );
  expect(frames).toMatchObject([{ artifact }]);
});

test("an id stays with its path, and differs between paths and sessions", async () => {
  const { rota, session } = await open();
  const { id } = await put(rota, session, "a.txt", "1");
  await remove(rota, session, "a.txt");
  await rota.restart();
  expect((await put(rota, session, "a.txt", "2")).id).toBe(id);
  const others = [
    await put(rota, session, "b.txt", "1"),
    await put(rota, await newSession(rota), "a.txt", "1"),
  ];
  expect(others.map((other) => other.id)).not.toContain(id);
});

test("every checkpoint gives the tree as it then stood, with its count and bytes", async () => {
  const rota = await startRota();
  const path = fc.constantFrom("a", "b", "a/x", "a/y", "a.b", "a0", "é/%_");
  const steps = fc.array(fc.tuple(path, fc.option(fc.string({ maxLength: 3 }), { freq: 3 })), {
    maxLength: 10,
    size: "max",
  });
  const property = fc.asyncProperty(steps, async (changes) => {
    const session = await newSession(rota);
    const trees = [{}];
    for (const [name, text] of changes) {
      const { [name]: before, ...rest } = trees.at(-1);
      const clashes = Object.keys(rest).some(
        (other) => other.startsWith(`${name}/`) || name.startsWith(`${other}/`),
      );
      const change = text === null ? remove(rota, session, name) : put(rota, session, name, text);
      if (text === null ? before === undefined : clashes) {
        expect((await refusal(change)).reason).toBe(text === null ? "ARTIFACT_NOT_FOUND" : "FILE_CONFLICT");
        continue;
      }
      await change;
      trees.push(text === null ? rest : { ...rest, [name]: text });
    }
    const checkpoints = (await checkpointsOf(rota, session)).reverse();
    expect(checkpoints.map(({ fileCount, totalBytes }) => [fileCount, Number(totalBytes)])).toEqual(
      trees.slice(1).map((tree) => [Object.keys(tree).length, Object.values(tree).join("").length]),
    );
    const stored = await Promise.all(
      checkpoints.map(({ id }) => treeOf(rota, session, { checkpointId: id })),
    );
    expect([{}, ...stored]).toEqual(trees);
  });
  await fc.assert(property, { seed: 5, numRuns: 8 });
});

test("the pages of a list are of one tree, whatever is written between them", async () => {
  const { rota, session } = await open();
  for (const path of ["a", "d/b", "d/c", "d0"]) await put(rota, session, path, "old");
  const first = await rota.artifacts.listArtifacts({ ...session, pageSize: 2 });
  await put(rota, session, "d/bb", "new");
  await remove(rota, session, "d/c");
  const second = await rota.artifacts.listArtifacts({ ...session, pageToken: first.nextPageToken });
  expect([...first.artifacts, ...second.artifacts].map(({ path }) => path)).toEqual([
    "a",
    "d/b",
    "d/c",
    "d0",
  ]);
  expect(await pathsOf(rota, session, { folder: "/d/" })).toEqual(["d/b", "d/bb"]);
});

test("a turn's list has what it wrote and left, though a later turn has replaced it", async () => {
  const { rota } = await openWriter();
  const first = await ask(rota, "a=draft a=1 b=1");
  const { sessionId } = first;
  const second = await ask(rota, "a=2", { sessionId });
  await put(rota, {}, "late", "x", { turnId: second.id });
  const [a, b, ...more] = await filesOf(rota, {}, { turnId: first.id });
  expect([a.retentionClass, b.retentionClass, more]).toEqual([
    RetentionClass.SUPERSEDED,
    RetentionClass.CURRENT_FILE,
    [],
  ]);
  expect(await readText(rota, first, "a", { checkpointId: a.checkpointId })).toBe("1");
  expect(await pathsOf(rota, first, { turnId: second.id })).toEqual(["a", "late"]);
  expect((await logOf(rota, first)).findLast(({ turnId }) => turnId === second.id).payload.case).toBe(
    "turnCompleted",
  );
});

test("a change that names a hash is made only if the file still has it, and one of two racers wins", async () => {
  const { rota, session } = await open();
  const { sha256 } = await put(rota, session, "a", "1", { replacesSha256: "" });
  expect(await refusal(put(rota, session, "a", "2", { replacesSha256: "" }))).toMatchObject({
    code: Code.FailedPrecondition,
    metadata: { path: "a" },
  });
  const racers = ["2", "3", "4"].map((text) =>
    put(rota, session, "a", text, { replacesSha256: sha256.toUpperCase() }),
  );
  expect((await Promise.allSettled(racers)).filter(({ status }) => status === "fulfilled")).toHaveLength(1);
  expect((await refusal(remove(rota, session, "a", { replacesSha256: sha256 }))).reason).toBe(
    "FILE_CONFLICT",
  );
});

test("writes that share a commit each get a whole checkpoint", async () => {
  const { rota, session } = await open();
  await put(rota, session, "seed", "same");
  await Promise.all(Array.from({ length: 30 }, (_, index) => put(rota, session, `f${index % 10}`, "same")));
  expect(await filesOf(rota, session)).toHaveLength(11);
  const checkpoints = await checkpointsOf(rota, session);
  expect([checkpoints.length, checkpoints[0].fileCount, checkpoints[0].totalBytes]).toEqual([31, 11, 44n]);
});

test("a repeated put does nothing again, and the same id with other bytes is refused", async () => {
  const { rota, session } = await open();
  await put(rota, session, "a", "1", { requestId: "r" });
  const newer = await put(rota, session, "a", "2");
  expect(await put(rota, session, "a", "1", { requestId: "r" })).toEqual(newer);
  expect((await refusal(put(rota, session, "a", "3", { requestId: "r" }))).reason).toBe("REQUEST_ID_REUSED");
});

test("a path as people type it names the same file, and one that cannot be a file is refused", async () => {
  const { rota, session } = await open();
  await put(rota, session, "./caf\u0065\u0301//menu.md", "soup");
  expect(await readText(rota, session, "/caf\u00e9/menu.md")).toBe("soup");
  for (const path of ["", "/", "../x", "a/../b", "a\\b", "a\0b", "a\nb", "x".repeat(256), "a/".repeat(65)]) {
    expect((await refusal(put(rota, session, path, "x"))).metadata).toEqual({ field: "path" });
  }
  const header = { contentType: "text/html\r\nset-cookie: a=b" };
  expect((await refusal(put(rota, session, "a", "x", header))).metadata).toEqual({ field: "content_type" });
  expect(await objectsIn(rota.storage)).toHaveLength(1);
});

test("no name takes a file into the internal namespace, or into another session", async () => {
  const { rota, session } = await open();
  const { id, checkpointId } = await put(rota, session, "internal/diagnostics/runtime/x.json", "{}");
  expect(await objectsIn(rota.storage)).toEqual([expect.stringMatching(/^blobs\//)]);
  expect((await rota.operator.listRecords({})).records).toEqual([]);
  const other = await newSession(rota);
  const byId = bytesOf(rota.artifacts.readArtifact({ ...other, key: { case: "artifactId", value: id } }));
  expect((await refusal(byId)).reason).toBe("ARTIFACT_NOT_FOUND");
  expect((await refusal(filesOf(rota, other, { checkpointId }))).reason).toBe("CHECKPOINT_NOT_FOUND");
});

test("a fork has the files as of its turn, copies no bytes, and outlives its source", async () => {
  const { rota } = await openWriter();
  const first = await ask(rota, "a=1 b=1");
  const { sessionId } = first;
  await ask(rota, "a=2", { sessionId });
  await ask(rota, "a=3 wait", { sessionId });
  const objects = await objectsIn(rota.storage);
  const fork = async (throughTurnId) => ({
    sessionId: (await rota.sessions.forkSession({ sessionId, throughTurnId })).session.id,
  });
  const [early, late] = [await fork(first.id), await fork("")];
  expect(await objectsIn(rota.storage)).toEqual(objects);
  await rota.sessions.deleteSession({ sessionId });
  expect([await treeOf(rota, early), await treeOf(rota, late)]).toEqual([
    { a: "1", b: "1" },
    { a: "2", b: "1" },
  ]);
  expect((await refusal(read(rota, first, "a"))).reason).toBe("SESSION_NOT_FOUND");
});

test("a session holds as many files as the limit, and no more", async () => {
  const { rota, session } = await open();
  await put(rota, session, "a", "1");
  await inStore(
    rota.storage,
    `update sessions set head = replace(head, '"count":1,', '"count":${limits.sessionFiles},')`,
  );
  await put(rota, session, "a", "2");
  expect((await refusal(put(rota, session, "b", "1"))).code).toBe(Code.ResourceExhausted);
});

test("a file's history has each version with its writer and its removal, and checkpoints name what they wrote", async () => {
  const { rota } = await openWriter();
  const session = await newSession(rota);
  await put(rota, session, "é", "uploaded");
  const turn = await ask(rota, "é=written other=1", session);
  await remove(rota, session, "é");
  await put(rota, session, "é", "again");
  await put(rota, await newSession(rota), "é", "another session's");

  const request = { ...session, path: "e\u0301", pageSize: 1 };
  const versions = await all(rota.artifacts.listArtifactVersions, "versions", request);
  const told = versions.map(async ({ artifact, checkpointId, deleteTime }) => [
    await readText(rota, session, "é", { checkpointId }),
    artifact.turnId,
    deleteTime !== undefined,
  ]);
  expect(await Promise.all(told)).toEqual([
    ["again", "", false],
    ["written", turn.id, true],
    ["uploaded", "", false],
  ]);
  const { checkpoints } = await rota.artifacts.listCheckpoints({ ...session, withPaths: true });
  expect(checkpoints.map(({ writtenPaths }) => writtenPaths)).toEqual([["é"], [], ["other"], ["é"], ["é"]]);
});

test("a file's history names the caller of each change, but not to a token", async () => {
  const { rota } = await openWriter();
  const { root } = await lock(rota);
  const backend = holding(
    rota,
    (await root.operator.createKey({ role: KeyRole.RUNNER, name: "billing" })).secret,
  );
  const ann = holding(rota, (await backend.operator.createToken({ grant: { userId: "ann" } })).secret);
  const session = await newSession(ann);
  await put(backend, session, "a", "1");
  await put(ann, session, "a", "2");
  await remove(root, session, "a");

  const authors = async (reader) => {
    const { versions } = await reader.artifacts.listArtifactVersions({ ...session, path: "a" });
    return versions.flatMap(({ author, deleteAuthor }) => [deleteAuthor, author]);
  };
  expect(await authors(backend)).toEqual(["operator", "ann", "", "billing"]);
  expect(await authors(ann)).toEqual(["", "", "", ""]);
  expect(payloads(await logOf(ann, session), "artifactWritten")).toMatchObject([
    { author: "" },
    { author: "" },
  ]);
});
