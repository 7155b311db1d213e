import Sqlite from "better-sqlite3";
import { expect, test } from "vitest";
import { migrate } from "../../../src/engine/db/migrate.js";
import { sqliteDatabase } from "../../../src/engine/db/sqlite/sqlite.js";
import * as keys from "../../../src/features/files/stores/keys.js";
import { recordKinds } from "../../../src/features/records/kinds.js";
import { migrations } from "../../../src/server/migrations/schema.js";

/**
 * What erasing a user does about each table. If a new one can hold anything of a user's, purge it with its session or add
 * an eraser to src/server/erasers.ts, and plant a marker in it in world.ts. Then name it here.
 */
const tables = {
  "deleted with the user's sessions": `sessions runnable events turns approvals offered_calls labels secrets purges
    toolset_uses revisions files checkpoints holds pending_sign_ins deliveries
    search_entries search_terms search_sessions search_backlog`,
  "has an eraser": `credentials schedules schedule_runs sign_ins memories memory_terms memory_jobs formations jobs records ratings
    usage_outbox usage_user_days spending_totals spending_alerts uploads requests blobs garbage`,
  "is the erasure's own, and forgets the user at its end": "erasures erased_ids",
  "has only totals, or ids that Rota or a remote agent made": `usage_days usage_version_days schedule_counts remote_cancels
    commit_marks`,
  "is the tenant's or the operator's, and has no user": `assets skills webhooks agent_versions model_keys spending_caps
    oauth_clients settings nodes migrations`,
};

test("every table is accounted for by the erasure of a user", async () => {
  const connection = new Sqlite(":memory:");
  const database = sqliteDatabase(connection);
  await migrate(database, migrations);
  // A full-text index's shadow tables follow the index.
  const found = connection
    .pragma("table_list")
    .filter(({ name, type }) => type !== "shadow" && !name.startsWith("sqlite_"))
    .map(({ name }) => name);
  await database.close();
  expect(found.sort()).toEqual(Object.values(tables).join(" ").split(/\s+/).sort());
});

test("every kind of object in the blob store is accounted for too", () => {
  // Blobs go with their last reference, a staged object with its upload's request, and the marker has no user.
  expect(Object.keys(keys).sort()).toEqual([
    "blobKey",
    "classNames",
    "markerKey",
    "markersFolder",
    "stagingObject",
  ]);
  // Usage is rewritten. The others belong to a session: a user's are deleted, and others' archives rewritten.
  expect(Object.values(recordKinds).map(({ folder }) => folder)).toEqual([
    "diagnostics/runtime",
    "diagnostics/sandbox",
    "diagnostics/provider",
    "usage",
    "events",
    "archives",
  ]);
});
