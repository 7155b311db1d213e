import { sql } from "kysely";
import { expect, onTestFinished, test } from "vitest";
import { TurnState } from "../../../src/base/contract.js";
import { migrate } from "../../../src/engine/db/migrate.js";
import { openPostgres } from "../../../src/engine/db/postgres/postgres.js";
import { headFormat } from "../../../src/engine/log/queries/heads.js";
import { migrations } from "../../../src/server/migrations/schema.js";
import { Chaos } from "../../proof/chaos.js";
import { violations } from "../../proof/checkers.js";
import { newSession, put, readText } from "../../support/files.js";
import { lastRelease } from "../../support/release.js";
import { cli } from "../../support/server-process.js";
import { freshStorage, inStore } from "../../support/storage.js";
import { ask, ended, payloads, resolve, submit, until } from "../../support/turns.js";

const turnsPerStage = 30;
const patiently = { timeout: 90_000, interval: 100 };

/** Turns that no node could ever claim, and rows that an old node would claim and then find unreadable. */
const brokenRows = `select sessions.id, runnable.format from sessions
  join turns on turns.id = sessions.active_turn_id left join runnable on runnable.id = sessions.id
  where (runnable.id is null and turns.state <> ${TurnState.WAITING})
  or runnable.format < (sessions.head::json ->> 'format')::int`;

test("a migration that is aborted to break a deadlock is run again", async () => {
  const storage = await freshStorage({ migrated: true });
  // A sequence is not rolled back, so it counts the attempts.
  await inStore(storage, "create sequence attempts");
  const deadlocksTwice = sql`do $$ begin
    if nextval('attempts') < 3 then raise deadlock_detected; end if; end $$`;
  const database = await openPostgres(
    { url: storage.databaseUrl, poolSize: 2, leaseMs: 15_000 },
    { debug() {} },
  );
  onTestFinished(() => database.close());
  await migrate(database, [...migrations, { oldestReader: 1, statements: () => [deadlocksTwice] }]);
  expect(await inStore(storage, "select last_value::int from attempts")).toEqual([{ last_value: 3 }]);
});

test("a cluster of the last release is upgraded node by node under load, and loses nothing", async () => {
  const storage = await freshStorage();
  const chaos = await Chaos.start("upgrade", storage, 3, undefined, {
    script: await lastRelease(),
    callers: 8,
    kinds: ["free", "safe", "gated", "child"],
    turnsPerSession: 3,
  });
  const [first, second, third] = chaos.nodes;
  const formatOf = async ({ sessionId }) =>
    JSON.parse((await inStore(storage, `select head from sessions where id = '${sessionId}'`))[0].head)
      .format;

  const broken = [];
  const stage = async (isOver) => {
    const look = async () => {
      broken.push(...(await inStore(storage, brokenRows)));
      return isOver();
    };
    await expect.poll(look, patiently).toBe(true);
  };
  const work = () => {
    const goal = chaos.tally.turns + turnsPerStage;
    return stage(() => chaos.tally.turns >= goal);
  };
  const upgrade = async (node, signal) => {
    await node.kill(signal);
    await node.start(undefined, cli);
    await work();
  };

  await chaos.during(async () => {
    const waiting = await ask(first, "gated through the upgrade");
    const folder = await newSession(first);
    await put(first, folder, "old.txt", "from the old release");
    expect(await formatOf(waiting)).toBe(1);
    await work();

    await upgrade(first, "SIGTERM");
    expect(await readText(first, folder, "old.txt")).toBe("from the old release");
    await put(first, folder, "new.txt", "from the new release");
    expect(await readText(second, folder, "new.txt")).toBe("from the new release");

    // The only new node dies. The old ones go on with their own work, and leave its turn when the lease runs out.
    const orphan = await submit(first, "slow orphan");
    await until(first, orphan, "textDelta");
    await first.kill("SIGKILL");
    const overdue = `select format from runnable where id = '${orphan.sessionId}'
      and wake_time < extract(epoch from now()) * 1000 - 2000`;
    await stage(async () => (await inStore(storage, overdue)).length > 0);
    expect((await ask(second, "free on an old node")).state).toBe(TurnState.COMPLETED);
    expect(await inStore(storage, overdue)).toEqual([{ format: headFormat }]);
    await first.start();
    await ended(first, orphan);

    await upgrade(second, "SIGKILL");
    await upgrade(third, "SIGTERM");
    await resolve(third, waiting.pendingApprovals[0], "approve");
    await ended(third, waiting);
    expect(await formatOf(waiting)).toBe(headFormat);
  });

  const history = await chaos.history();
  expect(violations(history)).toEqual([]);
  expect(broken).toEqual([]);
  expect(
    history.turns.filter(({ state }) => state === TurnState.FAILED).map(({ failure }) => failure),
  ).toEqual([]);
  expect(payloads([...history.logs.values()].flat(), "childStarted").length).toBeGreaterThan(0);
  expect(chaos.tally.recoveries).toBeGreaterThan(0);
}, 300_000);
