import { buffer } from "node:stream/consumers";
import { RecordKind } from "../../base/contract.js";
import { afterEveryId, type Eraser, idsOf, pagesOf } from "../../engine/db/eraser.js";
import { rewriteRecords } from "../records/eraser.js";
import type { Records } from "../records/records.js";

const rowsPerPage = 2000;

/** Takes the user's id out of the outbox, and deletes their own daily totals. The tenant's totals do not change. */
export const eraseFromOutbox: Eraser = async (erasure) => {
  const { tenant, userId } = erasure;
  const all = erasure.queries
    .selectFrom("usage_outbox")
    .select(["id", "tenant", "user_id"])
    .orderBy("id", "desc")
    .limit(rowsPerPage);
  for await (const page of pagesOf(erasure, (after) => all.where("id", "<", after).execute(), afterEveryId)) {
    const ids = idsOf(page.filter((row) => row.tenant === tenant && row.user_id === userId));
    if (ids.length === 0) continue;
    await erasure.commit(async ({ queries, note, count }) => {
      const update = queries.updateTable("usage_outbox").set({ user_id: null }).where("id", "in", ids);
      const lines = await update.returning(["session_id", "turn_id"]).execute();
      await note(lines.flatMap(({ session_id, turn_id }) => [session_id ?? "", turn_id ?? ""]));
      count("usageLines", lines.length);
    });
  }
  await erasure.commit(async ({ queries }) => {
    for (const table of ["spending_totals", "spending_alerts", "usage_user_days"] as const)
      await queries.deleteFrom(table).where("tenant", "=", tenant).where("user_id", "=", userId).execute();
  });
};

/**
 * Takes the user's id out of the chunks of usage. It notes the sessions and turns of those lines, which is how an erasure
 * learns of the ones that were deleted before it began.
 */
export function usageChunksEraser(records: Records): Eraser {
  return (erasure) =>
    rewriteRecords(erasure, records, RecordKind.USAGE, async (row) => {
      const text = (await buffer(await records.read(row))).toString();
      const field = `"userId":${JSON.stringify(erasure.userId)}`;
      if (!text.includes(field)) return undefined;
      const ids: string[] = [];
      let changed = 0;
      const lines = text.split("\n").map((line) => {
        if (!line.includes(field)) return line;
        const { userId, ...rest } = JSON.parse(line);
        if (userId !== erasure.userId) return line;
        ids.push(rest.sessionId ?? "", rest.turnId ?? "");
        changed++;
        return JSON.stringify(rest);
      });
      return {
        content: [lines.join("\n")],
        async onCommit({ note, count }) {
          await note(ids);
          count("usageLines", changed);
        },
      };
    });
}
