import { mkdirSync } from "node:fs";
import { join } from "node:path";
import { buffer } from "node:stream/consumers";
import { fromJsonString } from "@bufbuild/protobuf";
import { expect, test } from "vitest";
import { fromBufferPromise } from "yauzl";
import { EventSchema, RecordKind, RetentionClass } from "../../../src/base/contract.js";
import {
  bytesOf,
  checkpointsOf,
  filesOf,
  newSession,
  put,
  readText,
  sha256Of,
  treeOf,
} from "../../support/files.js";
import { call } from "../../support/model-double.js";
import { startRota } from "../../support/rota.js";
import { callsThenDone, openShop } from "../../support/shop.js";
import { inStore, objectsIn } from "../../support/storage.js";
import { all, ask, logOf, refusal, say } from "../../support/turns.js";
import { skillMd, zipOf } from "../../support/zip.js";

const day = 24 * 3_600_000;
const times = {
  blobs: ["touch_time"],
  garbage: ["due_time"],
  files: ["end_time"],
  sessions: ["update_time"],
  uploads: ["expire_time"],
  assets: ["create_time"],
  skills: ["create_time"],
  records: ["create_time"],
};

/** Makes everything stored that much older, and sweeps. */
async function sweepAfter(rota, ms) {
  for (const [table, [column]] of Object.entries(times)) {
    await inStore(rota.storage, `update ${table} set ${column} = ${column} - ${ms}`);
  }
  return rota.operator.sweep({});
}

const keeping = (lifetimes, rest) => ({ retention: { lifetimes, ...rest } });
const recordsOf = (rota, filter) => all(rota.operator.listRecords, "records", filter);
const contentOf = (rota, { id }) => bytesOf(rota.operator.readRecord({ recordId: id }));
const linesOf = async (rota, record) =>
  String(await contentOf(rota, record))
    .trimEnd()
    .split("\n");
const blobsIn = async (rota) => (await objectsIn(rota.storage)).filter((key) => key.startsWith("blobs/"));
const attachment = (data) => [
  ...say("See this"),
  {
    kind: {
      case: "file",
      value: { name: "a.png", contentType: "image/png", content: { case: "data", value: data } },
    },
  },
];

test("by default ten years of sweeping remove nothing that a user can reach, and all that none can", async () => {
  const { rota } = await openShop(() => ["done"]);
  const picture = Buffer.alloc(2 * 1024 * 1024, "p");
  const turn = await ask(rota, "", { input: attachment(picture) });
  const { checkpointId } = await put(rota, turn, "a", "old");
  await put(rota, turn, "a", "new");
  await rota.library.putAsset({ content: Buffer.from("asset") });
  await rota.library.putSkill({ zip: zipOf({ "SKILL.md": skillMd("tidy") }) });
  const reachable = await blobsIn(rota);

  await refusal(put(rota, turn, "a", "refused", { replacesSha256: "" }));
  const abandoned = await rota.artifacts.createUpload({ sessionId: turn.sessionId, path: "b" });
  await fetch(abandoned.url, { method: "PUT", body: "abandoned" });
  const deleted = await newSession(rota);
  await put(rota, deleted, "a", "deleted");
  await put(rota, deleted, "shared", "new");
  await rota.sessions.deleteSession(deleted);
  await rota.operator.sweep({});
  expect(await blobsIn(rota)).toHaveLength(reachable.length + 3);

  for (let sweeps = 0; sweeps < 2; sweeps++) await sweepAfter(rota, 1825 * day);
  expect(await blobsIn(rota)).toEqual(reachable);
  expect([await readText(rota, turn, "a", { checkpointId }), await readText(rota, turn, "a")]).toEqual([
    "old",
    "new",
  ]);
  expect(
    await bytesOf(rota.sessions.readBlob({ sessionId: turn.sessionId, sha256: sha256Of(picture) })),
  ).toHaveLength(picture.length);
  expect((await refusal(rota.artifacts.completeUpload(abandoned))).reason).toBe("UPLOAD_NOT_FOUND");
  expect(await inStore(rota.storage, "select sha256 from blobs where touch_time is not null")).toEqual([]);
});

