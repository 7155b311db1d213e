import { setTimeout as sleep } from "node:timers/promises";
import { timestampMs } from "@bufbuild/protobuf/wkt";
import { expect, test } from "vitest";
import { newSession } from "../../support/files.js";
import { startRelay } from "../../support/postgres-relay.js";
import { startRota } from "../../support/rota.js";
import { openShop } from "../../support/shop.js";
import { freshStorage } from "../../support/storage.js";
import { all, ask, ended, submit } from "../../support/turns.js";

test("a transaction that is overtaken by another node's does not date its events before that one's", async () => {
  const storage = await freshStorage();
  const start = (config) => startRota(config, storage);
  const { rota: quick, configWith } = await openShop(() => ["done"], { start });
  const relay = await startRelay(storage.databaseUrl);
  const slow = await startRota(
    { ...configWith(), scheduler: { slots: 0 } },
    { databaseUrl: relay.databaseUrl },
  );
  const session = await newSession(quick);

  const delayed = relay.delay(`"sessions"."head"`, "for update", session.sessionId);
  const submitting = submit(slow, "first to begin", session);
  const release = await delayed;
  await sleep(5);
  const overtaker = await ask(quick, "first to commit", session);
  release();
  const overtaken = await submitting;
  await ended(quick, overtaken);

  expect(timestampMs(overtaken.createTime)).toBeGreaterThanOrEqual(timestampMs(overtaker.endTime));
  const times = (await all(quick.events.listEvents, "events", session)).map(({ createTime }) =>
    timestampMs(createTime),
  );
  expect(times).toEqual(times.toSorted((a, b) => a - b));
});
