import { join } from "node:path";
import { timestampDate } from "@bufbuild/protobuf/wkt";
import { expect, test } from "vitest";
import { readHistory } from "../../src/cli/sessions/history-file.js";
import { folderWith } from "../config/folder.js";

const historyAt = (create_time) => JSON.stringify([{ role: "user", content: "Café", create_time }]);
const read = async (contents) => readHistory(join(await folderWith({ "h.json": contents }), "h.json"));

test.each([
  "2026-01-31T09:00:00Z",
  "2026-01-31 09:00:00Z",
  "2026-01-31 09:00:00.000000+00",
  "2026-01-31 04:00:00-05:00",
  "2026-01-31T14:30:00+0530",
])("the time %s is read", async (time) => {
  const [{ createTime }] = await read(historyAt(time));
  expect(timestampDate(createTime).toISOString()).toBe("2026-01-31T09:00:00.000Z");
});

test.each([
  [historyAt("2026-01-31 09:00:00"), "expected a time with its zone"],
  [historyAt("2026-01-31"), "expected a time with its zone"],
  ["```json\n[]\n```\n", "got a Markdown fence"],
])("the mistake in %j is named", async (contents, message) => {
  await expect(read(contents)).rejects.toThrow(message);
});

test("a history that PowerShell saved as UTF-16 is read", async () => {
  expect(await read(Buffer.from(`\uFEFF${historyAt()}\r\n`, "utf16le"))).toEqual(await read(historyAt()));
});