test("a shared blob lives as long as its longest-lived reference", async () => {
  const { rota } = await openShop(() => ["done"]);
  const picture = Buffer.alloc(2 * 1024 * 1024, "p");
  const { sessionId } = await ask(rota, "", { input: attachment(picture) });
  const { session: fork } = await rota.sessions.forkSession({ sessionId });
  const withFile = await newSession(rota);
  await put(rota, withFile, "a.png", picture);
  const { asset } = await rota.library.putAsset({ content: picture });
  const releases = [
    () => rota.sessions.deleteSession({ sessionId }),
    () => rota.sessions.deleteSession(withFile),
    () => rota.library.deleteAsset(asset),
    () => rota.sessions.deleteSession({ sessionId: fork.id }),
  ];
  const counts = [];
  for (const release of releases) {
    await release();
    await sweepAfter(rota, day);
    counts.push((await blobsIn(rota)).length);
  }
  expect(counts).toEqual([1, 1, 1, 0]);
});

test("a checkpoint expires whole with its superseded files, and cannot be forked from", async () => {
  const { rota } = await openShop(() => ["done"], keeping({ superseded: "7d" }));
  const session = await newSession(rota);
  const first = await put(rota, session, "kept", "kept");
  const second = await put(rota, session, "a", "old");
  const turn = await ask(rota, "go", session);
  await put(rota, session, "a", "new");
  expect((await sweepAfter(rota, 6 * day)).expired).toBe(0n);
  expect((await sweepAfter(rota, day)).expired).toBe(1n);
  expect((await checkpointsOf(rota, session)).map(({ fileCount }) => fileCount)).toEqual([2, 1]);
  expect(await treeOf(rota, session, { checkpointId: first.checkpointId })).toEqual({ kept: "kept" });
  expect((await refusal(filesOf(rota, session, { checkpointId: second.checkpointId }))).reason).toBe(
    "CHECKPOINT_NOT_FOUND",
  );
  expect((await refusal(rota.sessions.forkSession({ ...session, throughTurnId: turn.id }))).reason).toBe(
    "CHECKPOINT_NOT_FOUND",
  );
  await sweepAfter(rota, day);
  expect([await treeOf(rota, session), (await blobsIn(rota)).length]).toEqual([
    { a: "new", kept: "kept" },
    2,
  ]);
});

test("a file's history names a checkpoint that can still be read, when its first has expired", async () => {
  const rota = await startRota(keeping({ superseded: "7d" }));
  const session = await newSession(rota);
  await put(rota, session, "a", "old");
  await put(rota, session, "kept", "kept");
  const { checkpointId } = await put(rota, session, "a", "new");
  await sweepAfter(rota, 7 * day);
  for (const path of ["a", "kept"]) {
    const { versions } = await rota.artifacts.listArtifactVersions({ ...session, path });
    expect(versions).toMatchObject([{ checkpointId }]);
  }
});

test("an idle session expires, leaving an archive of its events; one that waits for a person does not", async () => {
  const { rota } = await openShop(
    ({ input, step }) => (input === "refund" && step === 0 ? [call("shop__refund", { order: 1 })] : ["done"]),
    keeping({ sessionCore: "30d", events: "1y" }, { archiveEvents: true }),
  );
  const [idle, waiting, revived] = [
    await ask(rota, "hello"),
    await ask(rota, "refund"),
    await ask(rota, "hello"),
  ];
  const log = await logOf(rota, idle);
  await sweepAfter(rota, 29 * day);
  await ask(rota, "again", { sessionId: revived.sessionId });
  expect((await sweepAfter(rota, 2 * day)).sessions).toBe(1n);
  expect((await all(rota.sessions.listSessions, "sessions")).map(({ id }) => id)).toEqual([
    revived.sessionId,
    waiting.sessionId,
  ]);

  const [archive, ...others] = await recordsOf(rota, { kind: RecordKind.EVENT_ARCHIVE });
  expect([archive.sessionId, archive.retentionClass, others]).toEqual([
    idle.sessionId,
    RetentionClass.EVENTS,
    [],
  ]);
  expect((await linesOf(rota, archive)).map((line) => fromJsonString(EventSchema, line))).toEqual(log);
  await sweepAfter(rota, 366 * day);
  expect((await refusal(contentOf(rota, archive))).reason).toBe("RECORD_NOT_FOUND");
  expect((await objectsIn(rota.storage)).join()).not.toContain(archive.id);
});

test("an idle session's files, and assets and skills, expire by their own classes", async () => {
  const rota = await startRota(keeping({ currentFile: "10d", asset: "20d" }));
  await rota.library.putAsset({ content: Buffer.from("asset") });
  await rota.library.putSkill({ zip: zipOf({ "SKILL.md": skillMd("tidy") }) });
  const session = await newSession(rota);
  const { checkpointId } = await put(rota, session, "a", "1");
  expect((await sweepAfter(rota, 11 * day)).expired).toBe(1n);
  expect([await treeOf(rota, session), await treeOf(rota, session, { checkpointId })]).toEqual([
    {},
    { a: "1" },
  ]);
  expect((await sweepAfter(rota, 11 * day)).expired).toBe(2n);
  await sweepAfter(rota, day);
  expect(await blobsIn(rota)).toHaveLength(1);
});

test("content that is put again while its old object is being deleted is not lost", async () => {
  const rota = await startRota();
  const first = await newSession(rota);
  await put(rota, first, "a", "same");
  const [oldKey] = await blobsIn(rota);
  await rota.sessions.deleteSession(first);
  await sweepAfter(rota, day);
  const second = await newSession(rota);
  await put(rota, second, "a", "same");
  // As from a sweeper that was frozen between taking the row and deleting the object.
  await inStore(rota.storage, `insert into garbage values ('${oldKey}', 0)`);
  expect((await rota.operator.sweep({})).objects).toBe(1n);
  expect(await readText(rota, second, "a")).toBe("same");
});

test("a commit that names a blob which has been swept is refused, and makes no checkpoint", async () => {
  const rota = await startRota();
  const session = await newSession(rota);
  const upload = await rota.artifacts.createUpload({ ...session, path: "a" });
  await fetch(upload.url, { method: "PUT", body: "late" });
  await inStore(rota.storage, "delete from holds");
  await sweepAfter(rota, day / 2);
  expect((await refusal(rota.artifacts.completeUpload(upload))).reason).toBe("BLOB_NOT_FOUND");
  expect(await checkpointsOf(rota, session)).toEqual([]);
});

test("a put that races the sweeping of the same content is kept", async () => {
  const rota = await startRota();
  for (let round = 0; round < 10; round++) {
    const session = await newSession(rota);
    await inStore(rota.storage, `update blobs set touch_time = touch_time - ${day}`);
    const racers = [() => rota.operator.sweep({}), () => put(rota, session, "a", "same")];
    await Promise.all((round % 2 ? racers : racers.reverse()).map((start) => start()));
    expect(await readText(rota, session, "a")).toBe("same");
    await rota.sessions.deleteSession(session);
  }
});

test("an object that cannot be deleted fails the sweep, and holds up no usage", async () => {
  const { rota } = await openShop(() => ["done"], { blobs: {} });
  await ask(rota, "go");
  mkdirSync(join(rota.storage.dataDir, "objects/a-folder"), { recursive: true });
  await inStore(rota.storage, "insert into garbage values ('a-folder', 0)");
  expect((await refusal(rota.operator.sweep({}))).reason).toBe("STORE_UNAVAILABLE");
  expect(await recordsOf(rota, { kind: RecordKind.USAGE })).toHaveLength(1);
});

test("the sweeper runs by itself", async () => {
  const { rota } = await openShop(() => ["done"], { retention: { interval: "100ms" } });
  await ask(rota, "go");
  await expect.poll(() => recordsOf(rota, { kind: RecordKind.USAGE }), { timeout: 20_000 }).toHaveLength(1);
});

test("each model call is one line of usage, which outlives its session and is not repeated by a fork", async () => {
  const { rota } = await openShop(callsThenDone(call("shop__lookup")));
  const turn = await ask(rota, "go", { newSession: { userId: "u-1" } });
  const { sessionId } = turn;
  await rota.sessions.forkSession({ sessionId });
  await rota.sessions.deleteSession({ sessionId });
  await rota.restart();
  expect([(await rota.operator.sweep({})).usageLines, (await rota.operator.sweep({})).usageLines]).toEqual([
    2n,
    0n,
  ]);
  const [chunk] = await recordsOf(rota, {});
  expect(chunk).toMatchObject({ kind: RecordKind.USAGE, contentType: "application/x-ndjson" });
  const line = {
    sessionId,
    turnId: turn.id,
    agentId: "support",
    userId: "u-1",
    model: "double",
    inputTokens: 100,
    outputTokens: 10,
  };
  expect((await linesOf(rota, chunk)).map((text) => JSON.parse(text))).toMatchObject([line, line]);
});

test("a failed model call and a fault leave diagnostics, which go with their session or after 30 days", async () => {
  const { rota } = await openShop(({ input }) =>
    input === "refused" ? [{ status: 400, message: "no such model" }] : ["done"],
  );
  const refused = await ask(rota, "refused");
  const { sessionId } = await ask(rota, "fine");
  await expect.poll(() => recordsOf(rota, {})).toHaveLength(1);
  // Or the node would still have the history that is about to be damaged.
  await rota.restart();
  await inStore(
    rota.storage,
    `update events set body = (select spec from sessions limit 1) where context = 1`,
  );
  await ask(rota, "damaged", { sessionId });
  await expect.poll(() => recordsOf(rota, {}), { timeout: 20_000 }).toHaveLength(2);
  const facts = async (filter) => JSON.parse(await contentOf(rota, (await recordsOf(rota, filter))[0]));
  expect(await facts({ kind: RecordKind.PROVIDER_DIAGNOSTIC })).toMatchObject({
    turnId: refused.id,
    error: expect.stringContaining("no such model"),
  });
  expect(await facts({ sessionId, kind: RecordKind.RUNTIME_DIAGNOSTIC })).toMatchObject({
    error: expect.stringContaining("damaged"),
  });

  await rota.sessions.deleteSession({ sessionId });
  expect(await recordsOf(rota, {})).toHaveLength(1);
  await sweepAfter(rota, 31 * day);
  expect(await objectsIn(rota.storage)).toEqual([expect.stringMatching(/^internal\/\w+\/usage\//)]);
});

test("an operator's zip has the session, its events, files and attachments, and is made once", async () => {
  const { rota } = await openShop(() => ["done"]);
  const picture = Buffer.alloc(2 * 1024 * 1024, "p");
  const turn = await ask(rota, "", { input: attachment(picture) });
  await put(rota, turn, "session.json", "mine");
  await put(rota, turn, "notes/é.txt", "");
  const log = await logOf(rota, turn);
  const asked = { sessionId: turn.sessionId, requestId: "r" };
  const [{ record }, twin] = await Promise.all([1, 2].map(() => rota.operator.archiveSession(asked)));
  await rota.sessions.deleteSession(asked);
  expect([twin.record, (await rota.operator.archiveSession(asked)).record]).toEqual([record, record]);

  const bytes = await contentOf(rota, record);
  expect(record).toMatchObject({
    sizeBytes: BigInt(bytes.length),
    retentionClass: RetentionClass.ADMIN_ARCHIVE,
  });
  const zip = await fromBufferPromise(bytes);
  const entries = {};
  for await (const entry of zip.eachEntry())
    entries[entry.fileName] = String(await buffer(await zip.openReadStreamPromise(entry)));
  expect(Object.keys(entries)).toEqual([
    "session.json",
    "events.ndjson",
    "files/notes/é.txt",
    "files/session.json",
    `attachments/${sha256Of(picture)}`,
  ]);
  expect([JSON.parse(entries["session.json"]).id, entries["files/session.json"]]).toEqual([
    turn.sessionId,
    "mine",
  ]);
  expect(entries["events.ndjson"].trimEnd().split("\n")).toHaveLength(log.length);
});
